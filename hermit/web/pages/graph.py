"""Lays out the drawing of a card's parents and children, with a column for each generation."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from hermit.model.cards.card import Entry
from hermit.model.cards.events import Status
from hermit.model.fields.records import record
from hermit.store.scan.home_state import HomeState

WIDTH, HEIGHT = 164, 46
_ACROSS, _DOWN = WIDTH + 36, HEIGHT + 12
_GENERATIONS, MOST_A_COLUMN = 2, 8


@record
class DrawnCard:
    """One card in the drawing of parents and children, with its position in pixels."""

    id: str
    entry: Entry | None  # None for a parent that does not exist, or cannot be read
    x: int
    y: int


@record
class DrawnGraph:
    """The drawing of a card's parents and children: its boxes, SVG paths and size."""

    nodes: list[DrawnCard]
    curves: list[str]
    width: int
    height: int
    children: tuple[str, ...] = ()
    left_out: int  # how many related cards did not fit


def graph_of(state: HomeState, entry: Entry) -> DrawnGraph:
    """Return the drawing of a card's relatives, for which it loads those that are archived."""
    board = state.board
    if entry.status is Status.ARCHIVED:
        state.cards.load(state.cards.ids)  # its children are likely archived too
    children: dict[str, list[str]] = defaultdict(list)
    for each in board.cards.values():
        for parent in each.card.parents:
            children[parent].append(each.id)

    def parents(id: str) -> Sequence[str]:
        found = board.cards[id].card.parents if id in board.cards else ()
        state.cards.load(found)
        return found

    seen = {entry.id}
    before = _generations(entry.id, parents, seen)
    after = _generations(entry.id, lambda id: sorted(children[id]), seen)
    drawn = lay_out([*before[::-1], [entry.id], *after], parents, board.cards, total=len(seen))
    return replace(drawn, children=tuple(sorted(children[entry.id])))


def lay_out(
    columns: list[list[str]],
    parents: Callable[[str], Sequence[str]],
    cards: Mapping[str, Entry],
    total: int,
) -> DrawnGraph:
    """Return the drawing of these columns of ids, which are some of `total` related cards."""
    rows = max(map(len, columns))
    nodes = {
        id: DrawnCard(
            id=id,
            entry=cards.get(id),
            x=1 + across * _ACROSS,
            y=1 + down * _DOWN + (rows - len(column)) * _DOWN // 2,
        )
        for across, column in enumerate(columns)
        for down, id in enumerate(column)
    }
    links = ((nodes[p], node) for id, node in nodes.items() for p in parents(id) if p in nodes)
    return DrawnGraph(
        nodes=list(nodes.values()),
        curves=[_curve(parent, child) for parent, child in links if parent.x < child.x],
        width=(len(columns) - 1) * _ACROSS + WIDTH + 2,
        height=(rows - 1) * _DOWN + HEIGHT + 2,
        left_out=total - len(nodes),
    )


def _generations(
    start: str, relatives: Callable[[str], Sequence[str]], seen: set[str]
) -> list[list[str]]:
    columns = [[start]]
    for _ in range(_GENERATIONS):
        found = [each for id in columns[-1] for each in relatives(id) if each not in seen]
        seen.update(found)
        columns.append(list(dict.fromkeys(found))[:MOST_A_COLUMN])
    return list(filter(None, columns[1:]))


def _curve(parent: DrawnCard, child: DrawnCard) -> str:
    x1, y1 = parent.x + WIDTH, parent.y + HEIGHT // 2
    x2, y2 = child.x, child.y + HEIGHT // 2
    middle = (x1 + x2) // 2
    return f"M{x1} {y1} C{middle} {y1} {middle - 8} {y2} {x2} {y2}"
