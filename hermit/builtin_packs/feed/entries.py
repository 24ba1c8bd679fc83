"""Parses a feed into plain entries of limited size, and identifies repeated entries."""

import calendar
import codecs
import io
import json
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from html.parser import HTMLParser
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.sax import SAXException

from .downloading import FeedError, FeedResponse

TO_PARSE = 10.0  # seconds of processor time
_TRACKING = ("utm_", "fbclid", "gclid", "mc_cid", "mc_eid")
_NOT_A_FEED = "it is not an RSS, Atom or JSON feed"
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
    body = answer.body or b""
    is_json = body.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
    try:
        with _cpu_time_limit():
            entries = _json_entries(answer) if is_json else _xml_entries(answer)
    except FeedError:
        raise
    except _TooLong:
        raise FeedError("it takes too long to parse") from None
    except Exception as error:  # feedparser lets many kinds out on damaged input
        raise FeedError(f"it cannot be parsed ({type(error).__name__})") from None
    return sorted(entries, key=lambda each: -(each.published or 0))


def _xml_entries(answer: FeedResponse) -> list[FeedEntry]:
    """Return the entries of an RSS or Atom feed."""
    import feedparser  # type: ignore[import-untyped]

    headers = {"content-type": answer.content_type, "content-location": answer.found_at}
    # As a stream: feedparser takes plain bytes for a file's name, and opens it.
    stream = io.BytesIO(answer.body or b"")
    parsed = feedparser.parse(stream, response_headers=headers, sanitize_html=False)
    entries = [_xml_entry(each) for each in parsed.entries]
    if not entries and not parsed.get("version"):
        raise FeedError(_NOT_A_FEED)
    if not entries and isinstance(parsed.get("bozo_exception"), SAXException):
        raise FeedError("its XML is damaged")
    return entries


def _json_entries(answer: FeedResponse) -> list[FeedEntry]:
    """Return the entries of a JSON Feed, in version 1 or 1.1."""
    feed = json.loads((answer.body or b"").decode("utf-8-sig", errors="replace"))
    items = feed.get("items")
    if "jsonfeed.org/version/" not in str(feed.get("version")) or not isinstance(items, list):
        raise FeedError(_NOT_A_FEED)
    return [_json_entry(each) for each in items if isinstance(each, dict)]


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


def _xml_entry(parsed: Any) -> FeedEntry:
    given = dict(parsed)  # its own `get` warns of keys that stand in for others

    def text(key: str) -> str:
        kind = (given.get(f"{key}_detail") or {}).get("type")
        return _plain(given.get(key, ""), is_html=kind != "text/plain")

    when = given.get("published_parsed") or given.get("updated_parsed")
    published = calendar.timegm(when) if when else None
    link = given.get("link", "")
    return _entry(given.get("id", ""), text("title"), link, text("summary"), published)


def _json_entry(item: dict[str, Any]) -> FeedEntry:
    def first(*keys: str) -> str:
        """Return the first of these values that is text. An id may be a number."""
        return next((str(item[k]) for k in keys if item.get(k) and type(item[k]) in (str, int)), "")

    summary = _plain(first("summary", "content_text"), is_html=False)
    summary = summary or _plain(first("content_html"), is_html=True)
    try:
        when = datetime.fromisoformat(first("date_published", "date_modified").upper())
        published = when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    except ValueError:
        published = None
    title = _plain(first("title"), is_html=False)
    return _entry(first("id"), title, first("url", "external_url"), summary, published)


def _entry(guid: str, title: str, link: str, summary: str, published: float | None) -> FeedEntry:
    return FeedEntry(
        guid=guid,
        title=title[:200] or summary[:80] or "(no title)",
        link=_web_link(link),
        summary=summary[:400],
        published=published,
    )


def _web_link(link: str) -> str:
    link = link.strip().replace(" ", "%20")
    try:
        is_web = urlsplit(link).scheme in ("http", "https")
    except ValueError:
        return ""
    return link if is_web and link.isprintable() and len(link) <= 500 else ""


def _plain(text: str, *, is_html: bool) -> str:
    text = text[:20_000]
    if is_html:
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
