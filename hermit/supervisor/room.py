"""The supervisor's one event loop: it runs a process, carries its output, and ends its tree."""

import os
import selectors
import signal
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, Any, Self

from hermit.model.events import Kind
from hermit.model.launch import Launch
from hermit.model.session import Ending
from hermit.model.text import last_line
from hermit.supervisor import processes
from hermit.supervisor.desk import Desk
from hermit.supervisor.machine import AwakeClock
from hermit.supervisor.output import Output
from hermit.supervisor.runs import Run
from hermit.supervisor.sandbox import Confined, Sandbox, SandboxFailed

Sink = Callable[[bytes], bool | None]  # False if the data is no sign of life

_TICK = 0.1
_AFTER_INTERRUPT = 5.0
_AFTER_TERMINATE = 3.0
_CHUNK = 65_536


class Room:
    def __init__(self, launch: Launch, run: Run) -> None:
        self._launch, self._run = launch, run
        self._family = processes.Family()
        self._selector = selectors.DefaultSelector()
        self._pipes: dict[int, Sink] = {}
        self._exit = ExitStack()
        self.desk = Desk(launch, run, self._family)
        self.clock = AwakeClock()
        self.heard_at = 0.0
        self.output = Output(launch.log)
        self.env = dict(launch.env)
        self.directory = launch.workspace
        self.sandbox = Sandbox(launch.sandbox, launch.workspace) if launch.sandbox else None
        self._confined: dict[int, Confined] = {}  # by the pid of its bubblewrap
        self._signalled: str | None = None

    def __enter__(self) -> Self:
        listener = self._exit.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(self._launch.socket)
        self._exit.callback(self._remove_socket)
        if self.sandbox:
            self._exit.callback(self.sandbox.close)
        listener.listen(64)
        self._selector.register(listener, selectors.EVENT_READ, partial(self._accept, listener))

        # A signal writes to this pipe, so a child's end is seen at once and not at the next tick.
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        self._selector.register(woken, selectors.EVENT_READ, partial(os.read, woken, _CHUNK))
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        return self

    def __exit__(self, *exception: object) -> None:
        with self._exit:
            self.clear()

    def _remove_socket(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._launch.socket)

    def _on_signal(self, number: int, frame: object) -> None:
        self._signalled = f"its supervisor was sent {signal.Signals(number).name}"

    def stop_asked(self) -> Ending | None:
        reason = self._run.stop_reason() or self._signalled
        return Ending(Kind.INTERRUPTED, reason) if reason else None

    def printed(self) -> str:
        """The end of the output since this was last asked, fit to be committed."""
        return self.desk.clean(self.output.take_tail(self.desk.redactor)).strip()

    def start(
        self, command: Sequence[str], stdin: IO[bytes] | None, out: Sink, err: Sink | None = None
    ) -> subprocess.Popen[bytes]:
        """Without `err`, both streams go to `out`, in the order in which they were written."""
        with ExitStack() as given_away:
            tether = given_away.enter_context(open(self._run.tether, "ab"))
            ends = [self._pipe_to(sink, given_away) for sink in (out, err) if sink]
            streams: dict[str, Any] = {"stdout": ends[0], "stderr": ends[-1]}
            streams["stdin"] = stdin or subprocess.DEVNULL
            if self.sandbox:
                confined = self.sandbox.start(self.directory, self.env, tether.fileno(), **streams)
                process = self._begin(confined, command)
            else:
                process = subprocess.Popen(
                    command,
                    cwd=self.directory,
                    env=self.env,
                    pass_fds=(tether.fileno(),),
                    start_new_session=True,
                    **streams,
                )
                self._family.add(process)
        self.heard_at = self.clock.now()
        return process

    def _begin(self, confined: Confined, command: Sequence[str]) -> subprocess.Popen[bytes]:
        self._family.add(confined.process, confined.status)
        self._confined[confined.process.pid] = confined
        try:
            confined.begin(command, self.env)
        except SandboxFailed as error:
            self.clear()
            raise OSError(f"{error}: {last_line(self.printed())}") from None
        return confined.process

    def _pipe_to(self, sink: Sink, given_away: ExitStack) -> int:
        reading, writing = os.pipe()
        given_away.callback(os.close, writing)
        os.set_blocking(reading, False)
        self._pipes[reading] = sink
        self._selector.register(reading, selectors.EVENT_READ, partial(self._carry, reading))
        return writing

    def _carry(self, pipe: int) -> bool:
        """False once there is nothing more to read for now."""
        try:
            data = os.read(pipe, _CHUNK)
        except BlockingIOError:
            return False
        if not data:
            self._close(pipe)
        elif self._pipes[pipe](data) is not False:
            self.heard_at = self.clock.now()
        return bool(data)

    def _close(self, pipe: int) -> None:
        self._selector.unregister(pipe)
        os.close(pipe)
        del self._pipes[pipe]

    def _accept(self, listener: socket.socket) -> None:
        self.heard_at = self.clock.now()
        self.desk.serve(listener.accept()[0])

    def tick(self, longest: float = _TICK) -> None:
        for key, _ in self._selector.select(longest):
            key.data()
        self._family.reap()

    def interrupt(self, process: subprocess.Popen[bytes]) -> None:
        """An agent CLI reports its cost on SIGINT, and on no other signal."""
        if process.returncode is None and self.sandbox:
            self._confined[process.pid].interrupt()
        elif process.returncode is None:
            os.kill(process.pid, signal.SIGINT)
        deadline = self.clock.now() + _AFTER_INTERRUPT
        while process.returncode is None and self.clock.now() < deadline:
            self.tick()

    def clear(self) -> None:
        """End every process of the session. This returns only when they are all gone."""
        deadline = self.clock.now() + _AFTER_TERMINATE
        if self.sandbox and self._family.reap():
            self.tick(_TICK / 5)  # its first process is about to end, and a search takes longer
        asked: set[int] = set()
        while living := self._family.living(self._run, sparing=self.desk.helpers):
            if self.clock.now() < deadline:
                processes.send((each for each in living if each.pid not in asked), signal.SIGTERM)
                asked.update(each.pid for each in living)
            else:
                processes.send(living, signal.SIGKILL)
            self.tick(_TICK / 2)
        for pipe in list(self._pipes):
            # Bounded, since a process that is out of reach may hold the other end.
            for _ in range(64):
                if not self._carry(pipe):
                    break
            if pipe in self._pipes:
                self._close(pipe)
        if self.sandbox:
            # Not said in the output, whose end is the worker's last words.
            remarks = (*self.desk.session.remarks, *map(self.desk.clean, self.sandbox.tidy()))
            self.desk.update(remarks=tuple(dict.fromkeys(remarks)))
