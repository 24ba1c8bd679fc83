"""Decides which cards are compared with their last success, and which of them do the same work."""

from hermit.model.board import Board
from hermit.model.cards.card import Entry
from hermit.model.cards.events import Stage
from hermit.model.flows.parameters import ITEM
from hermit.model.ids import slug_of_title
from hermit.model.sessions.fingerprint import digest


def is_checked(entry: Entry) -> bool:
    """Return whether a card's next session depends on whether it is up to date."""
    card = entry.card
    has_files = bool(card.sources or card.targets)
    return has_files and entry.tally.stage is Stage.WORK and not card.delivers and card.each is None


def work_of(board: Board, entry: Entry) -> str:
    """Return a name that all the cards which do the same work in the same place share.

    The same work is the same step of a flow, the same routine or watch, or else the same title.
    """
    card = entry.card
    if entry.flow:
        name = f"flow {entry.flow} {entry.step}"
    else:
        name = entry.source if entry.source.startswith(("routine:", "watch:")) else card.title
    base = board.workspace_settings(card).base
    place = (board.workspace(card), board.project_name(card) or "", base or "")
    identity = digest((name.strip(), card.params.get(ITEM), place))
    return f"{slug_of_title(name if entry.flow else 'work')[:40]}-{identity}"
