"""Which revision of a card's work the operator was last shown. It is kept in this clone only."""

import shutil
from pathlib import Path

from hermit.model.cards.branches import slug_of
from hermit.model.cards.card import Entry
from hermit.store.home import Home
from hermit.system.atomic_writes import replace_synced

ON_REQUEST = "diff"  # the place for a diff that was asked for; a notice's place is its id


def note_shown(home: Home, entry: Entry, revision: str | None, place: str = ON_REQUEST) -> None:
    """Remember what a diff showed, unless it is of work that is still going on.

    A notice may be sent several times, and its buttons are for the first diff that it had.
    """
    if place != ON_REQUEST and last_shown(home, entry, place):
        return
    if revision and entry.is_unlanded and entry.session not in entry.card.work_sessions:
        folder = _folder(home, entry)
        folder.mkdir(parents=True, exist_ok=True)
        replace_synced(folder / place, f"{_result_id(entry)} {revision}".encode())


def last_shown(home: Home, entry: Entry, place: str = ON_REQUEST) -> str | None:
    """Return the revision that was last shown there, since the card's worker last ran."""
    try:
        result, _, revision = (_folder(home, entry) / place).read_text().rpartition(" ")
    except FileNotFoundError:
        return None
    return revision if result == _result_id(entry) else None


def forget_shown(home: Home, entry: Entry) -> None:
    shutil.rmtree(_folder(home, entry), ignore_errors=True)


def _folder(home: Home, entry: Entry) -> Path:
    return home.private / "shown" / slug_of(entry)


def _result_id(entry: Entry) -> str:
    return "".join(entry.card.work_sessions[-1:])
