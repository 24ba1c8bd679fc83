"""Draws which cards wait for which, as a text tree, in Mermaid or in DOT.

Nothing here recurses, so a chain of cards can have any length.
"""

import re
from collections import deque
from collections.abc import Mapping, Sequence

from hermit.model.board import Board
from hermit.model.cards.events import Status
from hermit.model.fields.field_types import Json
from hermit.model.fields.records import record
from hermit.model.text import counted, one_line
from hermit.system.terminal import Terminal, cells, fit, shorten

_MAX_DEPTH = 8  # a deeper branch goes on as a tree of its own


@record
class GraphCard:
    """A card as a node of the dependency graph."""

    id: str
    title: str
    status: str  # a folder, `missing` or `unreadable`


class CardGraph:
    """The graph of links between parent cards and their children.

    It has the cards that are not archived, and their parents; `archived` adds the rest. With
    `around`, it has only that card's ancestors and descendants.
    """

    def __init__(self, board: Board, around: str | None, *, archived: bool) -> None:
        entries = sorted(board.cards.values(), key=lambda entry: entry.rank)
        shown = [e for e in entries if archived or around or e.status is not Status.ARCHIVED]
        links = [(parent, e.id) for e in shown for parent in dict.fromkeys(e.card.parents)]
        ids = [*(e.id for e in shown), *(parent for parent, _ in links), *board.broken_cards]
        if around:
            near = _reachable(around, _adjacency(links)) | _reachable(
                around, _adjacency(_reversed_links(links))
            )
            ids = [id for id in ids if id in near]
            links = [link for link in links if near.issuperset(link)]
        self.nodes = {id: _node(board, id) for id in ids}
        self.links = links

    def json(self) -> Json:
        """Return the nodes and edges as JSON."""
        return {
            "nodes": [vars(node) for node in self.nodes.values()],
            "edges": [{"parent": parent, "child": child} for parent, child in self.links],
        }

    def mermaid(self) -> list[str]:
        """Return the lines of a Mermaid flowchart."""
        names = self._names()
        lines = ["flowchart TD"]
        for id, node in self.nodes.items():
            lines.append(f'  {names[id]}["{"<br/>".join(map(_for_mermaid, _label(node)))}"]')
        return lines + [f"  {names[parent]} --> {names[child]}" for parent, child in self.links]

    def dot(self) -> list[str]:
        """Return the lines of a Graphviz DOT graph."""
        names = self._names()
        lines = ["digraph board {", "  node [shape=box];"]
        for id, node in self.nodes.items():
            label = "\\n".join(map(_for_dot, _label(node)))
            lines.append(f'  {names[id]} [label="{label}"];')
        lines += [f"  {names[parent]} -> {names[child]};" for parent, child in self.links]
        return [*lines, "}"]

    def _names(self) -> dict[str, str]:
        """Return a generated node name for each card id.

        An id can be any text, or a keyword such as `end`, so it appears only in a label.
        """
        return {id: f"n{number}" for number, id in enumerate(self.nodes)}

    def text(self, terminal: Terminal) -> list[str]:
        """Return the graph as trees of text, followed by a count of the cards with no links."""
        linked = {id for link in self.links for id in link}
        lines = tree_lines(
            {id: n for id, n in self.nodes.items() if id in linked}, self.links, terminal
        )
        alone = self.nodes.keys() - linked
        if not lines:
            return ["No card here waits for another. To make one: hermit card.link CHILD PARENT"]
        if alone:
            lines += [
                "",
                terminal.paint(f"And {counted(len(alone), 'card')} with no links.", "dim"),
            ]
        return lines


def tree_lines(
    nodes: Mapping[str, GraphCard], links: Sequence[tuple[str, str]], terminal: Terminal
) -> list[str]:
    """Draw cards as trees of text, each under its first parent. A link is a parent and a child."""
    children, parents = _adjacency(links), _adjacency(_reversed_links(links))
    forest = _Forest(nodes, children, terminal)
    # A cycle with nothing above it has no root, so any of its cards stands in.
    for id in sorted(children, key=lambda each: each in parents):
        forest.draw(id)
    forest.draw_alone([id for id in nodes if id not in children and id not in parents])
    return forest.lines[1:]


class _Forest:
    """Draws trees of cards as text, with each card once, under the first of its parents."""

    def __init__(
        self, nodes: Mapping[str, GraphCard], children: Mapping[str, list[str]], terminal: Terminal
    ) -> None:
        self._nodes, self._children, self._terminal = nodes, children, terminal
        self._drawn: set[str] = set()
        self.lines: list[str] = []

    def draw(self, root: str) -> None:
        """Add the tree under `root` to `lines`, unless that card is already drawn."""
        trees = deque([] if root in self._drawn else [root])
        while trees:
            self.lines.append("")
            trees += self._tree(trees.popleft())

    def draw_alone(self, ids: Sequence[str]) -> None:
        """Add a list of cards that have no links to `lines`."""
        self.lines += [""] if ids else []
        for id in ids:
            self._tree(id)

    def _tree(self, root: str) -> list[str]:
        """Draw one tree, and return the cards whose branches were too deep to draw in it."""
        cut = []
        stack: list[tuple[str, str, str, tuple[str, ...]]] = [(root, "", "", ())]
        while stack:
            id, branch, stem, above = stack.pop()
            children = self._children.get(id, [])
            if above and id in self._drawn:
                self._line(branch, id, "(a cycle)" if id in above else "(shown above)")
                continue
            self._drawn.add(id)
            if children and len(above) == _MAX_DEPTH:
                self._line(branch, id, "(goes on below)")
                cut.append(id)
                continue
            node = self._nodes[id]
            self._line(branch, id, f"[{node.status}] {node.title}")
            for number, child in enumerate(reversed(children)):
                twig, gap = ("├─ ", "│  ") if number else ("└─ ", "   ")
                stack.append((child, stem + twig, stem + gap, (*above, id)))
        return cut

    def _line(self, branch: str, id: str, rest: str) -> None:
        terminal = self._terminal
        name = shorten(id, terminal.width // 2)
        room = max(terminal.width - len(branch) - cells(name) - 1, 10)
        self.lines.append(f"{branch}{terminal.paint(name, 'bold')} {fit(rest, room).rstrip()}")


def _node(board: Board, id: str) -> GraphCard:
    if entry := board.cards.get(id):
        return GraphCard(id=id, title=entry.card.title, status=entry.status)
    return GraphCard(
        id=id, title="", status="unreadable" if id in board.broken_cards else "missing"
    )


def _reversed_links(links: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(child, parent) for parent, child in links]


def _adjacency(links: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for first, second in links:
        found.setdefault(first, []).append(second)
    return found


def _reachable(start: str, following: Mapping[str, list[str]]) -> set[str]:
    found, waiting = {start}, [start]
    while waiting:
        new = set(following.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def _label(node: GraphCard) -> list[str]:
    lines = [f"{one_line(node.id, 80)} ({node.status})", one_line(node.title, 60)]
    return [line for line in lines if line]


def _for_mermaid(text: str) -> str:
    """Escape text for a Mermaid label.

    Mermaid interprets Markdown, HTML and its own directives in a label, but not entity codes.
    """
    # It takes any line with `direction TB` in it for a statement, even inside quotes.
    return re.sub(r"[^\w ().,-]|_|(?<=direction) ", lambda match: f"#{ord(match[0])};", text)


def _for_dot(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
