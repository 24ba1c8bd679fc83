"""Releases or cancels the pieces of a drafted plan, when the operator decides on the whole card."""

from hermit.model.cards.card import Entry
from hermit.model.cards.events import OPERATOR, Event, EventType, Status
from hermit.model.cards.graph import exists
from hermit.model.cards.transitions import operator_move
from hermit.model.rules.plan import folder_for
from hermit.store.transaction.draft import Draft


def follow_decision(draft: Draft, whole: Entry, decision: Event) -> Entry:
    """Move a card's drafted pieces as the operator's event on that card implies. Return the card.

    An approval releases them, and a cancellation cancels them.
    """
    if not any(each.drafted and each.event is EventType.DECOMPOSED for each in whole.card.log):
        return whole
    board = draft.board
    draft.state.cards.load(whole.card.parents)
    parents = [board.cards[id] for id in whole.card.parents if id in board.cards]
    pieces = [each for each in parents if _is_still_a_draft(each)]
    if decision.event is EventType.CANCELLED:
        for piece in (each for each in pieces if not board.is_being_edited(each.id)):
            draft.log(piece, operator_move(piece, Status.ARCHIVED, draft.now))
    elif decision.event is EventType.APPROVED and pieces:
        dropped = {id for id in whole.card.parents if not exists(board, id)}
        dropped |= {e.id for e in parents if e.status is Status.ARCHIVED and not e.tally.was_done}
        for piece in (each for each in pieces if not board.is_being_edited(each.id)):
            piece = _without_parents(draft, piece, dropped)
            draft.log(piece, operator_move(piece, folder_for(board, piece, draft.now), draft.now))
        return _without_parents(draft, whole, dropped)
    return whole


def _is_still_a_draft(piece: Entry) -> bool:
    """Return whether a piece has been in triage/ since it was drafted.

    One that was held there later, as after a pull, needs an approval of its own.
    """
    created, arrival = piece.tally.created, piece.tally.arrival
    is_unmoved = created and arrival and created.drafted and arrival.at == created.at
    return bool(is_unmoved) and piece.status is Status.TRIAGE


def _without_parents(draft: Draft, entry: Entry, dropped: set[str]) -> Entry:
    """Unlink a card from the pieces that the operator has deleted or cancelled."""
    if gone := [each for each in entry.card.parents if each in dropped]:
        text = f"from {', '.join(gone)}"
        event = Event(at=draft.now, event=EventType.UNLINKED, by=OPERATOR, text=text)
        kept = tuple(each for each in entry.card.parents if each not in dropped)
        return draft.log(entry, event, parents=kept)
    return entry
