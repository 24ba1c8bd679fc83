"""Parses a feed into plain entries of limited size, and identifies repeated entries."""

import calendar
import io
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.sax import SAXException

from .downloading import FeedError, FeedResponse

TO_PARSE = 10.0  # seconds of processor time
_TRACKING = ("utm_", "fbclid", "gclid", "mc_cid", "mc_eid")
_INLINE_TAGS = {"a", "b", "code", "em", "i", "span", "strong", "sub", "sup"}


@dataclass(frozen=True, kw_only=True)
class FeedEntry:
    """One entry of a feed, as plain text."""

    guid: str
    title: str
    link: str
    summary: str
    published: float | None

    @property
    def page(self) -> str:
        """Return the entry's link without what varies between links to a page, such as tracking."""
        parts = urlsplit(self.link)
        pairs = parse_qsl(parts.query, keep_blank_values=True)
        query = urlencode(sorted(each for each in pairs if not each[0].startswith(_TRACKING)))
        host = parts.netloc.lower().removeprefix("www.")
        return f"{host}{parts.path.rstrip('/')}?{query}#{parts.fragment}" if host else ""

    @property
    def names(self) -> tuple[str, str]:
        """Return two keys, either of which identifies the entry within its source.

        One is from its id and one from its text, since some feeds change the one and some the
        other.
        """
        text = f"{self.page} {self.title} {self.summary}"
        return f"id {self.guid or f'{self.page} {self.title}'}", f"text {text}"


class _TooLong(BaseException):
    """Interrupts a parse that takes too long.

    It is not an `Exception`, since the parser would catch that and go on.
    """


def entries_of(answer: FeedResponse) -> list[FeedEntry]:
    """Parse a downloaded feed and return its entries, newest first, or raise `FeedError`."""
    import feedparser  # type: ignore[import-untyped]

    headers = {"content-type": answer.content_type, "content-location": answer.found_at}
    try:
        with _cpu_time_limit():
            # As a stream: feedparser takes plain bytes for a file's name, and opens it.
            stream = io.BytesIO(answer.body or b"")
            parsed = feedparser.parse(stream, response_headers=headers, sanitize_html=False)
            entries = [_entry(each) for each in parsed.entries]
    except _TooLong:
        raise FeedError("it takes too long to parse") from None
    except Exception as error:  # feedparser lets many kinds out on damaged input
        raise FeedError(f"it cannot be parsed ({type(error).__name__})") from None
    if not entries and not parsed.get("version"):
        raise FeedError("it is not an RSS or Atom feed")
    if not entries and isinstance(parsed.get("bozo_exception"), SAXException):
        raise FeedError("its XML is damaged")
    return sorted(entries, key=lambda each: -(each.published or 0))


@contextmanager
def _cpu_time_limit() -> Iterator[None]:
    """Raise `_TooLong` in the block once it has used `TO_PARSE` seconds of processor time."""

    def stop(*_: object) -> None:
        raise _TooLong

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, TO_PARSE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _entry(parsed: Any) -> FeedEntry:
    given = dict(parsed)  # its own `get` warns of keys that stand in for others
    when = given.get("published_parsed") or given.get("updated_parsed")
    summary = _plain(given.get("summary", ""), given.get("summary_detail"))[:400]
    title = _plain(given.get("title", ""), given.get("title_detail"))[:200]
    return FeedEntry(
        guid=given.get("id", ""),
        title=title or summary[:80] or "(no title)",
        link=_web_link(given.get("link", "")),
        summary=summary,
        published=calendar.timegm(when) if when else None,
    )


def _web_link(link: str) -> str:
    link = link.strip().replace(" ", "%20")
    try:
        is_web = urlsplit(link).scheme in ("http", "https")
    except ValueError:
        return ""
    return link if is_web and link.isprintable() and len(link) <= 500 else ""


def _plain(text: str, detail: Any) -> str:
    text = text[:20_000]
    if not detail or detail["type"] != "text/plain":
        reader = _TextExtractor()
        reader.feed(text)
        reader.close()
        text = "".join(reader.parts)
    return "".join(filter(str.isprintable, " ".join(text.split())))


class _TextExtractor(HTMLParser):
    """An HTML parser that collects the visible text."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._is_code = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._is_code = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self._is_code = False
        if tag not in _INLINE_TAGS:
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._is_code:
            self.parts.append(data)
