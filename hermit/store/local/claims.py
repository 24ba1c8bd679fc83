"""Keeps, outside the home, the last session that each card was started under.

A card's log is the record. This only shows when a reset or a restored backup has put an older
log in its place.
"""

import os
from hashlib import sha256
from pathlib import Path

from hermit.model.cards.card import Entry
from hermit.store.home import Home
from hermit.store.local import claim_count
from hermit.system.atomic_writes import replace_link


def remember_claim(home: Home, entry: Entry, session_id: str) -> None:
    """Record in the state directory that a card was started under this session."""
    home.require_same_clone()
    link = _link_of(home, entry)
    link.parent.mkdir(exist_ok=True)
    replace_link(link, session_id)
    claim_count.add_one(home.private, home.outside)


def forgotten_claim(home: Home, entry: Entry) -> str | None:
    """Return the session that a card was last started under, if its log does not mention it."""
    try:
        session_id = os.readlink(_link_of(home, entry))
    except FileNotFoundError:
        return None
    known = any(session_id in (event.session, event.source) for event in entry.card.log)
    return None if known else session_id


def _link_of(home: Home, entry: Entry) -> Path:
    return home.outside / "claims" / sha256(entry.first_id.encode()).hexdigest()[:24]
