"""Lays out the drawing of a card's parents and children, with a column for each generation."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import inf
from statistics import fmean

from hermit.model.cards.card import Entry
from hermit.model.cards.events import Status
from hermit.model.fields.records import record
from hermit.store.scan.home_state import HomeState

WIDTH, HEIGHT = 164, 46
_ACROSS, _DOWN = WIDTH + 36, HEIGHT + 12
_LANE = 10  # the height that a link takes in a column that it skips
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
    across = {id: number for number, column in enumerate(columns) for id in column}
    links = [(p, id) for id in across for p in parents(id) if across.get(p, inf) < across[id]]
    middles = _middles(columns, across, links)
    half = max(abs(y) for column in middles for y in column.values()) + HEIGHT // 2 + 1
    middles = [{id: y + half for id, y in column.items()} for column in middles]
    return DrawnGraph(
        nodes=[
            DrawnCard(id=id, entry=cards.get(id), x=_left(n), y=middles[n][id] - HEIGHT // 2)
            for id, n in across.items()
        ],
        curves=[_curve(parent, child, across, middles) for parent, child in links],
        width=(len(columns) - 1) * _ACROSS + WIDTH + 2,
        height=2 * half,
        left_out=total - len(across),
    )


def _middles(
    columns: list[list[str]], across: Mapping[str, int], links: list[tuple[str, str]]
) -> list[dict[str, int]]:
    """Return, for each column, how far below the drawing's middle each of its ids is.

    A link that skips a column gets a lane there, under its parent's id. Behind a box, it would seem
    to start from that box.
    """
    middles: list[dict[str, int]] = []
    for number, column in enumerate(columns):
        before = middles[-1] if middles else {}
        wanted = {p: float(before[p]) for p, child in links if across[p] < number < across[child]}
        heights = dict.fromkeys(wanted, _LANE) | dict.fromkeys(column, _DOWN)
        for id in column:
            wanted[id] = fmean([before[p] for p, child in links if child == id] or [0])
        y, places = -sum(heights.values()) // 2, {}
        for id in sorted(wanted, key=wanted.__getitem__):
            places[id], y = y + heights[id] // 2, y + heights[id]
        middles.append(places)
    return middles


def _generations(
    start: str, relatives: Callable[[str], Sequence[str]], seen: set[str]
) -> list[list[str]]:
    columns = [[start]]
    for _ in range(_GENERATIONS):
        found = [each for id in columns[-1] for each in relatives(id) if each not in seen]
        seen.update(found)
        columns.append(list(dict.fromkeys(found))[:MOST_A_COLUMN])
    return list(filter(None, columns[1:]))


def _left(column: int) -> int:
    return 1 + column * _ACROSS


def _curve(
    parent: str, child: str, across: Mapping[str, int], middles: list[dict[str, int]]
) -> str:
    """Return the SVG path of a link, which follows the parent's lane up to the child's column."""
    path = [f"M{_left(across[parent]) + WIDTH} {middles[across[parent]][parent]}"]
    for column in range(across[parent] + 1, across[child] + 1):
        is_last = column == across[child]
        y1, y2 = middles[column - 1][parent], middles[column][child if is_last else parent]
        middle = _left(column) - (_ACROSS - WIDTH) // 2
        path.append(f"C{middle} {y1} {middle - 8} {y2} {_left(column)} {y2}")
        path += [] if is_last else [f"h{WIDTH}"]
    return " ".join(path)
