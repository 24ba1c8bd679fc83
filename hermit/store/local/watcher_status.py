"""Tells whether a watcher is running, and what it reports. Its lock is the only proof of life."""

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
    """What a running watcher reports about itself."""

    pid: int | None = None  # None in the moment before a new watcher has written it
    started_at: str | None = None  # None until it is ready to work
    until_idle: bool = False
    trouble: str | None = None  # what makes its steps fail


class WatcherStatusFiles:
    """The watcher's lock and status files in `private`, which is the home's folder in `.git`."""

    def __init__(self, private: Path) -> None:
        self.lock = private / "watcher.lock"
        self._state = private / "watcher.json"
        self._stop_mark = private / "watcher.stopped"

    def running(self) -> WatcherState | None:
        """Return the state of the running watcher, or `None` if none is running."""
        if not locks.is_held(self.lock):
            return None
        try:
            return WatcherState(**json.loads(self._state.read_bytes()))
        except (OSError, ValueError, TypeError):
            return WatcherState()

    def announce(self, state: WatcherState) -> None:
        """Write the watcher's state.

        The file is padded and written in place, so that it can still say that the disk is full.
        """
        with (
            suppress(OSError),
            open(os.open(self._state, os.O_RDWR | os.O_CREAT, 0o600), "wb") as file,
        ):
            file.write(json.dumps(asdict(state)).encode().ljust(4000))
            file.truncate()

    def beat(self) -> None:
        """Touch the lock, to show that the watcher is making progress."""
        with suppress(OSError):
            os.utime(self.lock)

    def last_beat(self) -> float:
        """Return when the watcher last touched its lock."""
        return self.lock.stat().st_mtime

    def is_silent(self) -> bool:
        """Return whether a running watcher has not touched its lock for too long.

        It may be hung, or busy, or the machine may have slept.
        """
        return abs(time.time() - self.last_beat()) > _LONGEST_SILENCE

    def is_stopped(self) -> bool:
        """Return whether the operator wants the watcher to stay stopped."""
        return self._stop_mark.exists()

    def remember_stop(self) -> None:
        """Record that the operator wants the watcher to stay stopped."""
        self._stop_mark.touch()

    def forget_stop(self) -> None:
        """Let the watcher be started again."""
        self._stop_mark.unlink(missing_ok=True)
