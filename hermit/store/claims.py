"""The last session that each card was started under, kept where no reset can reach.

A card's log is the record. This only shows when git has put an older log in its place.
"""

import os
from hashlib import sha256
from pathlib import Path

from hermit.model.card import Entry
from hermit.store.home import Home


def remember_claim(home: Home, entry: Entry, session_id: str) -> None:
    link = _link_of(home, entry)
    link.parent.mkdir(exist_ok=True)
    staged = link.with_name("staged")
    staged.unlink(missing_ok=True)
    staged.symlink_to(session_id)
    staged.replace(link)


def forgotten_claim(home: Home, entry: Entry) -> str | None:
    """A session that the card was started under, and of which its log says nothing."""
    try:
        session_id = os.readlink(_link_of(home, entry))
    except FileNotFoundError:
        return None
    known = any(session_id in (event.session, event.source) for event in entry.card.log)
    return None if known else session_id


def _link_of(home: Home, entry: Entry) -> Path:
    return home.private / "claims" / sha256(entry.first_id.encode()).hexdigest()[:24]
