"""Reads and edits a knowledge page's file, which is Markdown with optional front matter."""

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
    """A page's text in four parts: a `---` line, the front matter, its end, and the body."""

    opening: str
    front: str
    closing: str
    body: str


def place_of_page(path: str) -> tuple[PageFolder, str] | None:
    """Return the folder and the name of the page at this path, or `None` if it is no page."""
    found = _PAGE.fullmatch(path)
    return (PageFolder(found[1]), found[2]) if found else None


def decoded(data: bytes) -> str:
    """Decode a page's bytes, or raise `Unreadable` with the line that is not text."""
    try:
        return data.decode(detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unreadable("this is not UTF-8 text; save it as UTF-8", line) from None


def split(text: str) -> PageParts:
    """Split a page's text at its front matter, and raise `Unreadable` if that has no end."""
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
    """Return the text of the first Markdown heading, if there is one."""
    found = _HEADING.search(body)
    return found[1].strip() if found else None


def read_front(parts: PageParts, zone: tzinfo | None) -> FrontMatter:
    """Parse a page's front matter, or raise `Unreadable` with the line in the page."""
    if not parts.front.strip():
        return FrontMatter()
    from hermit.store.yaml.reading import read_record
    from hermit.store.yaml.tree import load

    try:
        return read_record(FrontMatter, load(parts.front.encode(errors="replace")), zone)
    except Unreadable as error:
        raise Unreadable(str(error), error.line + parts.opening.count("\n")) from None


def read_page(path: str, data: bytes, saved_at: float, zone: tzinfo | None) -> Page:
    """Parse a page's file. Its time is `saved_at` unless the front matter gives one."""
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
    """Split tags as they were typed into distinct words in lower case."""
    words = re.split(r"[\s,;#]+", " ".join(typed).lower())
    return tuple(dict.fromkeys(filter(None, words)))


def short_summary(page: Page) -> str:
    """Return a page's summary, cut to fit on one line of a list."""
    return one_line(page.summary, _SUMMARY_LENGTH)


def _first_paragraph(body: str) -> str:
    prose = _HEADING.sub("", re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", body))
    return re.split(r"\n\s*\n", prose.strip(), maxsplit=1)[0]


def with_front(parts: PageParts, values: dict[str, Any], line_end: str) -> PageParts:
    """Return a page with these keys set in its front matter, and all others as they were typed."""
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
