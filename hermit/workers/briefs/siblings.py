"""Builds the part of a brief that describes the other pieces of a card's plan."""

from collections.abc import Mapping

from hermit.model.board import Board
from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType
from hermit.model.cards.plans import PIECE_CONTEXT
from hermit.model.rules.permissions import lineage
from hermit.model.text import one_line, quoted
from hermit.system.display import shown

_INTRO = (
    "Other workers do these pieces of {whole}. Leave their work, and the files that it needs, to "
    "them. The `show` tool reads any of them in full."
)
_LONGEST_TITLE, _LONGEST_GIST = 120, 600


def siblings_text(board: Board, entry: Entry, max_length: int) -> str:
    """Describe the other pieces of this card's plan, in about `max_length` characters."""
    whole, pieces = _plan_of(board, entry)
    siblings = [each for each in pieces.values() if each.id != entry.id]
    if not siblings:
        return ""
    parts, earlier = [_INTRO.format(whole=whole)], _ancestors(pieces, entry)
    for sibling in siblings:
        if sibling.id in earlier:
            order = "comes before yours"
        elif entry.id in _ancestors(pieces, sibling):
            order = "comes after yours"
        else:
            order = "runs side by side with yours"
        heading = f"## {sibling.id} {order}"
        title = one_line(shown(sibling.card.title), _LONGEST_TITLE)
        share = min(max_length // len(siblings) - len(heading) - len(title) - 20, _LONGEST_GIST)
        own_text = (sibling.card.body or "").partition(PIECE_CONTEXT)[0]
        gist = one_line(shown(own_text), share) if share > 20 else ""
        parts.append(heading + "\n" + quoted(f"{title}\n{gist}"))
    return "\n\n".join(parts)


def _plan_of(board: Board, entry: Entry) -> tuple[str, dict[str, Entry]]:
    """Return the id of the card that this one is a piece of, and all of that plan's pieces.

    A plan is applied in one transaction, so its pieces were created at the time of its event.
    That tells them from the cards that the whole card's own worker has created.
    """
    created, ancestry = entry.tally.created, lineage(entry)
    if created is None or not ancestry:
        return "", {}
    for whole in (each for each in board.cards.values() if each.first_id == ancestry[-1]):
        if any(
            each.event is EventType.DECOMPOSED and each.at == created.at for each in whole.card.log
        ):
            return whole.id, {
                piece.id: piece
                for piece in filter(None, map(board.cards.get, whole.card.parents))
                if piece.tally.created and piece.tally.created.at == created.at
            }
    return "", {}


def _ancestors(pieces: Mapping[str, Entry], piece: Entry) -> set[str]:
    """Return the ids of the pieces that this one waits for, directly or through others."""
    found: set[str] = set()
    waiting = [piece]
    while waiting:
        new = (pieces.keys() & waiting.pop().card.parents) - found
        found |= new
        waiting += (pieces[id] for id in new)
    return found
