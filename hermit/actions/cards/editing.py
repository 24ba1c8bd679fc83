"""Opens a card's file in the user's editor."""

import os
import subprocess
import sys
from pathlib import Path

from hermit.actions.commands import require_operator
from hermit.model.errors import Refusal
from hermit.store.scan.home_state import HomeState


def file_of(state: HomeState, typed: str) -> tuple[str, Path]:
    """Return a card's id and file. For an unreadable card, that is the file with the problem."""
    card_id = state.find(typed)
    found = state.board.broken_cards.get(card_id) or state.board.cards[card_id]
    return card_id, state.home.root / found.path


def open_in_editor(path: Path) -> None:
    """Open a file in `$VISUAL`, `$EDITOR` or vi, and wait for the editor to exit."""
    require_operator()
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor and not sys.stdin.isatty():
        raise Refusal(
            "there is no terminal for an editor; give a field, such as --title, or set EDITOR"
        )
    # As git does it: the variable is a shell command, and the path is its argument.
    status = subprocess.call(["/bin/sh", "-c", f'{editor or "vi"} "$@"', "editor", path])
    if status:
        raise Refusal(f"the editor exited {status}; whatever it saved is still in {path}")
