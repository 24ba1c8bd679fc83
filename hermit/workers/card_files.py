"""Finds where the files lie that a card will start with, and those that a finished card left."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hermit.model.cards.branches import WorktreeOrders, branch_of
from hermit.model.cards.card import SCRATCH, WORKTREE, Entry
from hermit.projects.card_files import CommittedFiles, DirectoryFiles
from hermit.projects.git.repo import Repo
from hermit.store.scan.home_state import HomeState
from hermit.workers import workspaces, worktrees
from hermit.workers.briefs.card_content import card_with_result

_FETCH_TIMEOUT = 120.0


def files_at_start(state: HomeState, entry: Entry) -> DirectoryFiles:
    """Return the files that a card's worker would find in its workspace."""
    place = state.board.workspace(entry.card)
    if place == WORKTREE:
        return _committed(worktrees.orders_for(state, entry), ())
    return DirectoryFiles(None if place == SCRATCH else place)


def files_left_by(state: HomeState, finished: Entry, seen_from: Entry) -> DirectoryFiles:
    """Return the files of the workspace of `seen_from`, with what `finished` has left in it.

    A scratch card leaves its artifacts. A worktree card leaves its branch, until that has landed.
    """
    finished, place = card_with_result(state, finished), state.board.workspace(seen_from.card)
    if place == WORKTREE:
        own = [branch_of(finished).ref] if finished.is_unlanded else []
        return _committed(worktrees.orders_for(state, seen_from), own)
    artifacts = state.home.root / workspaces.artifacts_of(finished)
    return DirectoryFiles(str(artifacts) if place == SCRATCH else place)


def other_branches_in(state: HomeState, finished: Entry, entry: Entry) -> dict[str, str]:
    """Return the unlanded branches that `finished` builds on and `entry` does not, by card."""
    if not finished.is_unlanded:
        return {}
    shared = {each.id for each in worktrees.ancestors_with_branches(state, entry)}
    earlier = worktrees.ancestors_with_branches(state, finished)
    return {e.id: branch_of(e).ref for e in earlier if e.is_unlanded and e.id not in shared}


def fetch_command(state: HomeState, entry: Entry) -> tuple[str, ...]:
    """Return the command that fetches a card's base, if the card starts from a remote's."""
    if state.board.workspace(entry.card) != WORKTREE:
        return ()
    pull_request = worktrees.orders_for(state, entry).pull_request
    return pull_request.fetch if pull_request else ()


def fetch(command: Sequence[str]) -> None:
    """Run a `fetch_command`. If it fails, the base is as it was last fetched, as for a worker."""
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_FETCH_TIMEOUT
        )


def _committed(orders: WorktreeOrders, more_branches: Sequence[str]) -> CommittedFiles:
    branches = [*(each.ref for each in orders.parents if not each.landed), *more_branches]
    return CommittedFiles(Repo(Path(orders.project)), orders.prefix, orders.base, branches)
