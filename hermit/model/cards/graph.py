"""Queries on the dependency graph that the cards' `parents` form."""

from collections import deque
from collections.abc import Iterator

from hermit.model.board import Board
from hermit.model.cards.events import FINISHED


def exists(board: Board, card_id: str) -> bool:
    """Return whether the board has this card, even if its file is invalid or not committed yet."""
    return card_id in board.cards or card_id in board.broken_cards or card_id in board.card_edits


def _unmet_parents(board: Board, card_id: str) -> Iterator[str]:
    """Yield the ids of the parents that an open card is still waiting for."""
    entry = board.cards.get(card_id)
    if entry is None or entry.status in FINISHED:
        return
    for parent_id in entry.card.parents:
        parent = board.cards.get(parent_id)
        if parent is None or not parent.satisfies_children:
            yield parent_id


def path_up(board: Board, start: str, goal: str) -> list[str] | None:
    """Return the shortest chain of cards by which `start` waits for `goal`, or None.

    The chain includes both ends.
    """
    child_of: dict[str, str] = {}
    queue = deque([start])
    while queue:
        current = queue.popleft()
        for parent in _unmet_parents(board, current):
            if parent == goal:
                chain = [goal, current]
                while chain[-1] != start:
                    chain.append(child_of[chain[-1]])
                return chain[::-1]
            if parent not in child_of and parent != start:
                child_of[parent] = current
                queue.append(parent)
    return None


def link_obstacle(board: Board, child: str, parent: str) -> str | None:
    """Return the reason why `child` cannot be made to wait for `parent`, or None if it can."""
    if not exists(board, parent):
        return "there is no such card"
    if child == parent:
        return "a card cannot wait for itself"
    if chain := path_up(board, parent, child):
        return "that would make a cycle: " + " → ".join([child, *chain])
    return None


class Roots:
    """Finds the ancestor that a waiting card is ultimately waiting for.

    Results are cached, so each link is followed only once.
    """

    def __init__(self, board: Board) -> None:
        self._board = board
        self._known: dict[str, str] = {}

    def of(self, card_id: str) -> str:
        """Follow first unfinished parents from a card, and return the id at the chain's end."""
        chain: dict[str, None] = {}
        current = card_id
        while current not in self._known and current not in chain:
            chain[current] = None
            current = next(_unmet_parents(self._board, current), current)
        root = self._known.get(current, current)
        self._known.update(dict.fromkeys(chain, root))
        return root


def cycles(board: Board) -> dict[str, list[str]]:
    """Return the dependency cycles: for each card that is in one, the ids along that cycle."""
    found: dict[str, list[str]] = {}
    finished: set[str] = set()
    for start, entry in board.cards.items():
        if not entry.card.parents or start in finished:
            continue
        stack = {start: _unmet_parents(board, start)}
        while stack:
            current = next(reversed(stack))
            parent = next(stack[current], None)
            if parent is None:
                finished.add(current)
                del stack[current]
            elif parent in stack:
                chain = list(stack)
                cycle = [*chain[chain.index(parent) :], parent]
                found.update(dict.fromkeys(cycle, cycle))
            elif parent not in finished:
                stack[parent] = _unmet_parents(board, parent)
    return found
