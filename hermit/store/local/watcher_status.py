"""Whether a watcher is running, and what it has to say. Its lock is the only proof of life."""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from hermit.model.fields.records import record
from hermit.system import locks

# An idle watcher beats every half minute.
_LONGEST_SILENCE = 90.0


@record
class WatcherState:
    pid: int | None = None  # None in the moment before a new watcher has written it
    started_at: str | None = None  # None until it is ready to work
    until_idle: bool = False
    trouble: str | None = None  # what makes its steps fail


class Presence:
    """`private` is the home's folder in `.git`."""

    def __init__(self, private: Path) -> None:
        self.lock = private / "watcher.lock"
        self._state = private / "watcher.json"
        self._stop_mark = private / "watcher.stopped"

    def running(self) -> WatcherState | None:
        if not locks.is_held(self.lock):
            return None
        try:
            return WatcherState(**json.loads(self._state.read_bytes()))
        except (OSError, ValueError, TypeError):
            return WatcherState()

    def announce(self, state: WatcherState) -> None:
        """Written in place and padded, so that it can still say that the disk is full."""
        with (
            suppress(OSError),
            open(os.open(self._state, os.O_RDWR | os.O_CREAT, 0o600), "wb") as file,
        ):
            file.write(json.dumps(asdict(state)).encode().ljust(4000))
            file.truncate()

    def beat(self) -> None:
        with suppress(OSError):
            os.utime(self.lock)

    def last_beat(self) -> float:
        return self.lock.stat().st_mtime

    def is_silent(self) -> bool:
        """Of a running watcher. It may be hung, or busy, or the machine may have slept."""
        return abs(time.time() - self.last_beat()) > _LONGEST_SILENCE

    def is_stopped(self) -> bool:
        """Whether the operator wants it to stay stopped."""
        return self._stop_mark.exists()

    def remember_stop(self) -> None:
        self._stop_mark.touch()

    def forget_stop(self) -> None:
        self._stop_mark.unlink(missing_ok=True)
