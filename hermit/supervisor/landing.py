"""Landing a card: merge its branch apart from the user's checkout, check that, then advance."""

import shutil
from collections.abc import Callable
from pathlib import Path

from hermit.model.branches import WorktreeOrders
from hermit.model.errors import Refusal
from hermit.model.events import Kind
from hermit.model.launch import Launch
from hermit.model.redaction import Redactor
from hermit.model.session import Ending
from hermit.project import differences, merging, saving
from hermit.project.advancing import advance
from hermit.project.git_calls import GitFailed
from hermit.project.repo import Repo
from hermit.project.worktree import Worktree, find_tip
from hermit.supervisor.checks import run_check
from hermit.supervisor.room import Room
from hermit.supervisor.worktree_steps import enter, furnish, holding

_MOST_TRIES = 5


class Landing:
    def __init__(
        self, launch: Launch, room: Room, orders: WorktreeOrders, remark: Callable[[str], None]
    ) -> None:
        self._launch, self._room, self._orders, self._remark = launch, room, orders, remark
        self._project = Repo(Path(orders.project))
        self._target = f"refs/heads/{orders.base}"
        self._folder = Path(orders.folder).with_name(".landing")

    def land(self) -> Ending:
        # In the project, so that it also holds between two homes.
        lock = self._project.path_of("--git-common-dir") / "hermit-landing"
        with holding(lock, self._room):
            tip = self._tip()
            self._require_parents_in(tip)
            for _ in range(_MOST_TRIES):
                if ending := self._try(tip):
                    return ending
        raise Refusal(f"{self._orders.base} kept moving while the merge was checked; try again")

    def _tip(self) -> str:
        orders, secrets = self._orders, Redactor(self._launch.secrets, for_code=True)
        if tip := saving.latest_tip(self._project, orders.branch, Path(orders.folder), secrets):
            return tip
        raise Refusal(f"the branch {orders.branch.name} is gone from {orders.project}")

    def _require_parents_in(self, tip: str) -> None:
        for parent in self._orders.parents:
            theirs = find_tip(self._project, parent)
            if theirs and not parent.landed and not self._project.contains(tip, theirs):
                fix = "have it merged in by `hermit card.reject ID --reason TEXT`"
                raise Refusal(f"{parent.name} has changed since this card was built on it; {fix}")

    def _try(self, tip: str) -> Ending | None:
        """None if the target moved meanwhile."""
        start = self._target_now()
        if self._project.contains(start, tip):
            return self._landed(f"{self._orders.base} has all of it already")
        fork = differences.fork_point(self._project, start, tip)
        self._room.desk.update(fork=fork, tip=tip)
        if records := list(filter(self._is_record, self._changed(fork, tip))):
            raise Refusal(f"its branch changes the home's own {records[0]}; revert that there")
        shutil.rmtree(self._folder, ignore_errors=True)  # left by a landing that was killed
        tree = Worktree.make(self._project, self._folder, "--detach", start)
        try:
            ending = self._merge(tree, tip) or self._check(tree)
            return ending or self._advance(tree, start, tip)
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)
            shutil.rmtree(tree.git_folder, ignore_errors=True)

    def _target_now(self) -> str:
        if commit := self._project.commit(self._target):
            return commit
        raise Refusal(f"the project has no local branch {self._orders.base}; correct `base`")

    def _changed(self, old: str, new: str) -> list[str]:
        return differences.changes_between(self._project, old, new).names

    def _is_record(self, name: str) -> bool:
        return name.startswith(self._orders.records)

    def _merge(self, tree: Worktree, tip: str) -> Ending | None:
        orders = self._orders
        message = f"Merge {orders.branch.name}: {orders.title}"
        if files := merging.merge(tree.git, tip, message, always_commit=True):
            return Ending(Kind.CONFLICT, str(merging.Conflict(f"into {orders.base}", files)))
        self._merged = tree.git.text("rev-parse", "HEAD")
        return None

    def _check(self, tree: Worktree) -> Ending | None:
        launch, room = self._launch, self._room
        if (verify := launch.session.verify) is None:
            return None
        enter(room, tree, self._orders)
        failure = furnish(launch, room, tree, self._orders, self._remark)
        failure = failure or run_check(
            room, "verify", verify, launch.verify_timeout, Kind.VERIFY_FAILED
        )
        if failure and failure.outcome is Kind.VERIFY_FAILED:
            return Ending(failure.outcome, f"merged into {self._orders.base}, {failure.error}")
        return failure

    def _advance(self, tree: Worktree, start: str, tip: str) -> Ending | None:
        # The home may share this branch, and must not commit to it half-way through.
        with holding(Path(self._launch.private) / "lock", self._room):
            if stop := self._room.stop_asked():
                return stop
            now = self._target_now()
            if now != start:
                if not all(map(self._is_record, self._changed(start, now))):
                    return None
                tree.git.run("checkout", "--quiet", "--force", "--detach", now)
                if self._merge(tree, tip):
                    return None
            try:
                advance(self._project, self._target, self._merged)
            except GitFailed as error:
                if self._target_now() != now:
                    return None
                cause = f"{self._orders.base} could not be moved, and your checkout is as it was"
                raise Refusal(f"{cause}: {error}") from None
        return self._landed(f"merged into {self._orders.base} as {self._merged[:12]}")

    def _landed(self, summary: str) -> Ending:
        listed = ("for-each-ref", "--format=%(refname:lstrip=2)", f"--merged={self._target}")
        merged = set(self._project.text(*listed, "refs/heads/hermit").split())
        carried = tuple(name for name in self._orders.unlanded if name in merged)
        self._room.desk.update(summary=summary, carried=carried)
        return Ending(Kind.LANDED)
