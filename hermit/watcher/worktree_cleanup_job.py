"""The periodic job that removes the worktrees of finished cards."""

from threading import Thread

from hermit.cleanup.worktrees import (
    FinishedWorktree,
    finished_worktrees,
    reconnect_worktrees,
    remove_if_saved,
)
from hermit.periodic_job import NextRun, Transact
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState


class WorktreeCleanupJob:
    """Removes finished worktrees at each full rescan.

    It uses a thread, since a worktree with its dependencies can take a minute to remove.
    """

    def __init__(self) -> None:
        self._tried: set[FinishedWorktree] = set()  # one that stays is left to the cleanup
        self._has_reconnected = False

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        if not state.snapshot.cold:
            return NextRun()
        if not self._has_reconnected:
            self._has_reconnected = True
            reconnect_worktrees(state)
        finished = set(finished_worktrees(state))
        if new := finished - self._tried:
            Thread(target=_remove_all, args=(state.home, new)).start()
        self._tried = finished
        return NextRun()

    def close(self) -> None:
        """Do nothing: a removal that is under way finishes on its thread."""


def _remove_all(home: Home, worktrees: set[FinishedWorktree]) -> None:
    for each in worktrees:
        remove_if_saved(home, each)
