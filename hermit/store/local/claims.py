"""The last session that each card was started under, kept outside the home.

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
    home.require_same_clone()
    link = _link_of(home, entry)
    link.parent.mkdir(exist_ok=True)
    replace_link(link, session_id)
    claim_count.add_one(home.private, home.outside)


def forgotten_claim(home: Home, entry: Entry) -> str | None:
    """A session that the card was started under, and of which its log says nothing."""
    try:
        session_id = os.readlink(_link_of(home, entry))
    except FileNotFoundError:
        return None
    known = any(session_id in (event.session, event.source) for event in entry.card.log)
    return None if known else session_id


def _link_of(home: Home, entry: Entry) -> Path:
    return home.outside / "claims" / sha256(entry.first_id.encode()).hexdigest()[:24]
