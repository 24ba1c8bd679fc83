"""Removes spent worktrees on a thread, since one with its dependencies can take a minute."""

from threading import Thread

from hermit.actions.worktree_cleanup import (
    FinishedWorktree,
    reconnect_worktrees,
    remove_if_saved,
    spent_worktrees,
)
from hermit.store.scan.home_state import HomeState


class WorktreeCleanupJob:
    def __init__(self) -> None:
        self._judged: set[FinishedWorktree] = set()  # one that stays is left to `board.gc`
        self._has_swept = False

    def sweep(self, state: HomeState) -> None:
        if not self._has_swept:
            self._has_swept = True
            reconnect_worktrees(state)
        spent = set(spent_worktrees(state))
        if new := spent - self._judged:
            Thread(target=_remove_all, args=(new,)).start()
        self._judged = spent


def _remove_all(worktrees: set[FinishedWorktree]) -> None:
    for each in worktrees:
        remove_if_saved(each)
