"""Lands a card: makes its commits outside the user's checkout, checks them, then moves the base."""

from collections.abc import Callable
from pathlib import Path

from hermit.model.cards.branches import Branch, WorktreeOrders
from hermit.model.cards.events import EventType
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.model.errors import Refusal
from hermit.model.secrets.redaction import IF_NO_SECRET, Redactor
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.projects.git import differences, hooks, nested_repositories
from hermit.projects.git.commits import signs_commits
from hermit.projects.git.repo import ORIGIN, Repo
from hermit.projects.git.tree_merge import MergeResult
from hermit.projects.landing.advancing import advance, finish_advance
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
from hermit.projects.worktrees.preparation import manifests_among
from hermit.projects.worktrees.screening import CommitFilter, first_large_file
from hermit.projects.worktrees.worktree import Worktree, base_commit, behind_upstream, find_tip
from hermit.supervisor.checks import run_check
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.workspaces.commit_hooks import CommitHooks
from hermit.supervisor.workspaces.worktree_steps import (
    enter,
    holding,
    left_behind,
    list_not_kept,
    run_setup,
)
from hermit.system.folders import remove_folder

_MOST_TRIES = 5
_HOW = {
    LandingMethod.MERGE: "merged into",
    LandingMethod.SQUASH: "squashed onto",
    LandingMethod.REBASE: "rebased onto",
    LandingMethod.PULL_REQUEST: "for a pull request into",
}


def conflict_with(what: str, merged: MergeResult) -> Ending:
    """Return the ending of a landing that has met conflicts."""
    return Ending(EventType.CONFLICT, str(Conflict(what, list(merged.conflicts))))


