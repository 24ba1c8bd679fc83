"""What a worker may do to the board without asking. This prevents accidents; it is no sandbox."""

from hermit.model.board import Board
from hermit.model.card import SCRATCH, WORKTREE, Card, Entry
from hermit.model.events import HUMAN, OPERATOR


def may_assign(board: Board, creator: str) -> set[str]:
    profile = board.profiles.get(creator)
    if profile and profile.may_assign is not None:
        return {*profile.may_assign, HUMAN}
    agents = {name for name, each in board.profiles.items() if each.kind.is_agent}
    return agents | {HUMAN}


def needs_approval(board: Board, card: Card, origin: Entry, creator: str) -> str | None:
    """What a worker's new card brings that it did not inherit from the worker's own card."""
    brought = []
    if card.run and card.run != origin.card.run:
        brought.append("its own `run`")
    if card.verify and card.verify != origin.card.verify:
        brought.append("its own `verify`")
    own_directory = card.workspace and card.workspace not in (SCRATCH, WORKTREE)
    if own_directory and board.workspace(card) != board.workspace(origin.card):
        brought.append("its own directory")
    assignee = board.assignee(card)
    if assignee != creator and assignee not in may_assign(board, creator):
        brought.append(f"the assignee {assignee}")
    return f"{creator} created it with {' and '.join(brought)}" if brought else None


def lineage(entry: Entry) -> list[str]:
    """The cards whose workers led to this one, from the operator's own card down."""
    created = entry.tally.created
    if created is None or created.by == OPERATOR or not created.source:
        return []
    return created.source.split("/")


def lineage_under(origin: Entry) -> list[str]:
    """The lineage of a card that this card's worker creates. A rename does not change it."""
    return [*lineage(origin), origin.first_id]
