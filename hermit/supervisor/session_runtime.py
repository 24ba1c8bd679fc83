"""Where a session's programs run, as the rest of the supervisor sees it, whatever the launcher."""

import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import IO, Self

from hermit.model.cards.events import EventType
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.model.sessions.tools import Complete
from hermit.model.settings.profile import WorkerKind
from hermit.model.text import last_line
from hermit.supervisor.event_loop import Loop
from hermit.supervisor.guard.verdict import Judge
from hermit.supervisor.launcher import Launcher, Process, Stopped
from hermit.supervisor.local_launcher import LocalLauncher
from hermit.supervisor.output import Output
from hermit.supervisor.run_folder import Run
from hermit.supervisor.sandbox.sandbox import SandboxFailed
from hermit.supervisor.tool_handler import ToolHandler

Listener = Callable[[bytes], bool | None]  # False if the data is no sign of life

_AFTER_INTERRUPT = 5.0
# A cluster's code builds on the supervisor's, so it is imported on use.
_CLUSTER_LAUNCHER = "hermit.cluster.launcher"


class SessionRuntime:
    def __init__(self, launch: Launch, run: Run) -> None:
        self._run, self._loop, self._brief = run, Loop(), launch.brief
        self.tool_handler: ToolHandler = ToolHandler(
            launch, run, self._loop.family, lambda: self.launcher
        )
        self.clock = self._loop.clock
        self.heard_at = 0.0
        self.output = Output(launch.log, self.tool_handler.redactor)
        self.launcher: Launcher = self._launcher_for(launch)
        self._signalled: str | None = None
        # A shell must still exit 0, and a node must still send the work home.
        self._done_at_complete = launch.kind is not WorkerKind.SHELL and launch.remote is None

    def _launcher_for(self, launch: Launch) -> Launcher:
        if launch.remote is None:
            return LocalLauncher(
                launch,
                self._run,
                self._loop,
                self._serve,
                lambda: self.tool_handler.helpers,
                self.tool_handler.record_refused,
            )
        remote: Launcher = import_module(_CLUSTER_LAUNCHER).RemoteLauncher(
            launch, self._run, self._loop, self._serve, self.tool_handler, self.stop_asked
        )
        return remote

    def __enter__(self) -> Self:
        self.launcher.open()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            with suppress(Stopped):
                self.clear()
        finally:
            self.launcher.close()

    def _on_signal(self, number: int, frame: object) -> None:
        self._signalled = f"its supervisor was sent {signal.Signals(number).name}"

    def stop_asked(self) -> Ending | None:
        reason = self._run.stop_reason() or self._signalled
        return Ending(EventType.INTERRUPTED, reason) if reason else None

    def printed(self) -> str:
        """The end of the output since this was last asked, fit to be committed."""
        return self.tool_handler.clean(self.output.take_tail()).strip()

    def start(
        self,
        command: Sequence[str],
        stdin: IO[bytes] | None,
        out: Listener,
        err: Listener | None = None,
    ) -> Process:
        """Without `err`, both streams go to `out`, in the order in which they were written."""
        to_err = partial(self._hear, err) if err else None
        try:
            process = self.launcher.start(command, stdin, partial(self._hear, out), to_err)
        except SandboxFailed as error:
            self.clear()
            raise OSError(f"{error}: {last_line(self.printed())}") from None
        self.heard_at = self.clock.now()
        return process

    def _hear(self, listener: Listener, data: bytes) -> None:
        if listener(data) is not False:
            self.heard_at = self.clock.now()

    def _serve(self, connection: socket.socket, judge: Judge) -> None:
        self.heard_at = self.clock.now()
        self.tool_handler.serve(connection, judge)
        if self._done_at_complete and isinstance(self.tool_handler.answer, Complete):
            self.tool_handler.update(work_done=True)

    def tell_worker(self, title: str, text: str) -> None:
        """Adds a section to the end of the worker's brief."""
        with open(self._brief, "a", encoding="utf-8", errors="replace") as brief:
            brief.write(f"\n# {title}\n\n{text}\n")

    def tick(self) -> None:
        self._loop.tick()

    def interrupt(self, process: Process) -> None:
        """An agent CLI reports its cost on SIGINT, and on no other signal."""
        if process.returncode is None:
            self.launcher.interrupt()
        deadline = self.clock.now() + _AFTER_INTERRUPT
        while process.returncode is None and self.clock.now() < deadline:
            self.tick()

    def clear(self) -> None:
        """End every process of the session. This returns only when they are all gone."""
        # Not said in the output, whose end is the worker's last words.
        self.tool_handler.remark(self.launcher.clear())
        self.output.flush()
