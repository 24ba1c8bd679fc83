"""Parses YAML into a tree of text with positions. No value is converted or guessed here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import Reader, ReaderError

from hermit.model.errors import Unreadable
from hermit.model.fields.records import record

MAX_DEPTH = 32
MAX_VALUES = 30_000  # the parser reads about this many a second
MAX_EXPANDED = 4_000_000  # characters, once aliases are followed

UNINDENT_REPLY = "start `reply:` in the first column, or it is read as a part of the log"
LINE_END = re.compile(r"\r\n|\r|\n")
_CONFLICT = re.compile(r"(?<![^\r\n\ufeff])(?:<{7}|>{7}|={7})(?:[ \r\n]|$)")
_NO_BREAK_SPACE = re.compile(r"^\ufeff?\w+:\xa0", re.MULTILINE)
_NULLS = ("", "~", "null", "Null", "NULL")


@dataclass(kw_only=True)
class Node:
    """A scalar (`text`), a list (`items`) or a mapping (`pairs`)."""

    start: int
    end: int
    line: int
    text: str | None = None
    items: list[Node] | None = None
    pairs: list[tuple[Node, Node]] | None = None
    style: str | None = None  # a scalar's quote or block mark
    flow: bool = False
    tag: str | None = None
    anchor: str | None = None
    values: int = 1  # with those inside it, aliases followed
    size: int = 0

    @property
    def is_plain(self) -> bool:
        """Return whether this is a scalar without quotes or a block mark."""
        return self.text is not None and not self.style

    @property
    def is_null(self) -> bool:
        """Return whether YAML reads this as null."""
        return self.is_plain and self.text in _NULLS

    @property
    def is_blank(self) -> bool:
        """Return whether nothing was typed. Such a node has the position of whatever follows it."""
        return self.is_plain and not self.text

    def content(self) -> Any:
        """Return what the node says, apart from how it is laid out."""
        if self.items is not None:
            return [item.content() for item in self.items]
        if self.pairs is not None:
            return {repr(key.content()): value.content() for key, value in self.pairs}
        return None if self.is_blank else self.text


@record
class Document:
    """A parsed YAML file, together with its text and its encoding."""

    text: str
    encoding: str
    root: Node | None
    aliased: set[str] = field(default_factory=set)

    @property
    def pairs(self) -> dict[str, tuple[Node, Node]]:
        """Return the top-level keys with their values, by their names in lower case."""
        pairs = self.root.pairs if self.root else None
        return {(key.text or "").lower(): (key, value) for key, value in pairs or []}

    def encode(self) -> bytes:
        """Return the text as bytes, in the file's own encoding."""
        return self.text.encode(self.encoding)


def load(data: bytes) -> Document:
    """Decode and parse a YAML file, or raise `Unreadable` with the line and a fix."""
    try:
        encoding = str(Reader(data).encoding)
        text = data.decode(encoding)
    except (ReaderError, UnicodeDecodeError) as error:
        raise _not_text(data, error) from None
    return parse(text, encoding)


def _not_text(data: bytes, error: ReaderError | UnicodeDecodeError) -> Unreadable:
    position = error.position if isinstance(error, ReaderError) else error.start
    line = data.count(b"\n", 0, position) + 1
    if isinstance(error, ReaderError) and error.encoding == "unicode" and error.character:
        return Unreadable(f"remove the control character U+{error.character:04X}", line)
    return Unreadable("this is not UTF-8 text; save it as UTF-8", line)


# Each rewrite of a card begins with what the last one made, and a large card takes a second.
@lru_cache(maxsize=16)
def parse(text: str, encoding: str) -> Document:
    """Parse YAML text, or raise `Unreadable` with the line and a fix."""
    if conflict := _CONFLICT.search(text):
        line = len(LINE_END.findall(text, 0, conflict.start())) + 1
        raise Unreadable("conflict markers from a merge; keep one side and remove them", line)
    builder = _Builder(YAML(typ="safe", pure=True).parse(text))
    try:
        root = builder.document()
    except MarkedYAMLError as error:
        raise _bad_yaml(text, error) from None
    except (YAMLError, ValueError, AssertionError, OverflowError) as error:
        raise Unreadable(f"bad YAML: {str(error).splitlines()[0]}") from None
    return Document(text=text, encoding=encoding, root=root, aliased=builder.aliased)


