"""Proves that a card's test fails before the fix, and passes after it.

A card with `adds_failing_test` must turn a command from passing to failing. A card that builds on
it must make that command pass again, without giving up the test.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hermit.model.cards.branches import FailingTest, WorktreeOrders
from hermit.model.cards.events import EventType
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.model.text import head
from hermit.projects.git.differences import added_blocks, changes_between
from hermit.projects.git.repo import Repo, listing
from hermit.projects.worktrees.own_work import UnlandedWork
from hermit.projects.worktrees.worktree import Worktree, find_tip
from hermit.supervisor.checks import run_check
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.workspaces.worktree_steps import run_setup


class FailingTestChecks:
    """The checks of one session's worktree that concern failing tests."""

    def __init__(
        self,
        launch: Launch,
        runtime: SessionRuntime,
        tree: Worktree,
        orders: WorktreeOrders,
        remark: Callable[[str], None],
    ) -> None:
        self._launch, self._runtime, self._tree, self._orders = launch, runtime, tree, orders
        self._project, self._remark = Repo(Path(orders.project)), remark

    def passes_on_base(self, command: str) -> Ending | None:
        """Return an ending unless the command passes without any of the branch's work."""
        fork = UnlandedWork(self._project, self._orders.branch, self._orders.base).fork
        failure = self._run_on(fork, "tests before the work", command, must_fail=False)
        cause = f"the tests fail on {self._orders.base} already, so a new one would prove nothing"
        fix = "mend that, or give a test command that passes there"
        return _explained(failure, f"{cause}; {fix}", EventType.SPAWN_FAILED)

    def fails_now(self, command: str) -> Ending | None:
        """Return an ending unless the card's work has added something, and the command fails."""
        work = UnlandedWork(self._project, self._orders.branch, self._orders.base)
        if not any(added_blocks(self._project, work.fork, work.tip, name) for name in work.files):
            return Ending(EventType.VERIFY_FAILED, "it has added no test")
        failure = self._run("failing test", command, must_fail=True)
        return _explained(failure, "the new test must fail until the bug is fixed")

    def is_fixed(self, test: FailingTest) -> Ending | None:
        """Return an ending unless an earlier card's test passes, and still shows the bug.

        If the work has changed the test's lines, the test must fail again without the rest of it.
        """
        is_run = test.command == self._launch.session.verify
        if not is_run and (failure := self._run("test", test.command, must_fail=False)):
            return failure
        tip = find_tip(self._project, test.branch)
        if tip is None:
            return Ending(EventType.VERIFY_FAILED, f"{test.branch.name}, with the test, is gone")
        work = UnlandedWork(self._project, test.branch, self._orders.base, tip)
        altered = [name for name in work.files if not self._keeps_lines(work, name)]
        if not altered:
            return None
        failure = self._run_on(tip, "test without the fix", test.command, True, work.files)
        cause = f"it has changed the test in {head(', '.join(altered), 300)}"
        fix = f"restore it from {test.branch.name}"
        return _explained(failure, f"{cause}, which no longer fails without the fix; {fix}")

    def _keeps_lines(self, test: UnlandedWork, name: str) -> bool:
        """Return whether the card's branch still has the lines that a test added to a file."""
        path = f"{self._orders.branch.ref}:{name}"
        exists = self._project.answer("cat-file", "-t", path) == "blob"
        content = b"\n" + self._project.run("cat-file", "blob", path) if exists else b""
        blocks = added_blocks(self._project, test.fork, test.tip, name)
        return all(b"\n" + block + b"\n" in content + b"\n" for block in blocks)

    def _run(self, name: str, command: str, *, must_fail: bool) -> Ending | None:
        limit, failure = self._launch.verify_timeout, EventType.VERIFY_FAILED
        with self._tree.making():
            return run_check(self._runtime, name, command, limit, failure, must_fail=must_fail)

    def _run_on(
        self, commit: str, name: str, command: str, must_fail: bool, kept: Sequence[str] = ()
    ) -> Ending | None:
        """Run a command with the worktree's files as they are in `commit`, apart from `kept`."""
        names = [n for n in changes_between(self._tree.git, "HEAD", commit).names if n not in kept]
        if not names:
            return self._run(name, command, must_fail=must_fail)
        with self._files_from(commit, names):
            failure = self._setup() or self._run(name, command, must_fail=must_fail)
        return failure or self._setup()

    def _setup(self) -> Ending | None:
        return run_setup(self._launch, self._runtime, self._tree, self._orders, self._remark)

    @contextmanager
    def _files_from(self, commit: str, names: Sequence[str]) -> Iterator[None]:
        """Put another commit's version of some files into the worktree meanwhile."""
        tree, own = self._tree, self._tree.git.text("rev-parse", "HEAD")
        tree.return_to(own)
        try:
            self._restore(commit, names)
            yield
        finally:
            self._restore(own, names)
            tree.return_to(None)

    def _restore(self, commit: str, names: Sequence[str]) -> None:
        # Python and make take a file that changes twice in one second for unchanged.
        time.sleep(1.05 - time.time() % 1)
        flags = ("--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul")
        self._tree.git.run("restore", f"--source={commit}", *flags, data=listing(names))


def _explained(
    failure: Ending | None, cause: str, outcome: EventType = EventType.VERIFY_FAILED
) -> Ending | None:
    """Put a cause before a failed check's error. Any other ending, such as a stop, is kept."""
    if failure and failure.outcome is EventType.VERIFY_FAILED:
        return Ending(outcome, f"{cause}: {failure.error}")
    return failure
