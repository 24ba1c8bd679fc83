"""Following a command's lines beside the watcher, in bounded memory and processor time."""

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
from hermit.supervisor.child_process import MARK, end_marked, leashed
from hermit.watches.changes import LONGEST_LINE, LineCounts

_LONGEST_READ = 8_000  # of a line
_MOST_KEPT = 1000
_WAKE_EVERY = 1.0
_REST = 9  # times as long as it worked, so that a flood takes a tenth of a core and then waits
_READS_AFTER_THE_END = 32  # a child may hold the pipe, and go on
_KEY_EDGE = re.compile(rb"-----(BEGIN|END) [A-Z ]*PRIVATE KEY-----")
_LONGEST_KEY = 200  # lines


class LineBuffer:
    """Whole lines from pieces of output. A long one is cut, and a private key loses its inside."""

    def __init__(self) -> None:
        self._partial = b""
        self._of_key = 0

    def feed(self, data: bytes) -> list[bytes]:
        *whole, partial = (self._partial + data).replace(b"\r", b"\n").split(b"\n")
        self._partial = partial[:_LONGEST_READ]
        return [line[:_LONGEST_READ] for line in whole if not self._is_inside_key(line)]

    def _is_inside_key(self, line: bytes) -> bool:
        was_inside = self._of_key > 0
        if edges := _KEY_EDGE.findall(line):
            self._of_key = _LONGEST_KEY if edges[-1] == b"BEGIN" else 0
        elif was_inside:
            self._of_key -= 1
        return was_inside


class Stream:
    """`ending` is set, and `wake` is called, once it is over."""

    def __init__(self, watch: Watch, setting: ProbeEnvironment, wake: Callable[[], None]) -> None:
        self.ending: str | None = None
        self._watch, self._setting, self._wake = watch, setting, wake
        self._heard, self._lock = LineCounts(), Lock()
        self._lines, self._errors = LineBuffer(), b""
        self._stopped = Event()
        self._bell, self._ringer = os.pipe()
        self._thread = Thread(target=self._run)
        self._thread.start()

    def take(self) -> LineCounts:
        with self._lock:
            heard, self._heard = self._heard, LineCounts()
        return heard

    def stop(self) -> None:
        self._stopped.set()
        os.close(self._ringer)
        self._thread.join()
        os.close(self._bell)

    def _run(self) -> None:
        setting = self._setting
        try:
            with leashed(self._watch.subject, setting.directory, setting.env) as process:
                self._follow(process)
            if not self._stopped.is_set():
                end_marked(setting.env[MARK])
                self._keep(b"\n")
            said = setting.last_words(self._errors)
            self.ending = f"exited {process.returncode}" + (f": {said}" if said else "")
        except (OSError, ValueError) as error:
            self.ending = f"could not be started: {error}"
        self._wake()

    def _follow(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout and process.stderr
        out = process.stdout.fileno()
        pipes, woke_at = [out, process.stderr.fileno()], 0.0
        while process.poll() is None and not self._stopped.is_set():
            self._read(pipes, out, _WAKE_EVERY if pipes else 0.05)
            if self._heard.lines and time.monotonic() >= woke_at + _WAKE_EVERY:
                woke_at = time.monotonic()
                self._wake()
        for _ in range(1 if self._stopped.is_set() else _READS_AFTER_THE_END):
            self._read(pipes, out, 0)

    def _read(self, pipes: list[int], out: int, patience: float) -> None:
        readable = select.select([*pipes, self._bell], [], [], patience)[0]
        began = time.thread_time()
        for pipe in set(readable) - {self._bell}:
            data = os.read(pipe, 65_536)
            if not data:
                pipes.remove(pipe)
            elif pipe == out:
                self._keep(data)
            else:
                self._errors = (self._errors + data)[-_LONGEST_READ:]
        self._stopped.wait(_REST * (time.thread_time() - began))

    def _keep(self, data: bytes) -> None:
        wanted: Counter[str] = Counter()
        for raw, count in Counter(self._lines.feed(data)).items():
            line = self._setting.clean(raw).rstrip()
            if self._watch.wants(line):
                wanted[head(line, LONGEST_LINE)] += count
        with self._lock:
            self._heard = self._heard.plus(LineCounts(lines=wanted), _MOST_KEPT)
