"""Changes one top-level key of a YAML file in place. Every other byte stays as it is.

Each change is parsed again, and refused unless the result says exactly what was meant.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from hermit.model.errors import Unreadable
from hermit.store.yaml.rendering import RawScalar, after_colon, as_json, inline
from hermit.store.yaml.tree import LINE_END, Document, Node, parse

_COLON = re.compile(r"\s*:")
_COMMENT = re.compile(r"[ \t]+#[^\r\n]*")
_ANY_COMMENT = re.compile(r"(?<=\s)#[^\r\n]*")
_BLOCK_HEADER = re.compile(r"[^|>]*[|>]([-+\d]*)")


def set_key(document: Document, name: str, value: Any) -> Document:
    """Give a key a value, or remove it for `None`."""
    if value is None and name.lower() not in document.pairs:
        return document
    with suppress(Unreadable):
        new = _set_key(document, name, value, guarded=False)
        if not isinstance(value, str) or new.pairs[name.lower()][1].text == value:
            return new
    # A block of text has taken in the blank lines or the indented comment that now follow it.
    return _set_key(document, name, value, guarded=True)


def _set_key(document: Document, name: str, value: Any, *, guarded: bool) -> Document:
    editor = _editor(document, guarded)
    if name.lower() not in document.pairs:
        return _checked(document, editor.add(name, value), name)
    key, old = document.pairs[name.lower()]
    text = editor.remove(key, old) if value is None else editor.replace(key, old, value)
    return _checked(document, text, name)


def append_items(document: Document, name: str, items: Sequence[Any], whole: Any) -> Document:
    """Add to a list. Where there is no list to add to, the key is set to `whole`."""
    _, old = document.pairs.get(name, (None, None))
    if old is None or not old.items or old.flow:
        return set_key(document, name, whole)
    return _checked(document, _Block(document).append(old, items), name)


def copy_key(document: Document, source: Document, name: str) -> Document:
    """Give a key what it has in another file: the very lines, wherever they fit."""
    key, value = source.pairs[name]
    if isinstance(editor := _editor(document), _Block) and not (source.root and source.root.flow):
        lines = _Block(source).lines_of(key, value)
        with suppress(Unreadable):
            copied = _checked(document, editor.put_lines(name, lines), name)
            if name in copied.pairs and copied.pairs[name][1].content() == value.content():
                return copied
    return set_key(document, key.text or name, value_of(value))


def value_of(node: Node) -> Any:
    """Return a node as a value for `set_key`, so that it can be carried to another file."""
    if node.items is not None:
        return [value_of(item) for item in node.items]
    if node.pairs is not None:
        return {key.text or "": value_of(value) for key, value in node.pairs}
    if node.is_blank:
        return None
    return RawScalar(node.text) if node.is_plain else node.text


def _checked(old: Document, text: str, name: str) -> Document:
    """Parse the edited text, and raise `Unreadable` if any key but `name` has changed."""

    def others(document: Document) -> dict[str, Any]:
        pairs = document.pairs.items()
        return {key: value.content() for key, (_, value) in pairs if key != name.lower()}

    try:
        new = parse(text, old.encoding)
    except Unreadable:
        raise cannot_rewrite(name) from None
    if others(new) != others(old):
        raise cannot_rewrite(name)
    return new


def cannot_rewrite(name: str) -> Unreadable:
    """Return the error for a key that cannot be changed without damage to the rest of the file."""
    fix = "write the file as plain `key: value` lines, without anchors"
    return Unreadable(f"`{name}` cannot be changed without harm to the rest; {fix}")


def _editor(document: Document, guarded: bool = False) -> "_Block | _Flow":
    return _Flow(document) if document.root and document.root.flow else _Block(document, guarded)


def scalars(node: Node) -> Iterator[Node]:
    """Yield the scalars that were typed in a node, in order. An alias counts as one."""
    if node.text is not None or node.style == "*":
        yield from [] if node.is_blank else [node]
        return
    for child in node.items or chain.from_iterable(node.pairs or []):
        yield from scalars(child)


def comments_of(document: Document) -> list[str]:
    """Return all the comments in a document, in order."""
    text, found, at = "\n" + document.text.replace("\ufeff", " ", 1), [], 0
    for scalar in scalars(document.root) if document.root else ():
        found += _ANY_COMMENT.findall(text, at, scalar.start + 1)
        at = scalar.end + 1
    return [each.rstrip() for each in (*found, *_ANY_COMMENT.findall(text, at))]


def _quoted_like(old: Node, value: str) -> str | None:
    if old.style == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return as_json(value) if old.style == '"' else None


class _Text:
    """A document's text, with the operations on positions that both editors need."""

    def __init__(self, document: Document) -> None:
        self.text = document.text
        self.pairs = list(document.pairs.values())
        first_end = LINE_END.search(self.text)
        self.newline = first_end[0] if first_end else "\n"

    def line_start(self, at: int) -> int:
        start = max(self.text.rfind("\n", 0, at), self.text.rfind("\r", 0, at)) + 1
        return 1 if start == 0 and self.text.startswith("\ufeff") else start

    def line_end(self, at: int) -> int:
        match = LINE_END.search(self.text, at)
        return match.start() if match else len(self.text)

    def next_line(self, at: int) -> int:
        match = LINE_END.search(self.text, at)
        return match.end() if match else len(self.text)

    def past_colon(self, key: Node) -> int:
        match = _COLON.match(self.text, key.end)
        return match.end() if match else key.end

    def put(self, start: int, end: int, new: str) -> str:
        return self.text[:start] + new + self.text[end:]


