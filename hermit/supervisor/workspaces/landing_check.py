"""Checks the commits that are to land: runs `setup`, the hooks and `verify` in a fresh worktree."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hermit.model.cards.branches import CARD_VARIABLES
from hermit.model.cards.events import EventType
from hermit.model.sessions.session import Ending
from hermit.projects.git import hooks
from hermit.projects.git.differences import changes_between
from hermit.projects.landing.card_variables import are_named_in_commit
from hermit.projects.worktrees.preparation import manifests_among
from hermit.projects.worktrees.worktree import Worktree
from hermit.supervisor.checks import run_check
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.workspaces.commit_hooks import CommitHooks
from hermit.supervisor.workspaces.landing import Candidate
from hermit.supervisor.workspaces.worktree_steps import enter, run_setup
from hermit.system.folders import remove_folder


class LandingCheck:
    """One run of the check on the last of `candidates`, each of which builds on the one before.

    The first is that of the supervisor's own card, whose settings and sandbox they all share.
    """

    def __init__(self, runtime: SessionRuntime, candidates: Sequence[Candidate]) -> None:
        self._runtime, self._candidates = runtime, candidates
        self._first = candidates[0].landing
        self._launch, self._orders = self._first.session.launch, self._first.orders
        self._is_batch = len(candidates) > 1

    def run(self) -> Ending | None:
        """Return how the check failed or was stopped, or None if it passed."""
        orders, project = self._orders, self._first.project
        has_hooks = orders.hooks and hooks.find_hooks(project, project.top)
        if not (self._launch.session.verify or orders.setup or has_hooks or orders.failing_tests):
            return None
        commit = self._candidates[-1].commit
        if self._is_batch and are_named_in_commit(project, commit, orders.records):
            # The base named none when the batch was formed, so one of its cards may have added it.
            cause = "a file names a variable that is set only for the check of one card"
            return Ending(EventType.VERIFY_FAILED, cause)
        folder = Path(orders.folder).with_name(".landing")
        remove_folder(folder)  # left by a landing that was killed
        tree = Worktree.make(project, folder, "--detach", commit)
        try:
            enter(self._runtime, tree, orders)
            with self._runtime.variables(dict.fromkeys(CARD_VARIABLES if self._is_batch else ())):
                failure = self._setup(tree) or self._hooks(tree) or self._verify()
        finally:
            tree.remove()
        if failure and failure.outcome is EventType.VERIFY_FAILED and not self._is_batch:
            return Ending(failure.outcome, f"{self._first.how}, {failure.error}")
        return failure

    def _setup(self, tree: Worktree) -> Ending | None:
        remark, files = self._first.session.remark, self._candidates[0].work.files
        failure = run_setup(self._launch, self._runtime, tree, self._orders, remark)
        has_failed = failure and failure.outcome is EventType.SPAWN_FAILED
        if failure and has_failed and manifests_among(files, self._orders.setup):
            return failure._replace(outcome=EventType.VERIFY_FAILED)  # so its worker mends it
        return failure

    def _hooks(self, tree: Worktree) -> Ending | None:
        commit_hooks = CommitHooks(self._launch, self._runtime, tree, self._orders)
        onto, commit = self._candidates[0].onto, self._candidates[-1].commit
        changed = changes_between(self._first.project, onto, commit).names
        failure, edited = commit_hooks.check_files(onto, changed)
        if edited and not failure:
            cause = f"the project's pre-commit hook changes {', '.join(edited[:10])}"
            failure = Ending(EventType.VERIFY_FAILED, cause)
        for candidate in self._candidates if hooks.COMMIT_MSG in commit_hooks.names else ():
            failure = failure or self._choose_messages(commit_hooks, tree, candidate)
        return failure

    def _choose_messages(
        self, commit_hooks: CommitHooks, tree: Worktree, candidate: Candidate
    ) -> Ending | None:
        """Have the `commit-msg` hook accept, and perhaps reword, each of a card's messages."""
        chosen = candidate.landing.chosen
        with self._showing_only(tree, candidate):
            for messages in (e.messages for e in candidate.planned if e.messages not in chosen):
                message = commit_hooks.choose_message(candidate.onto, messages)
                if isinstance(message, Ending):
                    return message
                chosen[messages] = message
        return None

    @contextmanager
    def _showing_only(self, tree: Worktree, candidate: Candidate) -> Iterator[None]:
        """Meanwhile stage one card's work of a batch, and name that card in `HERMIT_CARD`."""
        if not self._is_batch:
            yield
            return
        staged = tree.git.text("write-tree")
        tree.git.run("read-tree", "--reset", "--no-recurse-submodules", candidate.commit)
        with self._runtime.variables({"HERMIT_CARD": candidate.landing.session.card}):
            yield
        tree.git.run("read-tree", "--reset", "--no-recurse-submodules", staged)
        tree.git.run("update-index", "-q", "--refresh", also_ok=1)

    def _verify(self) -> Ending | None:
        launch, tests = self._launch, (each.command for each in self._orders.failing_tests)
        for command in dict.fromkeys(filter(None, [launch.session.verify, *tests])):
            if failure := run_check(
                self._runtime, "verify", command, launch.verify_timeout, EventType.VERIFY_FAILED
            ):
                return failure
        return None
