"""Downloads many feeds at once with conditional requests, each limited in time and size."""

import gzip
import io
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import TYPE_CHECKING

from hermit.pack_api import http_client, is_private_host

if TYPE_CHECKING:
    import httpx

MOST_BYTES = 10_000_000
FOR_ONE, FOR_ALL = 15.0, 35.0  # seconds; a precheck has 60
_AT_ONCE, _MOST_REDIRECTS = 24, 5
_TOO_LARGE, _TOO_SLOW = "it is larger than 10 MB", "it answers too slowly"
_FOR_GOOD = (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.PERMANENT_REDIRECT)
_LONGEST_REST = 86_400
_HEADERS = {
    "User-Agent": "Hermit feed reader",
    "Accept": "application/atom+xml, application/rss+xml, application/feed+json,"
    " application/xml;q=0.9, */*;q=0.5",
    "Accept-Encoding": "gzip",
}


class FeedError(Exception):
    """An error for a source that cannot be read now."""


@dataclass(frozen=True)
class FeedRequest:
    """A feed to download, with the validators from its last download."""

    url: str
    etag: bytes | None = None
    modified: bytes | None = None
    moved_to: str | None = None  # the address to ask in place of `url`


@dataclass(frozen=True, kw_only=True)
class FeedResponse:
    """The result of downloading one feed: its body, or an error."""

    url: str
    error: str | None = None
    body: bytes | None = None  # None if it has not changed
    found_at: str = ""  # the address after redirects
    content_type: str = ""
    etag: bytes | None = None
    modified: bytes | None = None
    rest: float = 0  # the seconds that the server asked to wait, in Retry-After
    moved_to: str | None = None  # where permanent redirects have led, now or earlier
    is_gone: bool = False  # the server says that the feed was removed for good


def download(questions: list[FeedRequest]) -> Iterator[FeedResponse]:
    """Download the feeds in parallel, and yield each result as it arrives.

    A feed whose turn did not come before the deadline yields nothing.
    """
    waiting: SimpleQueue[FeedRequest] = SimpleQueue()
    answers: SimpleQueue[FeedResponse] = SimpleQueue()
    asked_at: dict[str, float] = {}
    is_over, deadline = Event(), time.monotonic() + FOR_ALL
    for question in questions:
        waiting.put(question)

    def work() -> None:
        with suppress(Empty):
            while not is_over.is_set():
                question = waiting.get_nowait()
                asked_at[question.url] = time.monotonic()
                answers.put(_download_one(client, question))
                del asked_at[question.url]

    with http_client(FOR_ONE, _HEADERS) as client:
        for _ in questions[:_AT_ONCE]:
            # No timeout ends a name lookup or dripping headers, so nothing waits for these.
            Thread(target=work, daemon=True).start()
        with suppress(Empty):
            for _ in questions:
                if (left := deadline - time.monotonic()) <= 0:
                    break
                yield answers.get(timeout=left)
        is_over.set()
        stuck = [url for url, at in asked_at.copy().items() if time.monotonic() - at > FOR_ONE]
    yield from (FeedResponse(url=url, error=_TOO_SLOW) for url in stuck)


def _download_one(client: "httpx.Client", question: FeedRequest) -> FeedResponse:
    """Download one feed. If it fails where it had moved to, ask its own address again."""
    answer = _try(client, question)
    if question.moved_to and answer.error and not (answer.rest or answer.is_gone):
        return _try(client, replace(question, moved_to=None))
    return answer


def _try(client: "httpx.Client", question: FeedRequest) -> FeedResponse:
    import httpx

    try:
        return _follow(client, question)
    except httpx.TimeoutException:
        return FeedResponse(url=question.url, error=_TOO_SLOW)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        return FeedResponse(url=question.url, error="its compression is damaged")
    except Exception as error:  # whatever a stranger's server brings about, the others go on
        return FeedResponse(url=question.url, error=str(error) or type(error).__name__)


def _follow(client: "httpx.Client", question: FeedRequest) -> FeedResponse:
    """Download one feed, following redirects except those to another host that is private."""
    import httpx

    conditions = {b"If-None-Match": question.etag, b"If-Modified-Since": question.modified}
    headers = {name: value for name, value in conditions.items() if value}
    request = client.build_request("GET", question.moved_to or question.url, headers=headers)
    own_host, deadline = httpx.URL(question.url).host, time.monotonic() + FOR_ONE
    address, is_permanent = request.url, True
    for _ in range(_MOST_REDIRECTS + 1):
        if request.url.host != own_host and is_private_host(request.url.host):
            raise FeedError(f"it redirects to the private address {request.url.host}")
        response = client.send(request, stream=True)
        try:
            if response.next_request is None:
                result = _read(question.url, response, deadline)
                moved_to = None if address == httpx.URL(question.url) else str(address)
                # Where a temporary redirect leads, a 410 says nothing of the feed's own address.
                return replace(result, moved_to=moved_to, is_gone=result.is_gone and is_permanent)
        finally:
            response.close()
        request = response.next_request
        is_permanent &= response.status_code in _FOR_GOOD
        address = request.url if is_permanent else address
    raise FeedError("it redirects in a circle")


def _seconds_to_wait(retry_after: str) -> float:
    """Return the wait that a Retry-After header asks for, in seconds or as a date, up to a day."""
    if retry_after.isdecimal():
        return min(float(retry_after), _LONGEST_REST)
    try:
        until = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return 0
    wait = until.replace(tzinfo=until.tzinfo or UTC).timestamp() - time.time()
    return max(0, min(wait, _LONGEST_REST))


def _read(url: str, response: "httpx.Response", deadline: float) -> FeedResponse:
    status = response.status_code
    if status == HTTPStatus.NOT_MODIFIED:
        return FeedResponse(url=url)
    if not response.is_success:
        rest = _seconds_to_wait(response.headers.get("Retry-After", ""))
        is_gone = status == HTTPStatus.GONE
        return FeedResponse(url=url, error=f"HTTP {status}", rest=rest, is_gone=is_gone)
    body = bytearray()
    # Raw, since httpx would unpack a small answer into any amount of memory.
    for chunk in response.iter_raw():
        body += chunk
        if len(body) > MOST_BYTES:
            raise FeedError(_TOO_LARGE)
        if time.monotonic() > deadline:
            raise FeedError(_TOO_SLOW)
    data = bytes(body)
    if "gzip" in response.headers.get("Content-Encoding", "").lower():
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise FeedError(_TOO_LARGE)
    raw = {name.lower(): value for name, value in response.headers.raw}
    return FeedResponse(
        url=url,
        body=data,
        found_at=str(response.url),
        content_type=response.headers.get("Content-Type", ""),
        etag=raw.get(b"etag"),
        modified=raw.get(b"last-modified"),
    )
