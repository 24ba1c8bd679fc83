"""The periodic job that starts the daily cleanup."""

import subprocess
from contextlib import suppress

from hermit.periodic_job import NextRun, Transact
from hermit.store.git import git_busy
from hermit.store.local import cleanup_state
from hermit.store.scan.home_state import HomeState
from hermit.system.background_process import BackgroundProcess
from hermit.system.programs import python_command


class CleanupJob:
    """Starts `hermit.cleanup.run` in the background, at the first full rescan of each day."""

    def __init__(self) -> None:
        self._process: BackgroundProcess | None = None

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        home, is_idle = state.home, self._process is None or self._process.is_over
        if state.snapshot.cold and is_idle and not git_busy.obstacle(home, state.snapshot.head):
            with suppress(OSError):  # it is tried again at the next rescan, or tomorrow
                if cleanup_state.take_daily_turn(home):
                    self._process = BackgroundProcess(
                        [*python_command("hermit.cleanup.run"), str(home.root)],
                        stdout=subprocess.DEVNULL,
                        stderr=None,  # it may outlive the watcher, so it cannot write to a pipe
                        start_new_session=True,
                    )
        return NextRun()

    def close(self) -> None:
        """Do nothing: a cleanup finishes by itself, also after the watcher has gone."""