class Landing:
    """One session that lands a card's branch on its base."""

    def __init__(
        self,
        launch: Launch,
        runtime: SessionRuntime,
        orders: WorktreeOrders,
        remark: Callable[[str], None],
    ) -> None:
        self._launch, self._runtime, self._orders, self._remark = launch, runtime, orders, remark
        self._project = Repo(Path(orders.project))
        self._target = f"refs/heads/{orders.base}"
        self._how = f"{_HOW[orders.landing]} {orders.base}"
        self._folder = Path(orders.folder).with_name(".landing")
        self._secrets = Redactor(launch.secrets, for_code=True)
        self._chosen: dict[Messages, str] = {}  # the messages as the project's hook accepted them
        self._cards: list[CardTip] = []  # the parents that land with it, and last the card itself
        self._lock = -1  # the descriptor of the project's landing lock, while that is held

    def land(self) -> Ending:
        """Land the card under the project's landing lock, and retry if the base moves meanwhile."""
        # In the project, so that it also holds between two homes.
        lock = self._project.common_folder / "hermit-landing"
        with holding(lock, self._runtime) as self._lock:
            if put_back := finish_advance(self._project):
                self._remark(f"an earlier landing was cut short, and {put_back}")
            self._prepare_base()
            branch, tip = self._orders.branch, self._tip()
            self._cards = [*self._parents_to_carry(tip), CardTip(branch.name, tip, branch.message)]
            self._require_whole_work()
            for _ in range(_MOST_TRIES):
                if ending := self._try(self._work_of(branch, tip)):
                    return ending
        raise Refusal(f"{self._orders.base} kept moving while the merge was checked; try again")

    def _prepare_base(self) -> None:
        """Make the base from origin's branch of that name if need be, as `git switch` would."""
        base = self._orders.base
        if self._project.commit(self._target):
            return
        if not self._project.commit(f"{ORIGIN}/{base}"):
            raise Refusal(f"the project has no local branch {base}; correct `base`")
        self._project.run("branch", "--quiet", "--track", "--", base, f"{ORIGIN}/{base}")
        self._remark(f"the project had no local branch {base}, so it was made from origin/{base}")

    def _tip(self) -> str:
        """Return the latest commit of the card's branch. Refuse if the branch is gone."""
        orders, project = self._orders, self._project
        if tip := saving.latest_tip(
            project, orders.branch, Path(orders.folder), self._secrets, orders.base
        ):
            inherit_records(project, orders.branch, orders.parents)
            return tip
        raise Refusal(f"the branch {orders.branch.name} is gone from {orders.project}")

    def _require_whole_work(self) -> None:
        """Refuse to land if a part of the work was kept off the branch for holding a secret."""
        originals = self._project.top / self._orders.prefix
        for folder in self._worktrees():
            tree = Worktree.find(self._project, folder)
            held = tree and untracked_files.secrets_blocking_commit(
                tree.git, tree.notes, self._secrets, originals
            )
            if held:
                raise Refusal(f"in {folder}, {held}")

    def _work_of(self, branch: Branch, tip: str) -> UnlandedWork:
        return UnlandedWork(self._project, branch, self._orders.base, tip)

    def _parents_to_carry(self, tip: str) -> list[CardTip]:
        """Return the parents whose work lands with this card, whose branch must hold all of it."""
        carried = []
        for parent in self._orders.parents:
            theirs = find_tip(self._project, parent)
            if not theirs or not self._work_of(parent, theirs).commits:
                continue
            if self._project.contains(tip, theirs) and self._is_as_approved(parent, theirs):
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
        revisions.require_approved(self._project, parent, tip)
        return True

    def _try(self, work: UnlandedWork) -> Ending | None:
        """Land the work, or return why not. Returns None if the base moved meanwhile."""
        if ending := self._conflict_or_nothing_to_land(work):
            return ending
        self._require_landable(work.base, work.merged.tree)
        planned = self._plan(work)
        commit = self._write(planned)  # before the check, so that a locked key costs no run of it
        checked = self._checked(work, work.base, planned, commit)
        return checked if isinstance(checked, Ending) else self._advance(work, checked)

    def _conflict_or_nothing_to_land(self, work: UnlandedWork) -> Ending | None:
        base = self._orders.base
        if work.commits:
            self._runtime.tool_handler.update(fork=work.fork, tip=work.tip)
        if work.merged.conflicts:
            return conflict_with(f"into {base}", work.merged)
        if self._changed(work.base, work.merged.tree):
            return None
        self._project.update_refs(work.landing_records(self._slugs))
        self._finish(work, f"{base} has all of it already")
        return Ending(EventType.LANDED)

    def _require_landable(self, old: str, new: str) -> None:
        """Refuse a change to the home's records, or to a submodule's unpublished commit."""
        if records := list(filter(self._is_record, self._changed(old, new))):
            raise Refusal(f"its branch changes the home's own {records[0]}; revert that there")
        nested_repositories.require_published(self._project, old, new, self._worktrees())

    def _checked(
        self, work: UnlandedWork, onto: str, planned: list[PlannedCommit], commit: str
    ) -> str | Ending:
        """Check what `commit` adds to `onto`, and return it as the hooks have worded it."""
        self._require_fit(work, commit)
        if failure := self._check(work, onto, planned, commit):
            if failure.outcome is EventType.VERIFY_FAILED:
                return Ending(failure.outcome, f"{self._how}, {failure.error}")
            return failure
        if any(message != messages[0] for messages, message in self._chosen.items()):
            return self._write(planned)
        return commit

    def _changed(self, old: str, new: str) -> list[str]:
        return differences.changes_between(self._project, old, new).names

    def _is_record(self, name: str) -> bool:
        return name.startswith(self._orders.records)

    @property
    def _slugs(self) -> list[str]:
        """Return the short names of the card and of the parents that land with it."""
        return [card.branch.rpartition("/")[2] for card in reversed(self._cards)]

    def _worktrees(self) -> list[Path]:
        return [Path(self._orders.folder).with_name(slug) for slug in self._slugs]

    def _plan(self, work: UnlandedWork) -> list[PlannedCommit]:
        orders = self._orders
        return self._redacted(plan_commits(work, orders.landing, self._cards, orders.title))

    def _redacted(self, planned: list[PlannedCommit]) -> list[PlannedCommit]:
        """Return the commits redacted again, since a secret may have been added since."""
        screen = CommitFilter(secrets=self._secrets)

        def redacted(each: PlannedCommit) -> PlannedCommit:
            commit = screen.redacted(self._project, each.commit)
            messages = tuple(map(screen.clean_message, each.messages))
            return PlannedCommit(commit, messages, each.exists and commit == each.commit)

        return list(map(redacted, planned))

    def _require_fit(self, work: UnlandedWork, commit: str) -> None:
        """Refuse a secret or a large file in any commit that the base would gain.

        Saving the branch does not remove those that another branch or a tag has, or secrets that
        were not yet known.
        """
        fix = f"take it out of the history of {self._orders.branch.name}"
        if cause := CommitFilter(secrets=self._secrets).first_secret(
            self._project, work.base, commit
        ):
            raise Refusal(f"{cause}; {fix}; {IF_NO_SECRET}")
        if name := first_large_file(self._project, work.base, work.tip, commit):
            cause = f"it brings {name} from another branch or a tag, over the limit of 25 MB"
            raise Refusal(f"{cause}; {fix}, or first merge that into {work.base_name} yourself")

    def _write(self, planned: list[PlannedCommit]) -> str:
        return write_planned(
            self._project, planned, self._chosen, sign=signs_commits(self._project)
        )

    def _check(
        self, work: UnlandedWork, onto: str, planned: list[PlannedCommit], commit: str
    ) -> Ending | None:
        """Run `setup`, the hooks and `verify` on the commit, in a fresh worktree."""
        launch, runtime, orders = self._launch, self._runtime, self._orders
        verify = launch.session.verify
        has_hooks = orders.hooks and hooks.find_hooks(self._project, self._project.top)
        if not (verify or orders.setup or has_hooks or orders.failing_tests):
            return None
        remove_folder(self._folder)  # left by a landing that was killed
        tree = Worktree.make(self._project, self._folder, "--detach", commit)
        try:
            enter(runtime, tree, orders)
            failure = run_setup(launch, runtime, tree, orders, self._remark)
            setup_failed = failure and failure.outcome is EventType.SPAWN_FAILED
            if failure and setup_failed and manifests_among(work.files, orders.setup):
                return failure._replace(outcome=EventType.VERIFY_FAILED)  # so its worker mends it
            failure = failure or self._run_hooks(tree, onto, planned, commit)
            tests = (each.command for each in orders.failing_tests)
            for command in dict.fromkeys(filter(None, [verify, *tests])):
                failure = failure or run_check(
                    runtime, "verify", command, launch.verify_timeout, EventType.VERIFY_FAILED
                )
            return failure
        finally:
            tree.remove()

    def _run_hooks(
        self, tree: Worktree, onto: str, planned: list[PlannedCommit], commit: str
    ) -> Ending | None:
        commit_hooks = CommitHooks(self._launch, self._runtime, tree, self._orders)
        failure, edited = commit_hooks.check_files(onto, self._changed(onto, commit))
        if edited and not failure:
            cause = f"the project's pre-commit hook changes {', '.join(edited[:10])}"
            failure = Ending(EventType.VERIFY_FAILED, cause)
        if failure:
            return failure
        for messages in (each.messages for each in planned if each.messages not in self._chosen):
            chosen = commit_hooks.choose_message(onto, messages)
            if isinstance(chosen, Ending):
                return chosen
            self._chosen[messages] = chosen
        return None

    def _advance(self, work: UnlandedWork, commit: str) -> Ending | None:
        """Move the base to the checked commit. Return None if the landing must be tried again.

        If the base has only gained changes to the home's records, the commits are remade on top of
        it without another check.
        """
        # The home may share this branch, and must not commit to it half-way through.
        with holding(Path(self._launch.private) / "lock", self._runtime):
            if stop := self._runtime.stop_asked():
                return stop
            now = self._work_of(self._orders.branch, work.tip)
            if now.base != work.base:
                only_records = all(map(self._is_record, self._changed(work.base, now.base)))
                if now.merged.conflicts or not (only_records and now.commits == work.commits):
                    return None
                commit = self._write(self._plan(now))
            try:
                advance(
                    self._project,
                    self._target,
                    commit,
                    now.landing_records(self._slugs),
                    self._lock,
                )
            except Refusal:
                if self._project.commit(self._target) != now.base:
                    return None
                raise
        self._runtime.tool_handler.update(fork=now.base, landed_as=commit)
        self._finish(work, f"{self._how} as {commit[:12]}")
        return Ending(EventType.LANDED)

    def _finish(self, work: UnlandedWork, summary: str) -> None:
        """Record the landing, with the cards that it carried and the files that stayed behind."""
        project, behind = self._project, []
        base = base_commit(project, self._orders.base)
        listed = ("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads/hermit")
        merged = project.text(*listed, f"--merged={work.tip}", f"--merged={base}")
        tips = dict(line.split() for line in merged.splitlines())
        carried = tuple(
            branch.name
            for branch in self._orders.unlanded
            if branch.ref in tips and self._has_carried(work, branch, tips[branch.ref])
        )
        for folder in self._worktrees():
            if tree := Worktree.find(project, folder):
                behind += left_behind(
                    tree, untracked_files.sort(tree.git, tree.notes, self._secrets)
                )
        list_not_kept(self._runtime, behind)
        resolutions.remember(project, work.commits, work.tip)
        for parent in self._orders.parents:
            if parent.landed_as and not project.contains(base, parent.landed_as):
                lost = f"{self._orders.base} no longer has the commit as which {parent.card} landed"
                self._remark(f"{lost}; if you took that back, its work has not landed with this")
        if lag := behind_upstream(project, self._orders.base):
            self._remark(lag)
        self._runtime.tool_handler.update(summary=summary, carried=carried)

    def _has_carried(self, work: UnlandedWork, branch: Branch, tip: str) -> bool:
        """Return whether all the work of another card's branch lands with this card."""
        return not self._work_of(branch, tip).commits
