"""Decides which imported cards still wait for `hermit board.release`, and which need approval."""

from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import FINISHED, IMPORT, OPERATOR, EventType, Status
from hermit.model.rules.permissions import needs_approval

# A placeholder for the card that created an imported card, which grants no permissions.
_NO_ORIGIN = Entry.of(IMPORT, Status.TRIAGE, "", Card(title=IMPORT))


def why_approval(board: Board, card: Card) -> str | None:
    """Return why an imported card needs the operator's approval, or None if it does not."""
    return needs_approval(board, card, _NO_ORIGIN, IMPORT)


def is_held(entry: Entry) -> bool:
    """Return whether an imported card still waits in triage/, where the import put it.

    A card that the operator has moved no longer waits, even if it is back in triage/, unless every
    such move was undone.
    """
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


def source_status_text(entry: Entry) -> str | None:
    """Return the log text that gives a card's status in the other tool, as last imported."""
    by_import = (each for each in reversed(entry.card.log) if each.by == IMPORT)
    return next(
        (each.text for each in by_import if each.event in (EventType.CREATED, EventType.EDITED)),
        None,
    )
