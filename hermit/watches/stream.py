"""Reads the output of a watch's `stream` command in a thread, with limited memory and CPU time."""

import os
import re
import select
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from threading import Event, Lock, Thread

from hermit.model.schedules.watch import Watch
from hermit.model.text import head
from hermit.routines.probe import ProbeEnvironment
from hermit.supervisor.child_process import WATCH_VARIABLE, kill_marked, started_with_watcher
from hermit.watches.changes import LONGEST_LINE, LineCounts

_LONGEST_READ = 8_000  # the bytes that are kept of one line
_MOST_KEPT = 1000
_WAKE_EVERY = 1.0
# The thread sleeps this many times as long as it worked, so a flood takes a tenth of a core.
_SLEEP_FACTOR = 9
_READS_AFTER_THE_END = 32  # limited, since a child may keep writing to the pipe
_KEY_EDGE = re.compile(rb"-----(BEGIN|END) [A-Z ]*PRIVATE KEY-----")
_LONGEST_KEY = 200  # lines


class LineBuffer:
    """A buffer that splits chunks of output into whole lines.

    It cuts long lines, and drops the contents of private keys.
    """

    def __init__(self) -> None:
        self._partial = b""
        self._key_lines_left = 0

    def feed(self, data: bytes) -> list[bytes]:
        """Add a chunk of output, and return the lines that it completes."""
        *whole, partial = (self._partial + data).replace(b"\r", b"\n").split(b"\n")
        self._partial = partial[:_LONGEST_READ]
        return [line[:_LONGEST_READ] for line in whole if not self._is_inside_key(line)]

    def _is_inside_key(self, line: bytes) -> bool:
        was_inside = self._key_lines_left > 0
        if edges := _KEY_EDGE.findall(line):
            self._key_lines_left = _LONGEST_KEY if edges[-1] == b"BEGIN" else 0
        elif was_inside:
            self._key_lines_left -= 1
        return was_inside


class Stream:
    """One run of a watch's `stream` command, whose matching lines a thread collects.

    When the command ends, `ending` is set to the reason and `wake` is called.
    """

    def __init__(
        self, watch: Watch, environment: ProbeEnvironment, wake: Callable[[], None]
    ) -> None:
        self.ending: str | None = None
        self._watch, self._environment, self._wake = watch, environment, wake
        self._collected, self._lock = LineCounts(), Lock()
        self._lines, self._errors = LineBuffer(), b""
        self._stopped = Event()
        self._stop_reader, self._stop_writer = os.pipe()  # closing it interrupts `select`
        self._thread = Thread(target=self._run)
        self._thread.start()

    def take(self) -> LineCounts:
        """Return the lines that have been collected since the last call."""
        with self._lock:
            collected, self._collected = self._collected, LineCounts()
        return collected

    def stop(self) -> None:
        self._stopped.set()
        os.close(self._stop_writer)
        self._thread.join()
        os.close(self._stop_reader)

    def _run(self) -> None:
        environment = self._environment
        try:
            with started_with_watcher(
                self._watch.subject, environment.directory, environment.env
            ) as process:
                self._follow(process)
            if not self._stopped.is_set():
                kill_marked(environment.env[WATCH_VARIABLE])
                self._keep(b"\n")
            error_text = environment.last_error_line(self._errors)
            self.ending = f"exited {process.returncode}" + (f": {error_text}" if error_text else "")
        except (OSError, ValueError) as error:
            self.ending = f"could not be started: {error}"
        self._wake()

    def _follow(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout and process.stderr
        out = process.stdout.fileno()
        pipes, woke_at = [out, process.stderr.fileno()], 0.0
        while process.poll() is None and not self._stopped.is_set():
            self._read(pipes, out, _WAKE_EVERY if pipes else 0.05)
            if self._collected.lines and time.monotonic() >= woke_at + _WAKE_EVERY:
                woke_at = time.monotonic()
                self._wake()
        for _ in range(1 if self._stopped.is_set() else _READS_AFTER_THE_END):
            self._read(pipes, out, 0)

    def _read(self, pipes: list[int], out: int, timeout: float) -> None:
        readable = select.select([*pipes, self._stop_reader], [], [], timeout)[0]
        began = time.thread_time()
        for pipe in set(readable) - {self._stop_reader}:
            data = os.read(pipe, 65_536)
            if not data:
                pipes.remove(pipe)
            elif pipe == out:
                self._keep(data)
            else:
                self._errors = (self._errors + data)[-_LONGEST_READ:]
        self._stopped.wait(_SLEEP_FACTOR * (time.thread_time() - began))

    def _keep(self, data: bytes) -> None:
        wanted: Counter[str] = Counter()
        for raw, count in Counter(self._lines.feed(data)).items():
            line = self._environment.clean(raw).rstrip()
            if self._watch.wants(line):
                wanted[head(line, LONGEST_LINE)] += count
        with self._lock:
            self._collected = self._collected.plus(LineCounts(lines=wanted), _MOST_KEPT)