class _Block(_Text):
    """An editor for a file of `key: value` lines. Its edits return the whole new text.

    With `guarded`, a block of text is kept from taking in the lines that follow it.
    """

    def __init__(self, document: Document, guarded: bool = False) -> None:
        super().__init__(document)
        self._guarded = guarded

    @property
    def indent(self) -> str:
        start = self.pairs[0][0].start if self.pairs else 0
        return " " * max(0, start - self.line_start(start))

    def add(self, name: str, value: Any) -> str:
        first, *rest = after_colon(value, self.indent)
        return self._add(self._lines([f"{self.indent}{inline(name)}:{first}", *rest]))

    def lines_of(self, key: Node, value: Node) -> list[str]:
        start, end = self.line_start(key.start), self.line_end(self._end(key, value))
        return [line.removeprefix(self.indent) for line in LINE_END.split(self.text[start:end])]

    def put_lines(self, name: str, lines: list[str]) -> str:
        lines = [line and self.indent + line for line in lines]
        for key, old in self.pairs:
            if (key.text or "").lower() == name:
                end = self.next_line(self._end(key, old))
                return self.put(self.line_start(key.start), end, self._lines(lines))
        return self._add(self._lines(lines))

    def _add(self, lines: str) -> str:
        logs = [key for key, _ in self.pairs if (key.text or "").lower() == "log"]
        if logs:
            at = self.line_start(logs[0].start)
        elif self._ends_inside_text():
            # A line end after the last key would become part of its text.
            at = self.line_start(self.pairs[-1][0].start)
        else:
            at = self._end_of_document()
        return self._insert(at, lines)

    def replace(self, key: Node, old: Node, value: Any) -> str:
        if isinstance(value, list) and (edited := self._edit_list(old, value)):
            return edited
        first, *rest = after_colon(value, self.indent)
        if rest and self._guarded:
            first, rest = " " + inline(value), []
        if isinstance(value, str) and not rest and (quoted := _quoted_like(old, value)):
            first = " " + quoted
        start, end = self.past_colon(key), self.line_end(self._end(key, old))
        comment = self._comment(key, old)
        inside = self._comments(key, old)
        with suppress(ValueError):
            inside.remove(self.indent + comment.lstrip())
        lines = [first + comment, *rest, *inside]
        if end == len(self.text) and rest:
            lines.append("")
        return self.put(start, end, self.newline.join(lines))

    def remove(self, key: Node, old: Node) -> str:
        kept = self._comments(key, old) or [self.indent + "#"] * self._guarded
        end = self.next_line(self._end(key, old))
        return self.put(self.line_start(key.start), end, self._lines(kept))

    def append(self, old: Node, items: Sequence[Any]) -> str:
        assert old.items
        first = old.items[0].start
        lead = self.text[self.line_start(first) : first]
        if lead.strip() != "-":
            lead = " " * (old.start - self.line_start(old.start)) + "- "
        lines = self._lines([lead + inline(item) for item in items])
        return self._insert(self.next_line(self._last_character(old)), lines)

    def _edit_list(self, old: Node, value: list[Any]) -> str | None:
        """Change only the items that differ, if the list holds words and keeps their order."""
        items = old.items or []
        words = all(each.text and each.style in (None, "", "'", '"') for each in items)
        if not (items and words and old.style != "*" and all(isinstance(v, str) for v in value)):
            return None
        pairs = zip(items, value, strict=False)
        if len(items) == len(value) and all(a.text == b or a.text not in value for a, b in pairs):
            return self._swap_items(old, value)
        kept = [item.text for item in items if item.text in value]
        if old.flow or not kept or kept != value[: len(kept)]:
            return None
        text = self.append(old, value[len(kept) :]) if value[len(kept) :] else self.text
        for item in reversed(items):
            if item.text not in kept:
                comment = _COMMENT.match(self.text, item.end)
                left = self._lines([self.indent + comment[0].lstrip()] if comment else [])
                text = text[: self.line_start(item.start)] + left + text[self.next_line(item.end) :]
        return text

    def _swap_items(self, old: Node, value: list[str]) -> str:
        text = self.text
        for item, new in reversed(list(zip(old.items or [], value, strict=True))):
            if item.text != new:
                typed = _quoted_like(item, new) or inline(new, in_flow=old.flow)
                text = text[: item.start] + typed + text[item.end :]
        return text

    def _lines(self, lines: list[str]) -> str:
        return "".join(line + self.newline for line in lines)

    def _insert(self, at: int, lines: str) -> str:
        unended = at > self.line_start(at)
        return self.put(at, at, self.newline + lines if unended else lines)

    def _end(self, key: Node, value: Node) -> int:
        return self.past_colon(key) if value.is_blank else self._last_character(value)

    def _last_character(self, node: Node) -> int:
        """Return where a node's text ends, without the blank lines that the parser includes."""
        return node.start + len(self.text[node.start : node.end].rstrip(" \t\r\n"))

    def _comment(self, key: Node, value: Node) -> str:
        """Return the comment on the key's line, or after a value that is wrapped."""
        if value.style in ("|", ">") and (header := _BLOCK_HEADER.match(self.text, value.start)):
            at = header.end()
        elif value.text is None and not value.flow:
            at = self.past_colon(key)
        else:
            at = self._end(key, value)
        match = _COMMENT.match(self.text, at)
        return match[0] if match else ""

    def _comments(self, key: Node, value: Node) -> list[str]:
        """Return every comment among a key's lines, each as a line of its own."""
        found, at = [], key.end
        for scalar in scalars(value):
            header = scalar.style in ("|", ">")
            found += _ANY_COMMENT.findall(
                self.text, at, self.line_end(scalar.start) if header else scalar.start
            )
            at = scalar.end
        found += _ANY_COMMENT.findall(self.text, at, self.line_end(self._end(key, value)))
        return [self.indent + comment for comment in found]

    def _ends_inside_text(self) -> bool:
        if not self.pairs or self.text.endswith(("\n", "\r")):
            return False
        last = self.pairs[-1][1]
        while not last.flow and (last.items or last.pairs):
            last = last.items[-1] if last.items else (last.pairs or [])[-1][1]
        return last.style in ("|", ">") and not self.text[last.end :].strip()

    def _end_of_document(self) -> int:
        after = self._end(*self.pairs[-1]) if self.pairs else len(self.text)
        marker = re.compile(r"(?<=[\r\n])(?:\.\.\.|---)(?=\s|$)").search(self.text, after)
        return marker.start() if marker else len(self.text)


class _Flow(_Text):
    """An editor for a file in braces. It adds JSON, so that a JSON file stays one."""

    def add(self, name: str, value: Any) -> str:
        pair = f"{as_json(name)}: {as_json(value)}"
        if not self.pairs:
            at = self.text.rindex("}")
            return self.put(at, at, pair)
        key, last = self.pairs[-1]
        lead = self.text[self.line_start(key.start) : key.start]
        gap = " " if lead.strip() else self.newline + lead
        at = self._end(key, last)
        return self.put(at, at, f",{gap}{pair}")

    def replace(self, key: Node, old: Node, value: Any) -> str:
        if old.is_blank:
            return self.put(key.end, self.past_colon(key), ": " + as_json(value))
        return self.put(old.start, old.end, as_json(value))

    def remove(self, key: Node, old: Node) -> str:
        place = self.pairs.index((key, old))
        if place + 1 < len(self.pairs):
            return self.put(key.start, self.pairs[place + 1][0].start, "")
        start = self._end(*self.pairs[place - 1]) if place else key.start
        return self.put(start, self._end(key, old), "")

    def _end(self, key: Node, value: Node) -> int:
        return self.past_colon(key) if value.is_blank else value.end
