"""Releases or cancels the pieces of a drafted plan, once the operator has decided on its card."""

from hermit.actions.intake.intake import take_cards
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, OPERATOR, Event, EventType, Status
from hermit.model.cards.graph import exists
from hermit.model.cards.transitions import operator_move
from hermit.model.rules.drafted_plans import decided_drafts, drafts_to_follow
from hermit.model.rules.plan import folder_for
from hermit.store.transaction.draft import Draft


def follow_decisions(draft: Draft, *, take_saves: bool = False) -> None:
    """Queue the drafted pieces of each approved card, and cancel those of a finished one.

    With `take_saves`, edits of the pieces are committed now. Otherwise the plan waits for them.
    """
    board = draft.board
    if not (decided := decided_drafts(board)):
        return
    for whole_id in draft.changed_cards & decided.keys() if take_saves else ():
        take_cards(draft, board.cards[whole_id].card.parents)
    for whole_id, pieces in drafts_to_follow(board).items():
        whole = board.cards[whole_id]
        for piece in pieces:
            to = Status.ARCHIVED
            if whole.status not in FINISHED:
                piece = _without_dropped_parents(draft, piece)
                to = folder_for(board, piece, draft.now)
            draft.log(piece, operator_move(piece, to, draft.now, f"with {whole_id}"))
        if whole.status not in FINISHED:
            _without_dropped_parents(draft, whole)


def _without_dropped_parents(draft: Draft, entry: Entry) -> Entry:
    """Unlink a card from the pieces that the operator has deleted or cancelled."""

    def is_dropped(id: str) -> bool:
        parent = draft.board.cards.get(id)
        if parent is None:
            return not exists(draft.board, id)
        is_piece = parent.tally.created is not None and parent.tally.created.drafted
        return is_piece and parent.is_cancelled

    draft.state.cards.load(entry.card.parents)
    if gone := list(filter(is_dropped, entry.card.parents)):
        text = f"from {', '.join(gone)}"
        event = Event(at=draft.now, event=EventType.UNLINKED, by=OPERATOR, text=text)
        kept = tuple(each for each in entry.card.parents if each not in gone)
        return draft.log(entry, event, parents=kept)
    return entry
