"""Records the tools, paths and hosts that the operator allowed a card, by a reply in this clone.

The reply is in the card's log too, but a pull can bring any log. No pull writes to `.git/hermit/`.
"""

from pathlib import Path

from hermit.model.cards.card import Entry
from hermit.model.sessions.session import Session
from hermit.store.home import Home
from hermit.system.atomic_writes import replace_synced


def grant(home: Home, entry: Entry, asking: Session) -> None:
    """Record that what this session asked for is allowed for its card."""
    file = _file(home, asking)
    file.parent.mkdir(exist_ok=True)
    replace_synced(file, _terms(entry, asking))


def is_granted(home: Home, entry: Entry, asking: Session) -> bool:
    """Return whether `grant` was called for this session, and the card's text is still the same."""
    try:
        return _file(home, asking).read_bytes() == _terms(entry, asking)
    except OSError:
        return False


def folder(home: Home) -> Path:
    """Return the folder of the grants, each of which is named after the session that asked."""
    return home.private / "grants"


def _file(home: Home, asking: Session) -> Path:
    return folder(home) / Path(asking.id).name


def _terms(entry: Entry, asking: Session) -> bytes:
    terms = (
        entry.first_id,
        entry.card.text_digest,
        asking.profile,
        asking.permission_tool,
        *asking.access,
    )
    return " ".join(map(str, terms)).encode(errors="replace")
