"""The rule for scratch folders: one goes once its card is finished and all its files are saved."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hermit.cleanup.candidates import (
    UNOWNED,
    Candidate,
    Verdict,
    folders_in,
    remove_unless_used,
    require_unmoved,
)
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED
from hermit.model.fields.time_format import DAY
from hermit.model.text import short_path
from hermit.store.home import Home
from hermit.store.local.chats import chats_of
from hermit.store.scan.files import fault_of, read_content
from hermit.store.scan.home_state import HomeState
from hermit.workers.workspaces import artifacts_of, scratch_root


def candidates(state: HomeState, *, by_hand: bool) -> Iterator[Candidate]:
    """Yield the scratch folders of finished or unknown cards, unless a card or a chat uses them.

    The watcher passes over one that is new, since `card.open` may just have made it again.
    """
    board, home = state.board, state.home
    folders = folders_in(scratch_root(home))
    state.cards.load(folder.name for folder in folders)
    owners = {entry.first_id: entry for entry in board.cards.values()}
    named = {board.workspace(entry.card) for entry in board.cards.values()}
    named |= {session.workspace for session in board.live.values() if session.workspace}
    named |= {str(chat.workspace) for chat in chats_of(home)}
    in_use = [Path(place).resolve() for place in named if place.startswith("/")]
    for folder in folders:
        entry = owners.get(folder.name)
        if any(place.is_relative_to(folder.resolve()) for place in in_use):
            continue
        if entry is None:
            yield Candidate("workspace", str(folder), Verdict.KEEP, UNOWNED)
        elif entry.status not in FINISHED or entry.id in board.card_edits or not folder.exists():
            continue
        elif unsaved := _first_unsaved(state, entry, folder):
            reason = f"{short_path(unsaved)} was never saved"
            yield Candidate("workspace", str(folder), Verdict.KEEP, reason)
        elif by_hand or state.now.timestamp() - folder.stat().st_mtime > DAY:
            reason, remove = "all of it is in the history", partial(_remove, home, entry, folder)
            yield Candidate("workspace", str(folder), Verdict.REMOVE, reason, remove)


def _remove(home: Home, entry: Entry, folder: Path) -> None:
    require_unmoved(home, entry.path)
    remove_unless_used(home, folder, lambda workspace: workspace.is_relative_to(folder.resolve()))


def _first_unsaved(state: HomeState, entry: Entry, workspace: Path) -> str | None:
    """Return a file that is not among the card's committed artifacts, byte for byte, if any.

    A folder that cannot be read counts too. Unlike `walk_files`, this goes as deep as a path can,
    so that a workspace is not kept for folders that are merely empty.
    """
    git, head = state.home.git, state.snapshot.head.commit
    committed = git.tree(head, [artifacts_of(entry)]) if head else {}
    waiting = [workspace]
    while waiting:
        path = waiting.pop()
        name = str(path.relative_to(workspace))
        version = committed.get(f"{artifacts_of(entry)}/{name}")
        try:
            if path.is_dir() and not path.is_symlink():
                waiting += path.iterdir()
            elif not version or fault_of(path.lstat()):
                return name
            elif read_content(path).version(git.hash_name) != version:
                return f"a change to {name}"
        except OSError:
            return name
    return None
