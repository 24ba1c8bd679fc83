"""Which imported cards still wait to be released, and which of them need approval."""

from hermit.model.board import Board
from hermit.model.card import Card, Entry
from hermit.model.events import IMPORT, Status
from hermit.model.permissions import needs_approval

# An import inherits nothing.
_NO_ORIGIN = Entry.of(IMPORT, Status.TRIAGE, "", Card(title=IMPORT))


def why_approval(board: Board, card: Card) -> str | None:
    return needs_approval(board, card, _NO_ORIGIN, IMPORT)


def is_held(entry: Entry) -> bool:
    """A card that was ever moved is the operator's, also when it is back in triage/."""
    never_moved = all(event.to in (None, Status.TRIAGE) for event in entry.card.log)
    return entry.status is Status.TRIAGE and entry.source == IMPORT and never_moved
