"""The `Launcher` that runs programs on the current machine. A cluster's node uses it too."""

import os
import signal
import socket
import subprocess
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from hermit.agents.base import adapter_if_agent
from hermit.model.fields.field_types import Json
from hermit.model.sessions.launch import Launch
from hermit.supervisor import processes
from hermit.supervisor.event_loop import CHUNK, TICK, Loop
from hermit.supervisor.guard.denial import Denial
from hermit.supervisor.guard.verdict import verdict
from hermit.supervisor.launcher import Process, Serve, Sink
from hermit.supervisor.run_folder import Run
from hermit.supervisor.sandbox.sandbox import Confined, Sandbox
from hermit.system.ports import reserved_port

if TYPE_CHECKING:
    import psutil

    from hermit.projects.worktrees.worktree import Worktree

_AFTER_TERMINATE = 3.0
_MOST_NAMED = 5


class LocalLauncher:
    """Starts a session's programs on this machine, in the sandbox if the session has one.

    `serve` answers a tool call. `spared` returns the ids of child processes that must not be ended
    with the session's. `refused` is called with the paths and hosts that the sandbox has refused.
    """

    keeps_setup = True

    def __init__(
        self,
        launch: Launch,
        run: Run,
        loop: Loop,
        serve: Serve,
        spared: Callable[[], Collection[int]],
        refused: Callable[[list[str]], None],
    ) -> None:
        self._launch, self._run, self._loop = launch, run, loop
        self._serve, self._spared, self._refused = serve, spared, refused
        self._pipes: dict[int, Sink] = {}
        self._exit = ExitStack()
        self._sandbox = Sandbox(launch.sandbox, launch.workspace) if launch.sandbox else None
        self._last: Confined | subprocess.Popen[bytes] | None = None
        self._port: int | None = None
        self.is_confined = self._sandbox is not None
        self.ended: Sequence[str] = ()
        self.env = dict(launch.env)
        self.directory = self.seen_directory = launch.workspace
        self.began_at = datetime.now(UTC)

    def open(self) -> None:
        listener = self._exit.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(self._launch.socket)
        self._exit.callback(self._remove_socket)
        if self._sandbox:
            self._exit.callback(self._sandbox.close)
        listener.listen(64)
        self._loop.watch(listener.fileno(), lambda: self._serve(listener.accept()[0], self._judge))
        self._loop.each_tick.append(self._report_refused)

    def _judge(self, event: Json) -> Denial | None:
        denial = verdict(self._launch, event)
        if self._sandbox and not denial:
            self._sandbox.note_tool_call(event)
        self._report_refused()
        return denial

    def _report_refused(self) -> None:
        if self._sandbox and (refused := self._sandbox.take_refused()):
            self._refused(refused)

    def close(self) -> None:
        self._exit.close()

    def _remove_socket(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._launch.socket)

    def enter(self, tree: "Worktree", directory: Path) -> None:
        from hermit.projects.worktrees.preparation import environment_in

        self.directory = self.seen_directory = str(directory)
        if self._sandbox:
            self._sandbox.enter_worktree(tree.git.top, tree.git_folder)
        self.env = environment_in(tree.git, directory, self._launch.env)

    def worker_command(self) -> Sequence[str]:
        return self._launch.command

    def to_open(self, asked: Sequence[str]) -> tuple[str, ...]:
        return self._sandbox.to_open(asked) if self._sandbox else ()

    def transcripts(self, named: Iterable[str]) -> Iterable[str]:
        return named

    def start(
        self, command: Sequence[str], stdin: IO[bytes] | None, out: Sink, err: Sink | None
    ) -> Process:
        if adapter := adapter_if_agent(self._launch.agent_name):
            adapter.fit_to_workspace(Path(self._launch.brief).parent, Path(self.directory))
        env = self._with_port(self.env)
        with ExitStack() as child_ends:
            tether = child_ends.enter_context(self._run.open_tether())
            ends = [self._pipe_to(sink, child_ends) for sink in (out, err) if sink]
            streams: dict[str, Any] = {"stdout": ends[0], "stderr": ends[-1]}
            streams["stdin"] = stdin or subprocess.DEVNULL
            if self._sandbox:
                confined = self._sandbox.start(self.directory, env, tether.fileno(), **streams)
                self._loop.children.add(confined.process, confined.status)
                self._last = confined
                confined.begin(command, env)
                return confined.process
            self._last = subprocess.Popen(
                command,
                cwd=self.directory,
                env=env,
                pass_fds=(tether.fileno(),),
                start_new_session=True,
                **streams,
            )
            self._loop.children.add(self._last)
            return self._last

    def _with_port(self, env: dict[str, str]) -> dict[str, str]:
        """Add the session's `PORT`, which is the same for all its programs, unless one is set."""
        if "PORT" in env:
            return env
        self._port = self._port or self._exit.enter_context(reserved_port())
        return env | {"PORT": str(self._port)}

    def _pipe_to(self, sink: Sink, child_ends: ExitStack) -> int:
        """Make a pipe whose data goes to `sink`, and return its writing end."""
        reading, writing = os.pipe()
        child_ends.callback(os.close, writing)
        os.set_blocking(reading, False)
        self._pipes[reading] = sink
        self._loop.watch(reading, partial(self._read_pipe, reading))
        return writing

    def _read_pipe(self, pipe: int) -> bool:
        """Pass one chunk from a pipe to its sink. Return False if there was nothing to read."""
        try:
            data = os.read(pipe, CHUNK)
        except BlockingIOError:
            return False
        if data:
            self._pipes[pipe](data)
            if self._sandbox:
                self._sandbox.scan_output(data)
        else:
            self._close(pipe)
        return bool(data)

    def _close(self, pipe: int) -> None:
        self._loop.unwatch(pipe)
        os.close(pipe)
        del self._pipes[pipe]

    def interrupt(self) -> None:
        if isinstance(self._last, Confined):
            self._last.interrupt()
        elif self._last and self._last.returncode is None:
            os.kill(self._last.pid, signal.SIGINT)

    def clear(self) -> list[str]:
        loop = self._loop
        deadline = loop.clock.now() + _AFTER_TERMINATE
        if loop.children.reap():
            # Wait briefly: a sandbox's first process is about to end, and a search takes longer.
            # A program that was just started in the background also gets the time to `exec`.
            loop.tick(TICK / 5)
        asked: set[int] = set()
        self.ended = ()
        while living := loop.children.living(self._run, sparing=self._spared()):
            self.ended = self.ended or self._command_lines(living)
            if loop.clock.now() < deadline:
                processes.send((each for each in living if each.pid not in asked), signal.SIGTERM)
                asked.update(each.pid for each in living)
            else:
                processes.send(living, signal.SIGKILL)
            loop.tick(TICK / 2)
        for pipe in list(self._pipes):
            # Bounded, since a process that is out of reach may hold the other end.
            for _ in range(64):
                if not self._read_pipe(pipe):
                    break
            if pipe in self._pipes:
                self._close(pipe)
        self._report_refused()
        return self._sandbox.tidy() if self._sandbox else []

    def _command_lines(self, living: Iterable["psutil.Process"]) -> list[str]:
        """Return the processes' command lines, oldest first, without the sandbox's own."""
        import psutil

        of_sandbox = self._launch.sandbox and self._launch.sandbox.program
        lines = []
        for process in sorted(living, key=lambda each: each.pid):
            with suppress(psutil.Error):
                if (words := process.cmdline()) and words[0] != of_sandbox:
                    lines.append(" ".join([os.path.basename(words[0]), *words[1:]]))
        return list(dict.fromkeys(lines))[:_MOST_NAMED]
