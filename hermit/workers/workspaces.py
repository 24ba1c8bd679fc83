"""Finds, creates and removes workspaces. Hermit removes only folders that it made itself."""

import shutil
from contextlib import suppress
from pathlib import Path

from hermit.model.board import Board
from hermit.model.cards.card import SCRATCH, WORKTREE, Entry
from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.store.layout import ARTIFACTS
from hermit.store.scan.home_state import HomeState
from hermit.system.folders import remove_folder
from hermit.workers.worktrees import worktree_of

SCRATCH_FOLDERS = "workspaces"


def scratch_root(home: Home) -> Path:
    return home.outside / SCRATCH_FOLDERS


def scratch_of(home: Home, entry: Entry) -> Path:
    return scratch_root(home) / entry.first_id


def artifacts_of(entry: Entry) -> str:
    """Return the folder of a card's artifacts, relative to the home."""
    return f"{ARTIFACTS}/{entry.first_id}"


def directory_of(home: Home, board: Board, entry: Entry) -> Path:
    place = board.workspace(entry.card)
    if place == WORKTREE:
        return worktree_of(home, entry)
    return scratch_of(home, entry) if place == SCRATCH else Path(place)


def prepare(home: Home, board: Board, entry: Entry) -> Path:
    """Return a card's workspace, and create it if it is a scratch folder.

    A scratch folder is kept from one attempt to the next, so that no work is done twice. Raises
    `Refusal` if a directory that the card names does not exist.
    """
    directory = directory_of(home, board, entry)
    if board.workspace(entry.card) == SCRATCH:
        directory.mkdir(parents=True, exist_ok=True)
    elif not directory.is_dir():
        raise Refusal(f"the workspace {directory} is not a directory; make it, or correct the card")
    return directory


def restore_scratch(state: HomeState, entry: Entry) -> None:
    """Make a finished card's scratch folder again from its artifacts, if it has been removed."""
    folder, kept = scratch_of(state.home, entry), artifacts_of(entry)
    if folder.exists():
        return
    folder.mkdir(parents=True)
    sessions = filter(None, map(state.ended_session, entry.card.work_sessions[-1:]))
    for path in (each for session in sessions for each in session.artifacts):
        source = state.home.root / path
        # A session's file can come by a pull, so it could name any path.
        if path.startswith(f"{kept}/") and source.resolve() == source and source.is_file():
            target = folder / path.removeprefix(f"{kept}/")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)


def remove_scratch(home: Home, directory: Path) -> None:
    """Remove a directory if it is one of Hermit's scratch folders, and leave any other."""
    if directory.parent == scratch_root(home) and not directory.is_symlink():
        with suppress(OSError):  # the cleanup tries again, and says why it cannot
            remove_folder(directory)
