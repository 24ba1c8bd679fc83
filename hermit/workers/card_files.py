"""Finds where the files lie that a card will start with, and those that a finished card left."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hermit.model.cards.branches import WorktreeOrders, branch_of
from hermit.model.cards.card import SCRATCH, WORKTREE, Entry
from hermit.projects.card_files import CommittedFiles, DirectoryFiles
from hermit.projects.git.repo import Repo
from hermit.store.scan.home_state import HomeState
from hermit.workers import workspaces, worktrees
from hermit.workers.briefs.card_content import card_with_result

_FETCH_TIMEOUT = 120.0


class WorkspaceFiles:
    """The files of one card's workspace. A worktree's orders take git calls, so they are kept."""

    def __init__(self, state: HomeState, entry: Entry) -> None:
        self._state, self._entry = state, entry
        self._place = state.board.workspace(entry.card)

    @cached_property
    def _orders(self) -> WorktreeOrders:
        return worktrees.orders_for(self._state, self._entry)

    def at_start(self) -> DirectoryFiles:
        """Return the files that the card's worker would find."""
        if self._place == WORKTREE:
            return _committed(self._orders, ())
        return DirectoryFiles(None if self._place == SCRATCH else self._place)

    def left_by(self, finished: Entry) -> DirectoryFiles:
        """Return the files with what a finished card has left among them.

        A scratch card leaves its artifacts. A worktree card leaves its branch, until that lands.
        """
        finished = card_with_result(self._state, finished)
        if self._place == WORKTREE:
            own = [branch_of(finished).ref] if finished.is_unlanded else []
            return _committed(self._orders, own)
        artifacts = self._state.home.root / workspaces.artifacts_of(finished)
        return DirectoryFiles(str(artifacts) if self._place == SCRATCH else self._place)

    def fetch_command(self) -> tuple[str, ...]:
        """Return the command that fetches the card's base, if it starts from a remote's."""
        pull_request = self._orders.pull_request if self._place == WORKTREE else None
        return pull_request.fetch if pull_request else ()


def other_branches_in(state: HomeState, finished: Entry, entry: Entry) -> dict[str, str]:
    """Return the unlanded branches that `finished` builds on and `entry` does not, by card."""
    if not finished.is_unlanded:
        return {}
    shared = {each.id for each in worktrees.ancestors_with_branches(state, entry)}
    earlier = worktrees.ancestors_with_branches(state, finished)
    return {e.id: branch_of(e).ref for e in earlier if e.is_unlanded and e.id not in shared}


def fetch(command: Sequence[str]) -> None:
    """Run a `fetch_command`. If it fails, the base is as it was last fetched, as for a worker."""
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_FETCH_TIMEOUT
        )


def _committed(orders: WorktreeOrders, more_branches: Sequence[str]) -> CommittedFiles:
    branches = [*(each.ref for each in orders.parents if not each.landed), *more_branches]
    return CommittedFiles(Repo(Path(orders.project)), orders.prefix, orders.base, branches)
