"""Runs a session's programs for the rest of the supervisor, whichever launcher is in use."""

import signal
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Self

from hermit.model.cards.events import EventType
from hermit.model.secrets.redaction import Redactor
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.model.sessions.tools import Complete
from hermit.model.sessions.transcript import TRANSCRIPT_FILE
from hermit.model.settings.profile import WorkerKind
from hermit.model.text import last_line
from hermit.supervisor.card_session import CardSession
from hermit.supervisor.event_loop import Loop
from hermit.supervisor.guard.verdict import Judge
from hermit.supervisor.launcher import Launcher, Process, Stopped
from hermit.supervisor.local_launcher import LocalLauncher
from hermit.supervisor.output import Output
from hermit.supervisor.run_folder import Run, Runs
from hermit.supervisor.sandbox.sandbox import SandboxFailed
from hermit.supervisor.tool_handler import ToolHandler
from hermit.supervisor.transcript import TranscriptWriter

Listener = Callable[[bytes], bool | None]  # False if the data is no sign of life

_AFTER_INTERRUPT = 5.0
# A cluster's code builds on the supervisor's, so it is imported on use.
_CLUSTER_LAUNCHER = "hermit.cluster.launcher"


class SessionRuntime:
    """One session's event loop, launcher, output log and tool handler.

    Use it as a context manager. Leaving the block ends every process of the session. `batch` has
    the launches of the other cards that land with this one.
    """

    def __init__(self, launch: Launch, run: Run, batch: Sequence[Launch] = ()) -> None:
        self._run, self._loop, self._brief = run, Loop(), launch.brief
        self.tool_handler: ToolHandler = ToolHandler(
            launch,
            run,
            self._loop.children,
            lambda: self.launcher,
            lambda step: self.output.record(step),
        )
        self.clock, self.params = self._loop.clock, launch.params
        self.active_at = 0.0  # when a program last printed something or called a tool
        redactor, file = self.tool_handler.redactor, Path(launch.log).with_name(TRANSCRIPT_FILE)
        transcript = TranscriptWriter(str(file), redactor) if launch.agent else None
        self.output: Output = Output(launch.log, redactor, transcript)
        self.launcher: Launcher = self._launcher_for(launch)
        self._signalled: str | None = None
        # A shell must still exit 0, and a node must still send the work home.
        self._done_at_complete = launch.kind is not WorkerKind.SHELL and launch.remote is None
        self.own_session = CardSession(launch, run, self.tool_handler, self.output)
        self._batch = list(map(self._session_in_batch, batch))
        self._variables: Mapping[str, str | None] = {}

    def _session_in_batch(self, launch: Launch) -> CardSession:
        run = Runs(Path(self.own_session.launch.private)).of(launch.session.id)
        output = Output(launch.log, Redactor(launch.secrets))
        handler = ToolHandler(
            launch, run, self._loop.children, lambda: self.launcher, output.record
        )
        return CardSession(launch, run, handler, output)

    @property
    def batched_sessions(self) -> list[CardSession]:
        """Return the sessions of the other cards that are still in this landing's batch."""
        return [each for each in self._batch if not each.has_ended]

    def _launcher_for(self, launch: Launch) -> Launcher:
        if launch.remote is None:
            return LocalLauncher(
                launch,
                self._run,
                self._loop,
                self._serve,
                lambda: self.tool_handler.helper_pids,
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
        """Return the ending to use if the session was asked to stop or got a signal, or None.

        A request to stop any card of a batch stops the whole batch.
        """
        if reason := self._run.stop_reason() or self._signalled:
            return Ending(EventType.INTERRUPTED, reason)
        for session in self.batched_sessions:
            if session.run.stop_reason():
                return Ending(EventType.POSTPONED, f"{session.card} was taken out of its batch")
        return None

    @contextmanager
    def variables(self, values: Mapping[str, str | None]) -> Iterator[None]:
        """Set variables for the programs that are started in the block. None removes one."""
        before, self._variables = self._variables, {**self._variables, **values}
        try:
            yield
        finally:
            self._variables = before

    def printed(self) -> str:
        """Return the end of the output since the last call, cleaned so that it can be committed."""
        return self.tool_handler.clean(self.output.take_tail()).strip()

    def start(
        self,
        command: Sequence[str],
        stdin: IO[bytes] | None,
        out: Listener,
        err: Listener | None = None,
    ) -> Process:
        """Start a program, and pass its output to `out` and its standard error to `err`.

        Without `err`, both streams go to `out`, in the order in which they were written.
        """
        if variables := self._variables:
            removed = (word for name in variables for word in ("-u", name))
            given = (f"{name}={value}" for name, value in variables.items() if value is not None)
            command = ["/usr/bin/env", *removed, *given, *command]
        to_err = partial(self._on_output, err) if err else None
        try:
            process = self.launcher.start(command, stdin, partial(self._on_output, out), to_err)
        except SandboxFailed as error:
            self.clear()
            raise OSError(f"{error}: {last_line(self.printed())}") from None
        self.active_at = self.clock.now()
        return process

    def _on_output(self, listener: Listener, data: bytes) -> None:
        if listener(data) is not False:
            self.active_at = self.clock.now()

    def _serve(self, connection: socket.socket, judge: Judge) -> None:
        self.active_at = self.clock.now()
        self.tool_handler.serve(connection, judge)
        if self._done_at_complete and isinstance(self.tool_handler.answer, Complete):
            self.tool_handler.update(work_done=True)

    def add_to_brief(self, title: str, text: str) -> None:
        """Add a section to the end of the worker's brief."""
        with open(self._brief, "a", encoding="utf-8", errors="replace") as brief:
            brief.write(f"\n# {title}\n\n{text}\n")

    def tick(self) -> None:
        self._loop.tick()

    def interrupt(self, process: Process) -> None:
        """Send a program SIGINT, and wait a few seconds for it to exit.

        An agent's CLI reports its cost on SIGINT, and on no other signal.
        """
        if process.returncode is None:
            self.launcher.interrupt()
        deadline = self.clock.now() + _AFTER_INTERRUPT
        while process.returncode is None and self.clock.now() < deadline:
            self.tick()

    def clear(self) -> None:
        """End every process of the session. This returns only when they are all gone."""
        # The remarks stay out of the output, whose end is reported as the worker's own.
        self.tool_handler.remark(self.launcher.clear())
        self.output.flush()
