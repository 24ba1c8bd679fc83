"""A page's file: Markdown, with or without front matter."""

import re
from datetime import UTC, datetime, tzinfo
from json import detect_encoding
from typing import Any, NamedTuple

from hermit.model.errors import Unreadable
from hermit.model.knowledge.page import FrontMatter, Page, PageFolder
from hermit.model.text import one_line

KNOWLEDGE = "state/knowledge"
_SUMMARY_LENGTH = 160
_PAGE = re.compile(rf"{KNOWLEDGE}/({'|'.join(PageFolder)})/(.+)\.(?i:md|markdown|txt)")
# Without a key or a comment after it, `---` is a rule, and the page has no front matter.
_OPENING = re.compile(r"\s*---[ \t]*\r?\n(?=\s*(?:#.*\n\s*)*(?:[\w\"'-][\w \"'-]*:|---))")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_HEADING = re.compile(r"^ {0,3}#+[ \t]+(\S.*)", re.MULTILINE)
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)


class PageParts(NamedTuple):
    """Together, the whole text."""

    opening: str
    front: str
    closing: str
    body: str


def place_of_page(path: str) -> tuple[PageFolder, str] | None:
    """Its shelf and its name."""
    found = _PAGE.fullmatch(path)
    return (PageFolder(found[1]), found[2]) if found else None


def decoded(data: bytes) -> str:
    try:
        return data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable("this is not UTF-8 text; save it as UTF-8", line) from None


def split(text: str) -> PageParts:
    opening = _OPENING.match(text)
    if opening is None:
        return PageParts("", "", "", text)
    closing = _CLOSING.search(text, opening.end())
    if closing is None:
        raise Unreadable("the front matter has no end; close it with a line of `---`")
    return PageParts(
        opening[0], text[opening.end() : closing.start()], closing[0], text[closing.end() :]
    )


def first_heading(body: str) -> str | None:
    found = _HEADING.search(body)
    return found[1].strip() if found else None


def read_front(parts: PageParts, zone: tzinfo | None) -> FrontMatter:
    if not parts.front.strip():
        return FrontMatter()
    from hermit.store.yaml.reading import read_record
    from hermit.store.yaml.tree import load

    try:
        return read_record(FrontMatter, load(parts.front.encode(errors="replace")), zone)
    except Unreadable as error:
        raise Unreadable(str(error), error.line + parts.opening.count("\n")) from None


def read_page(path: str, data: bytes, saved_at: float, zone: tzinfo | None) -> Page:
    place = place_of_page(path)
    if place is None:
        raise Unreadable("this is not read as a page; end its name in .md, or move it away")
    text = re.sub(r"\r\n?", "\n", decoded(data))
    if "\0" in text:
        raise Unreadable("this is not text; move it away")
    if (conflict := _CONFLICT.search(text)) and "\n>>>>>>> " in text:
        line = text.count("\n", 0, conflict.start()) + 1
        raise Unreadable("conflict markers from a merge; keep one side and remove them", line)
    parts = split(text)
    front = read_front(parts, zone)
    return Page(
        name=place[1],
        shelf=place[0],
        path=path,
        title=one_line(front.title or first_heading(parts.body) or place[1], 120),
        summary=one_line(front.summary or _first_paragraph(parts.body), _SUMMARY_LENGTH * 4),
        tags=tags_of(front.tags),
        at=front.updated or front.created or datetime.fromtimestamp(saved_at, UTC),
    )


def tags_of(typed: tuple[str, ...]) -> tuple[str, ...]:
    words = re.split(r"[\s,;#]+", " ".join(typed).lower())
    return tuple(dict.fromkeys(filter(None, words)))


def short_summary(page: Page) -> str:
    return one_line(page.summary, _SUMMARY_LENGTH)


def _first_paragraph(body: str) -> str:
    prose = _HEADING.sub("", re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", body))
    return re.split(r"\n\s*\n", prose.strip(), maxsplit=1)[0]


def with_front(parts: PageParts, values: dict[str, Any], line_end: str) -> PageParts:
    """Every other key stays as it was typed."""
    from hermit.store.yaml.rendering import inline
    from hermit.store.yaml.splice import set_key
    from hermit.store.yaml.tree import parse

    document = parse(parts.front, "utf-8")
    if document.root is None:
        lines = "".join(f"{name}: {inline(value)}{line_end}" for name, value in values.items())
        front = parts.front + lines
    else:
        for name, value in values.items():
            document = set_key(document, name, value)
        front = document.text
    rule = f"---{line_end}"
    closing = parts.closing if parts.closing.endswith("\n") else rule
    return PageParts(parts.opening or rule, front, closing, parts.body)
