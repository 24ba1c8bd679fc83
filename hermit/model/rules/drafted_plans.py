"""Finds the drafted plans that the operator has decided on, and whose pieces have yet to follow."""

from hermit.model.board import Board
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, Status
from hermit.model.rules.permissions import lineage


def drafted_pieces(board: Board) -> dict[str, list[Entry]]:
    """Return the pieces that wait in triage/, by the first id of the card that was planned."""
    waiting: dict[str, list[Entry]] = {}
    for entry in board.cards.values():
        if entry.status is Status.TRIAGE and _is_still_a_draft(entry):
            waiting.setdefault("".join(lineage(entry)[-1:]), []).append(entry)
    return waiting


def decided_drafts(board: Board) -> dict[str, list[Entry]]:
    """Return the pieces that wait in triage/, by the id of their approved or finished card."""
    waiting = drafted_pieces(board)
    wholes = (each for each in board.cards.values() if each.first_id in waiting) if waiting else ()
    decided = (e for e in wholes if e.status in FINISHED or not e.tally.awaits_approval)
    return {each.id: waiting[each.first_id] for each in decided}


def drafts_to_follow(board: Board) -> dict[str, list[Entry]]:
    """Return those of `decided_drafts` whose card and pieces nobody is editing."""

    def is_settled(whole: Entry, pieces: list[Entry]) -> bool:
        ids = (whole.id, *whole.card.parents, *(each.id for each in pieces))
        return not any(map(board.is_being_edited, ids))

    decided = decided_drafts(board).items()
    return {id: pieces for id, pieces in decided if is_settled(board.cards[id], pieces)}


def _is_still_a_draft(piece: Entry) -> bool:
    """Return whether a piece has been in triage/ since it was drafted.

    One that was held there later, as after a pull, needs an approval of its own.
    """
    created, arrival = piece.tally.created, piece.tally.arrival
    return bool(created and arrival and created.drafted and arrival.drafted)
