"""Lands a card by a pull request: makes and checks the commit that is to be pushed.

The supervisor pushes nothing, and has no token. `forges/` pushes once this session has ended, so
that an outage of the forge repeats no check.
"""

from hermit.model.cards.branches import Branch
from hermit.model.cards.events import EventType
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.sessions.session import Ending
from hermit.projects.git.tree_merge import merge_commits
from hermit.projects.landing.landing_commits import PlannedCommit, plan_commits
from hermit.projects.landing.pull_branch import PullBranch, record_published
from hermit.projects.worktrees.own_work import UnlandedWork
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.workspaces.landing import Candidate, Landing, conflict_with
from hermit.supervisor.workspaces.landing_check import LandingCheck
from hermit.supervisor.workspaces.worktree_steps import fetch


class PullRequestLanding(Landing):
    """One session that prepares a card's work for its pull request. It moves no branch."""

    def land(self, runtime: SessionRuntime) -> Ending:
        """Make and check the commit under the project's landing lock."""
        with self.locking_project(runtime):
            fetch(self.orders, self.session.remark)
            self.prepare()
            return self._prepare_push(runtime, self.work())

    def _prepare_push(self, runtime: SessionRuntime, work: UnlandedWork) -> Ending:
        assert self.orders.pull_request
        project, base = self.project, self.orders.base
        remote = PullBranch(project, self.orders.branch, self.orders.pull_request)
        remote.require_free_or_own()
        if remote.head is None:
            if ending := self.conflict_or_nothing_to_land(work):
                return ending
            # The forge makes the merge commit, which comes last.
            planned = plan_commits(work, LandingMethod.MERGE, self._cards, self.orders.title)[:-1]
        else:
            self.session.tool_handler.update(fork=work.fork, tip=work.tip)
            merged = remote.merged_with(work.tip)
            if merged.conflicts:
                return conflict_with(f"with what was pushed to {remote.name}", merged)
            planned = remote.commits_to_add(work, self._cards[-1], merged.tree)
        planned = self._redacted(planned)
        commit = self.write(planned) if planned else remote.head or work.tip
        if (with_base := merge_commits(project, work.base, commit)).conflicts:
            return conflict_with(f"into {base}", with_base)
        checked = (
            commit
            if commit == remote.head
            else self._checked_for_push(runtime, work, planned, commit)
        )
        if isinstance(checked, Ending):
            return checked
        record_published(project, self.orders.branch, checked, work.tip)
        self.session.tool_handler.update(head=checked)
        self.finish(work, f"checked as {checked[:12]}, for a pull request into {base}")
        return Ending(EventType.CHECKED)

    def _has_carried(self, work: UnlandedWork, branch: Branch, tip: str) -> bool:
        return self.project.contains(work.tip, tip)

    def _checked_for_push(
        self, runtime: SessionRuntime, work: UnlandedWork, planned: list[PlannedCommit], commit: str
    ) -> str | Ending:
        """Check a commit as the pull request will show it: against where it leaves the base."""
        fork = self.project.answer("merge-base", work.base, commit) or work.base
        self._require_landable(fork, commit)
        self._require_fit(work, commit)
        if failure := LandingCheck(runtime, [Candidate(self, work, fork, planned, commit)]).run():
            return failure
        return self.write(planned) if self.is_reworded else commit