def _bad_yaml(text: str, error: MarkedYAMLError) -> Unreadable:
    problem, context = error.problem or "", error.context or ""
    opened = any(word in context for word in ("quoted", "flow", "simple key"))
    mark = (error.context_mark if opened else None) or error.problem_mark or error.context_mark
    lines = LINE_END.split(text)
    line = min(mark.line, len(lines) - 1) if mark else 0
    if "\\t" in problem or lines[line].startswith("\t"):
        fix = "use spaces here, not a tab"
    elif lines[line].startswith(" ") and lines[line].lstrip().lower().startswith("reply:"):
        fix = UNINDENT_REPLY
    elif lines[line].lstrip("\ufeff").startswith("```"):
        fix = "remove the Markdown fence"
    elif pasted := _NO_BREAK_SPACE.search(text):
        line = len(LINE_END.findall(text, 0, pasted.end()))
        fix = "replace the no-break space after the colon with an ordinary one"
    elif "escape" in problem:
        fix = "use single quotes around text with a backslash"
    elif "simple key" in context:
        fix = "write `key: value`, or indent this line if it goes on from the one above"
    elif "mapping values" in problem:
        fix = "put quotes around text that holds `: `, and start each key in the same column"
    elif opened:
        fix = "close the quote or bracket, or put quotes around the whole value"
    else:
        fix = "put quotes around the whole value, and check the indentation"
    return Unreadable(f"bad YAML ({problem}); {fix}", line + 1)


class _Builder:
    """Builds nodes from the parser's events, and stops as soon as a limit on size is passed."""

    def __init__(self, stream: Iterator[Any]) -> None:
        self._stream = stream
        self._anchors: dict[str, Node] = {}
        self._values = 0
        self._size = 0
        self.aliased: set[str] = set()

    def document(self) -> Node | None:
        root = None
        for event in self._stream:
            if not isinstance(event, events.NodeEvent):
                continue
            node = self._node(event, 1)
            if node.is_blank:
                continue
            if root is not None:
                fix = "a file holds one record, so remove the `---` or indent it into the text"
                raise Unreadable(f"a second YAML document starts here; {fix}", node.line)
            root = node
        return root

    def _node(self, event: Any, depth: int) -> Node:
        start, end = event.start_mark, event.end_mark
        node = Node(start=start.index, end=end.index, line=start.line + 1)
        if depth > MAX_DEPTH:
            raise Unreadable(f"nested more than {MAX_DEPTH} deep; flatten it", node.line)
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, node)
        node.tag, node.anchor = event.tag, event.anchor
        values, size = self._values, self._size
        if isinstance(event, events.ScalarEvent):
            node.text, node.style = _whole_characters(event.value, node.line), event.style
        self._count(1, len(node.text or ""), node.line)
        if node.text is None:
            self._fill(node, event, depth)
        node.values, node.size = self._values - values, self._size - size
        if node.anchor:
            self._anchors[node.anchor] = node
        return node

    def _fill(self, node: Node, opening: Any, depth: int) -> None:
        children = []
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        node.flow = bool(opening.flow_style)
        # A block's own end lies after the comments that follow it.
        typed = [child.end for child in children if not child.is_blank]
        node.end = event.end_mark.index if node.flow else max(typed, default=node.end)
        if isinstance(opening, events.SequenceStartEvent):
            node.items = children
        else:
            node.pairs = list(zip(children[::2], children[1::2], strict=True))

    def _alias(self, name: str, node: Node) -> Node:
        target = self._anchors.get(name)
        if target is None:
            message = f"YAML reads `*{name}` as an alias; put quotes around the value"
            raise Unreadable(message, node.line)
        self.aliased.add(name)
        self._count(target.values, target.size, node.line)
        node.text, node.items, node.pairs = target.text, target.items, target.pairs
        node.style, node.tag, node.flow = "*", target.tag, True
        return node

    def _count(self, values: int, size: int, line: int) -> None:
        self._values += values
        self._size += size
        if self._values > MAX_VALUES or self._size > MAX_EXPANDED:
            limit = f"{MAX_VALUES:,} values or {MAX_EXPANDED:,} characters"
            raise Unreadable(f"more than {limit} with aliases expanded; make it smaller", line)


def _whole_characters(text: str, line: int) -> str:
    """Join surrogate pairs. JSON spells an emoji as two escapes, which YAML leaves apart."""
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise Unreadable("a \\u escape is half of a character; remove it", line) from None
