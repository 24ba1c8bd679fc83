"""Which imported cards still wait to be released, and which of them need approval."""

from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import FINISHED, IMPORT, OPERATOR, EventType, Status
from hermit.model.rules.permissions import needs_approval

# An import inherits nothing.
_NO_ORIGIN = Entry.of(IMPORT, Status.TRIAGE, "", Card(title=IMPORT))


def why_approval(board: Board, card: Card) -> str | None:
    return needs_approval(board, card, _NO_ORIGIN, IMPORT)


def is_held(entry: Entry) -> bool:
    """A card that was moved is the operator's, also back in triage/, unless that was undone."""
    if entry.status is not Status.TRIAGE or entry.source != IMPORT:
        return False
    moves, folder = 0, Status.TRIAGE
    for event in entry.card.log:
        if event.to is None or event.event is EventType.FILED:
            continue
        if event.event is EventType.UNDONE:
            moves = max(moves - 1, 0)
        elif event.to is not Status.TRIAGE or folder is not Status.TRIAGE:
            if event.by != OPERATOR or event.to in FINISHED:
                return False  # it was worked on or finished, which no undo takes back
            moves += 1
        folder = event.to
    return moves == 0


def standing_there(entry: Entry) -> str | None:
    """Its status in the source and the reason for it, as the last import found them."""
    told = (each for each in reversed(entry.card.log) if each.by == IMPORT)
    return next(
        (each.text for each in told if each.event in (EventType.CREATED, EventType.EDITED)), None
    )
