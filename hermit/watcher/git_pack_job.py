"""The periodic job that has git pack the home's repository, once there are new commits."""

import time
from contextlib import suppress

from hermit.periodic_job import NextRun, Transact
from hermit.store.git import packing
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction import journal
from hermit.system.background_process import BackgroundProcess

_EVERY = 30.0


class GitPackJob:
    """Starts `git gc --auto` in the background, at most every 30 seconds or at a full rescan."""

    def __init__(self) -> None:
        self._git: BackgroundProcess | None = None
        self._packed: str | None = None  # the commit at which `git gc` was last started
        self._next_at = 0.0

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        if state.snapshot.cold or time.monotonic() >= self._next_at:
            self._next_at = time.monotonic() + _EVERY
            is_idle = self._git is None or self._git.is_over
            with suppress(OSError):
                commit = journal.last_seen(state.home)
                if is_idle and commit != self._packed and packing.is_own_repository(state.home):
                    self._git, self._packed = packing.start_packing(state.home), commit
        return NextRun()

    def close(self) -> None:
        """Do nothing: git finishes by itself, also after the watcher has gone."""
