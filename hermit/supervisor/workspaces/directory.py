"""The workspace that is a plain directory. `worktree.py` extends it for git worktrees."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from hermit.model.cards.events import EventType
from hermit.model.cards.file_changes import Changes
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.model.text import head
from hermit.supervisor.checks import run_check
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.tool_handler import ToolHandler
from hermit.supervisor.workspaces import artifacts
from hermit.supervisor.workspaces.file_changes import DirectorySnapshot

if TYPE_CHECKING:
    from hermit.projects.card_files import DirectoryFiles

_MOST_LISTED = 200


class Workspace:
    """A session's workspace: how it is prepared, checked and recorded."""

    def __init__(self, launch: Launch, runtime: SessionRuntime) -> None:
        self._launch, self._runtime = launch, runtime
        self._before: DirectorySnapshot | None = None
        self.preface = ""  # what the worker must read before anything else

    def prepare(self) -> Ending | None:
        """Get the workspace ready. Return an ending if the worker cannot start."""
        self._before = DirectorySnapshot(self._launch.workspace)
        return None

    def finish_merges(self, continue_with: Callable[[str], Ending]) -> Ending | None:
        """Finish any merges after the worker has completed. Return an ending if that fails.

        `continue_with` gives the worker another turn with a prompt. A plain directory has no
        merges.
        """
        return None

    def check(self) -> Ending | None:
        """Run the card's `verify` on the completed work. Return an ending if it fails."""
        launch = self._launch
        if (verify := launch.session.verify) is None:
            return None
        return run_check(
            self._runtime, "verify", verify, launch.verify_timeout, EventType.VERIFY_FAILED
        )

    def files(self) -> "DirectoryFiles":
        """Return the files as a later card will find them, once the work has been saved."""
        from hermit.projects.card_files import DirectoryFiles  # most cards have no targets

        return DirectoryFiles(self._launch.workspace)

    def changes(self) -> Changes:
        """Return the files that were created, changed and deleted since `prepare`."""
        assert self._before
        now = DirectorySnapshot(self._launch.workspace)
        if not now.is_complete:
            self.remark("it has too many files, or folders too deep, to list every change")
        return now.since(self._before)

    def close(self) -> None:
        """Record the changed files and the artifacts in the session. Every process must be gone."""
        launch, tool_handler = self._launch, self._runtime.tool_handler
        if self._before:
            self._record(self.changes())
        if launch.artifacts:
            kept, reasons = artifacts.select(launch.workspace, tool_handler.redactor)
            paths = tuple(f"{launch.artifacts}/{name}" for name in kept)
            tool_handler.update(artifacts=paths, not_kept=tuple(map(tool_handler.clean, reasons)))

    def remark(self, text: str) -> None:
        """Add a remark to the session and to its output, unless the session has it already."""
        self._runtime.own_session.remark(text)

    def _record(self, changes: Changes) -> None:
        self._runtime.tool_handler.update(
            created_files=shortened(self._runtime.tool_handler, changes.created),
            changed_files=shortened(self._runtime.tool_handler, changes.changed),
            deleted_files=shortened(self._runtime.tool_handler, changes.deleted),
        )


def shortened(
    tool_handler: ToolHandler, texts: Sequence[str], most: int = _MOST_LISTED
) -> tuple[str, ...]:
    """Return a list of texts that is fit to store in a session: bounded, and without secrets."""
    shown = [head(tool_handler.clean(text), 400) for text in texts[:most]]
    return (*shown, *([f"… and {len(texts) - most:,} more"] if len(texts) > most else []))
