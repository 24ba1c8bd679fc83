"""Does one card's part of a landing: makes and screens its commits, and records the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hermit.model.cards.branches import Branch
from hermit.model.cards.events import EventType
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.errors import Refusal
from hermit.model.secrets.redaction import IF_NO_SECRET, Redactor
from hermit.model.sessions.session import Ending
from hermit.projects.git import differences, nested_repositories
from hermit.projects.git.commits import signs_commits
from hermit.projects.git.repo import Repo
from hermit.projects.git.tree_merge import MergeResult
from hermit.projects.landing.advancing import finish_advance
from hermit.projects.landing.landing_commits import (
    CardTip,
    Messages,
    PlannedCommit,
    plan_commits,
    write_planned,
)
from hermit.projects.worktrees import resolutions, revisions, saving, untracked_files
from hermit.projects.worktrees.merging import Conflict
from hermit.projects.worktrees.own_work import UnlandedWork, inherit_records
from hermit.projects.worktrees.screening import CommitFilter, first_large_file
from hermit.projects.worktrees.worktree import Worktree, base_commit, behind_upstream, find_tip
from hermit.supervisor.card_session import CardSession
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.workspaces.worktree_steps import (
    holding,
    left_behind,
    list_not_kept,
)

_HOW = {
    LandingMethod.MERGE: "merged into",
    LandingMethod.SQUASH: "squashed onto",
    LandingMethod.REBASE: "rebased onto",
    LandingMethod.PULL_REQUEST: "for a pull request into",
}


def conflict_with(what: str, merged: MergeResult) -> Ending:
    """Return the ending of a landing that has met conflicts."""
    return Ending(EventType.CONFLICT, str(Conflict(what, list(merged.conflicts))))


class Candidate(NamedTuple):
    """The commits with which a card is to land. No ref points to them yet."""

    landing: "Landing"
    work: UnlandedWork
    onto: str  # the commit that they add to
    planned: list[PlannedCommit]
    commit: str  # the last of them

    @property
    def records(self) -> str:
        """Return the orders for `update-ref --stdin` that are due once they have landed."""
        return self.work.landing_records(self.landing.slugs)


class Landing:
    """The landing of one card's branch on its base."""

    def __init__(self, session: CardSession) -> None:
        assert session.launch.worktree
        self.session, self.orders = session, session.launch.worktree
        self.project = Repo(Path(self.orders.project))
        self.how = f"{_HOW[self.orders.landing]} {self.orders.base}"
        self.chosen: dict[Messages, str] = {}  # the messages as the project's hook accepted them
        self._secrets = Redactor(session.launch.secrets, for_code=True)
        self._cards: list[CardTip] = []  # the parents that land with it, and last the card itself

    @contextmanager
    def locking_project(self, runtime: SessionRuntime) -> Iterator[int]:
        """Hold the project's landing lock and yield its descriptor, after any due repair."""
        # In the project, so that it also holds between two homes.
        with holding(self.project.common_folder / "hermit-landing", runtime) as lock:
            if put_back := finish_advance(self.project):
                self.session.remark(f"an earlier landing was cut short, and {put_back}")
            yield lock

    def prepare(self) -> None:
        """Settle which commit of the card lands, and with which parents. Refuse if none may."""
        branch, tip = self.orders.branch, self._tip()
        self._cards = [*self._parents_to_carry(tip), CardTip(branch.name, tip, branch.message)]
        self._require_whole_work()

    def work(self, onto: str | None = None) -> UnlandedWork:
        """Return the card's work, as it would be added to the base or to the commit `onto`."""
        orders = self.orders
        return UnlandedWork(self.project, orders.branch, orders.base, self._cards[-1].tip, onto)

    def _tip(self) -> str:
        """Return the latest commit of the card's branch. Refuse if the branch is gone."""
        orders, project = self.orders, self.project
        if tip := saving.latest_tip(
            project, orders.branch, Path(orders.folder), self._secrets, orders.base
        ):
            inherit_records(project, orders.branch, orders.parents)
            return tip
        raise Refusal(f"the branch {orders.branch.name} is gone from {orders.project}")

    def _require_whole_work(self) -> None:
        """Refuse to land if a part of the work was kept off the branch for holding a secret."""
        originals = self.project.top / self.orders.prefix
        for folder in self._worktrees():
            tree = Worktree.find(self.project, folder)
            held = tree and untracked_files.secrets_blocking_commit(
                tree.git, tree.notes, self._secrets, originals
            )
            if held:
                raise Refusal(f"in {folder}, {held}")

    def _work_of(self, branch: Branch, tip: str) -> UnlandedWork:
        return UnlandedWork(self.project, branch, self.orders.base, tip)

    def _parents_to_carry(self, tip: str) -> list[CardTip]:
        """Return the parents whose work lands with this card, whose branch must hold all of it."""
        carried = []
        for parent in self.orders.parents:
            theirs = find_tip(self.project, parent)
            if not theirs or not self._work_of(parent, theirs).commits:
                continue
            if self.project.contains(tip, theirs) and self._is_as_approved(parent, theirs):
                carried.append(CardTip(parent.name, theirs, parent.message))
            elif not parent.landed:
                fix = "have it merged in by `hermit card.reject ID --reason TEXT`"
                raise Refusal(f"{parent.name} has changed since this card was built on it; {fix}")
        return carried

    def _is_as_approved(self, parent: Branch, tip: str) -> bool:
        """Return False if a parent's branch lacks approved edits. Refuse any other difference."""
        approved = parent.approved
        if parent.landed or approved in (None, tip):
            return True
        if approved and revisions.commit_of(approved) == tip:
            return False
        revisions.require_approved(self.project, parent, tip)
        return True

    def candidate(self, work: UnlandedWork) -> Candidate:
        """Make the commits that add the work, or refuse it if it must not land."""
        self._require_landable(work.base, work.merged.tree)
        planned = self.plan(work)
        commit = self.write(planned)  # before the check, so that a locked key costs no run of it
        self._require_fit(work, commit)
        return Candidate(self, work, work.base, planned, commit)

    def conflict_or_nothing_to_land(self, work: UnlandedWork) -> Ending | None:
        """Return the card's ending if its work conflicts with the base or adds nothing to it."""
        base = self.orders.base
        if work.commits:
            self.session.tool_handler.update(fork=work.fork, tip=work.tip)
        if work.merged.conflicts:
            return conflict_with(f"into {base}", work.merged)
        if self._changed(work.base, work.merged.tree):
            return None
        self.project.update_refs(work.landing_records(self.slugs))
        self.finish_landed(work, f"{base} has all of it already")
        return Ending(EventType.LANDED)

    def _require_landable(self, old: str, new: str) -> None:
        """Refuse a change to the home's records, or to a submodule's unpublished commit."""
        if records := list(filter(self._is_record, self._changed(old, new))):
            raise Refusal(f"its branch changes the home's own {records[0]}; revert that there")
        nested_repositories.require_published(self.project, old, new, self._worktrees())

    @property
    def is_reworded(self) -> bool:
        """Return whether the project's hook has chosen another message for any commit."""
        return any(message != messages[0] for messages, message in self.chosen.items())

    def differ_only_in_records(self, old: str, new: str) -> bool:
        """Return whether two commits have the same files, apart from the home's records."""
        return all(map(self._is_record, self._changed(old, new)))

    def _changed(self, old: str, new: str) -> list[str]:
        return differences.changes_between(self.project, old, new).names

    def _is_record(self, name: str) -> bool:
        return name.startswith(self.orders.records)

    @property
    def slugs(self) -> list[str]:
        """Return the short names of the card and of the parents that land with it."""
        return [card.branch.rpartition("/")[2] for card in reversed(self._cards)]

    def _worktrees(self) -> list[Path]:
        return [Path(self.orders.folder).with_name(slug) for slug in self.slugs]

    def plan(self, work: UnlandedWork) -> list[PlannedCommit]:
        """Return the commits that add the work by the card's `landing`, without secrets."""
        orders = self.orders
        return self._redacted(plan_commits(work, orders.landing, self._cards, orders.title))

    def _redacted(self, planned: list[PlannedCommit]) -> list[PlannedCommit]:
        """Return the commits redacted again, since a secret may have been added since."""
        screen = CommitFilter(secrets=self._secrets)

        def redacted(each: PlannedCommit) -> PlannedCommit:
            commit = screen.redacted(self.project, each.commit)
            messages = tuple(map(screen.clean_message, each.messages))
            return PlannedCommit(commit, messages, each.exists and commit == each.commit)

        return list(map(redacted, planned))

    def _require_fit(self, work: UnlandedWork, commit: str) -> None:
        """Refuse a secret or a large file in any commit that the base would gain.

        Saving the branch does not remove those that another branch or a tag has, or secrets that
        were not yet known.
        """
        fix = f"take it out of the history of {self.orders.branch.name}"
        if cause := CommitFilter(secrets=self._secrets).first_secret(
            self.project, work.base, commit
        ):
            raise Refusal(f"{cause}; {fix}; {IF_NO_SECRET}")
        if name := first_large_file(self.project, work.base, work.tip, commit):
            cause = f"it brings {name} from another branch or a tag, over the limit of 25 MB"
            raise Refusal(f"{cause}; {fix}, or first merge that into {work.base_name} yourself")

    def write(self, planned: list[PlannedCommit]) -> str:
        """Write the commits, signed if the project signs, and return the last."""
        return write_planned(self.project, planned, self.chosen, sign=signs_commits(self.project))

    def finish_landed(self, work: UnlandedWork, summary: str) -> None:
        """Record work that the base has. It has landed even if that fails, so this only remarks."""
        try:
            self.finish(work, summary)
        except (Refusal, OSError) as error:
            self.session.tool_handler.update(summary=summary)
            unknown = "which parents landed with it, and which files stayed behind"
            self.session.remark(f"it has landed, but Hermit could not note {unknown}: {error}")

    def finish(self, work: UnlandedWork, summary: str) -> None:
        """Record the landing, with the cards that it carried and the files that stayed behind."""
        project, behind = self.project, []
        base = base_commit(project, self.orders.base)
        listed = ("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads/hermit")
        merged = project.text(*listed, f"--merged={work.tip}", f"--merged={base}")
        tips = dict(line.split() for line in merged.splitlines())
        carried = tuple(
            branch.name
            for branch in self.orders.unlanded
            if branch.ref in tips and self._has_carried(work, branch, tips[branch.ref])
        )
        for folder in self._worktrees():
            if tree := Worktree.find(project, folder):
                behind += left_behind(
                    tree, untracked_files.sort(tree.git, tree.notes, self._secrets)
                )
        list_not_kept(self.session.tool_handler, behind)
        resolutions.remember(project, work.commits, work.tip)
        for parent in self.orders.parents:
            if parent.landed_as and not project.contains(base, parent.landed_as):
                lost = f"{self.orders.base} no longer has the commit as which {parent.card} landed"
                self.session.remark(
                    f"{lost}; if you took that back, its work has not landed with this"
                )
        if lag := behind_upstream(project, self.orders.base):
            self.session.remark(lag)
        self.session.tool_handler.update(summary=summary, carried=carried)

    def _has_carried(self, work: UnlandedWork, branch: Branch, tip: str) -> bool:
        """Return whether all the work of another card's branch lands with this card."""
        return not self._work_of(branch, tip).commits
