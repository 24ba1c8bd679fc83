"""Runs the project's `pre-commit` and `commit-msg` hooks, in the same sandbox as `verify`."""

import hashlib
import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from hermit.model.cards.branches import WorktreeOrders
from hermit.model.cards.events import EventType
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.model.text import one_line
from hermit.projects.git.differences import changes_between
from hermit.projects.git.hooks import COMMIT_MSG, PRE_COMMIT, find_hooks
from hermit.projects.git.nested_repositories import SKIP_SUBMODULES
from hermit.projects.git.repo import Repo
from hermit.projects.worktrees.worktree import Worktree
from hermit.supervisor.checks import run_check
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.system.atomic_writes import replace_synced

# In the worktree, since that is what both a sandbox and a cluster's node can write.
_MESSAGE_FILE = ".hermit-commit-message"


class CommitHooks:
    """The git hooks of one worktree. They run once on all of the work, which they see as staged."""

    def __init__(
        self, launch: Launch, runtime: SessionRuntime, tree: Worktree, orders: WorktreeOrders
    ) -> None:
        self._launch, self._runtime, self._tree, self._orders = launch, runtime, tree, orders
        self._hooks = find_hooks(Repo(Path(orders.project)), tree.git.top) if orders.hooks else {}
        if orders.must_fail:  # the hook may run the tests, and sees this work later with the fix
            self._hooks.pop(PRE_COMMIT, None)
        self.names = list(self._hooks)

    def check_files(self, since: str, names: Sequence[str]) -> tuple[Ending | None, list[str]]:
        """Run `pre-commit` on the work since a commit, which is in the files `names`.

        Returns how it failed, if it did, and the files that it changed. As in a developer's commit,
        a change to another file counts only if the hook stages it or fails.
        """
        if PRE_COMMIT not in self._hooks:
            return None, []
        git = self._tree.git
        before = {name: _digest(git.top / name) for name in (*names, *self._unstaged())}
        index = git.text("write-tree")
        failure = self._run(since, PRE_COMMIT)
        watched = dict.fromkeys((*names, *(self._unstaged() if failure else ())))
        changed = [name for name in watched if before.get(name, b"") != _digest(git.top / name)]
        staged = changes_between(git, index, git.text("write-tree")).names
        return failure, list(dict.fromkeys((*changed, *staged)))

    def _unstaged(self) -> list[str]:
        return self._tree.git.names("diff", "--name-only", "-z", "--no-renames", SKIP_SUBMODULES)

    def choose_message(self, since: str, messages: Iterable[str]) -> str | Ending:
        """Return the first message that `commit-msg` accepts, with its edits, or the failure."""
        file, failures = self._tree.git.top / _MESSAGE_FILE, []
        for message in dict.fromkeys(messages):
            if COMMIT_MSG not in self._hooks:
                return message
            try:
                file.unlink(missing_ok=True)
                file.write_bytes(os.fsencode(f"{message}\n"))
                # Some hooks ignore their argument, and read the message where git would put it.
                replace_synced(self._tree.git_folder / "COMMIT_EDITMSG", file.read_bytes())
                failure = self._run(since, COMMIT_MSG, _MESSAGE_FILE)
                if failure is None:
                    edited = b"" if file.is_symlink() or not file.is_file() else file.read_bytes()
                    return (
                        self._runtime.tool_handler.redactor.clean(os.fsdecode(edited)).strip()
                        or message
                    )
            finally:
                file.unlink(missing_ok=True)
            if failure.outcome is not EventType.VERIFY_FAILED:
                return failure
            subject = one_line(message.partition("\n")[0], 100)
            failures.append(
                Ending(failure.outcome, f'for the message "{subject}", {failure.error}')
            )
        return failures[-1]

    def _run(self, since: str, name: str, *arguments: str) -> Ending | None:
        hook = self._hooks[name]
        if hook.is_absolute() and self._launch.remote:
            hook = Path(".git/hooks", name)  # where a node has its copy
        command = shlex.join([str(hook) if hook.is_absolute() else f"./{hook}", *arguments])
        if prefix := self._orders.prefix:
            command = f"cd {os.path.relpath('.', prefix)} && {command}"
        limit = self._launch.verify_timeout
        with self._tree.staged_on(since):
            failure = run_check(self._runtime, name, command, limit, EventType.VERIFY_FAILED)
        if failure and failure.outcome is EventType.VERIFY_FAILED:
            return Ending(failure.outcome, f"the project's {name} hook refused it: {failure.error}")
        return failure


def _digest(path: Path) -> bytes | None:
    if path.is_symlink() or not path.is_file():
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
