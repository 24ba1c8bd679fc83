"""Finds the problems that no single file shows: a missing parent, project or command."""

from hermit.model.board import Board
from hermit.model.cards.card import Card
from hermit.model.cards.events import QUEUED, Status
from hermit.model.cards.graph import cycles, exists
from hermit.model.errors import Problem, did_you_mean
from hermit.model.rules.waiting import lacks_command, unknown_project
from hermit.model.text import one_line

# Finding the nearest id compares with every card, so only the first few get one.
_SUGGESTIONS = 5


def card_problems(board: Board) -> dict[str, Problem]:
    """Return the first problem of each card that has one, in its file or in its links."""
    problems = dict(board.broken_cards)
    in_cycle = cycles(board)
    suggestions = _SUGGESTIONS
    for entry in board.cards.values():
        if entry.status is Status.ARCHIVED or entry.id in problems:
            continue
        if message := change_of_project(board, entry.card):
            key = "project" if entry.card.project else "workspace"
        elif entry.status is Status.DONE:
            continue
        elif missing := [parent for parent in entry.card.parents if not exists(board, parent)]:
            hint = did_you_mean(missing[0], set(board.cards) - {entry.id}) if suggestions else ""
            suggestions = max(0, suggestions - 1)
            key = "parents"
            message = f"the parent {missing[0]} does not exist{hint}; correct it or remove it"
        elif entry.id in in_cycle:
            key = "parents"
            chain = one_line(" → ".join(in_cycle[entry.id][:20]), 200)
            message = f"these cards wait for each other: {chain}; remove one of the links"
        elif name := unknown_project(board, entry.card):
            key, message = "project", board.projects.unknown(name)
        elif entry.status in QUEUED and lacks_command(board, entry):
            key = "assignee"
            message = "a shell card needs a command; add `run:`, or assign it to an agent"
        else:
            continue
        line = entry.card.lines.get(key, 1)
        problems[entry.id] = Problem(path=entry.path, line=line, message=message)
    return problems


def change_of_project(board: Board, card: Card) -> str | None:
    """Return the cause and the fix, if a card's keys would take it away from its work."""
    left = board.project_left_behind(card)
    if left is None:
        return None
    cause = f"the card has work in the project {left.name}, so it cannot move to another"
    return f"{cause}; keep its `project` and `workspace` in {left.name}, and add a new card"
