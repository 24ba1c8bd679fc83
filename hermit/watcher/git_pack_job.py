"""Has git pack the home's repository in the background, once there are new commits."""

import subprocess
import time
from contextlib import suppress

from hermit.store.git import packing
from hermit.store.home import Home
from hermit.store.transaction import journal

_EVERY = 30.0


class GitPackJob:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._git: subprocess.Popen[bytes] | None = None
        self._packed: str | None = None  # a commit
        self._next_at = 0.0

    def tick(self, *, at_once: bool) -> None:
        if not at_once and time.monotonic() < self._next_at:
            return
        self._next_at = time.monotonic() + _EVERY
        is_idle = self._git is None or self._git.poll() is not None
        with suppress(OSError):
            commit = journal.last_seen(self._home)
            if is_idle and commit != self._packed and packing.is_own_repository(self._home):
                self._git, self._packed = packing.start_packing(self._home), commit
