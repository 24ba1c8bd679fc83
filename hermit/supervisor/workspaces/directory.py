"""Where a worker works: a plain directory here, and a worktree in `worktree_site`."""

from collections.abc import Callable, Sequence

from hermit.model.cards.events import EventType
from hermit.model.cards.file_changes import Changes
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.model.text import head
from hermit.supervisor.checks import run_check
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.workspaces import artifacts
from hermit.supervisor.workspaces.file_changes import Listing

_MOST_LISTED = 200


class Workspace:
    """A session's workspace: how it is prepared, checked and recorded."""

    def __init__(self, launch: Launch, runtime: SessionRuntime) -> None:
        self._launch, self._runtime = launch, runtime
        self._before: Listing | None = None
        self.opening = ""  # what the worker must read before anything else

    def prepare(self) -> Ending | None:
        """Returns why the worker cannot start, if it cannot."""
        self._before = Listing(self._launch.workspace)
        return None

    def settle(self, go_on: Callable[[str], Ending]) -> Ending | None:
        """The worker has completed. Returns why that does not count, if it does not."""
        return None

    def check(self) -> Ending | None:
        """Check the completed work. Returns how the check failed, if it did."""
        launch = self._launch
        if (verify := launch.session.verify) is None:
            return None
        return run_check(
            self._runtime, "verify", verify, launch.verify_timeout, EventType.VERIFY_FAILED
        )

    def changes(self) -> Changes:
        assert self._before
        now = Listing(self._launch.workspace)
        if not now.is_whole:
            self.remark("it has too many files, or folders too deep, to list every change")
        return now.since(self._before)

    def close(self) -> None:
        """Every process is gone. Record in the session what they left."""
        launch, tool_handler = self._launch, self._runtime.tool_handler
        if self._before:
            self._record(self.changes())
        if launch.artifacts:
            kept, reasons = artifacts.select(launch.workspace, tool_handler.redactor)
            paths = tuple(f"{launch.artifacts}/{name}" for name in kept)
            tool_handler.update(artifacts=paths, not_kept=tuple(map(tool_handler.clean, reasons)))

    def remark(self, text: str) -> None:
        tool_handler = self._runtime.tool_handler
        if (said := tool_handler.clean(text)) not in tool_handler.session.remarks:
            self._runtime.output.say(f"[hermit] {said}")
            tool_handler.update(remarks=(*tool_handler.session.remarks, said))

    def _record(self, changes: Changes) -> None:
        self._runtime.tool_handler.update(
            created_files=shortened(self._runtime, changes.created),
            changed_files=shortened(self._runtime, changes.changed),
            deleted_files=shortened(self._runtime, changes.deleted),
        )


def shortened(
    runtime: SessionRuntime, texts: Sequence[str], most: int = _MOST_LISTED
) -> tuple[str, ...]:
    """Return a list as a session may keep it: bounded, and without secrets."""
    shown = [head(runtime.tool_handler.clean(text), 400) for text in texts[:most]]
    return (*shown, *([f"… and {len(texts) - most:,} more"] if len(texts) > most else []))
