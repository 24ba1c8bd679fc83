"""Calls a forge's JSON API: redirects, conditional requests, paging, and what an error means."""

import json
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple, ParamSpec, TypeVar
from urllib.parse import parse_qsl, quote, urlencode, urljoin, urlsplit

from hermit.forges.base import Declined, ForgeError, RateLimited, Unavailable
from hermit.forges.http import HttpResponse, NoResponse, origin_of, require_plain_token, send
from hermit.forges.http_cache import CachedResponse, ResponseCache
from hermit.model.text import one_line, printable

P = ParamSpec("P")
R = TypeVar("R")
Query = Mapping[str, str | int]

MOST_PAGES = 100
_PAGE_SIZE = 100
_MOST_REDIRECTS = 3
_REDIRECTS = (301, 302, 303, 307, 308)
_USUAL_WAIT, _LONGEST_WAIT = 60, 3_900  # in seconds; GitHub's limits start afresh every hour
_LOG_CHARACTERS, _LOG_BYTES = 20_000, 400_000
_LOG_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)
_NEXT_LINK = re.compile(r'<([^<>]*)>\s*;\s*rel="?next\b')


class Dialect(NamedTuple):
    """How one kind of forge differs from the others in its use of HTTP."""

    name: str
    headers: Mapping[str, str]
    page_size_parameter: str
    links_every_page: bool  # whether a list's page always has a Link header if another follows
    permissions: str  # what a token needs, as the end of "give the token ..."


class Reply(NamedTuple):
    """A successful response."""

    body: Any  # the parsed JSON, or None if there is no content
    headers: Mapping[str, str]
    is_cached: bool  # the forge said only that it has not changed


def segment(text: str) -> str:
    """Return text as one part of an address's path, so that it cannot lead to another path."""
    if text in ("", ".", ".."):
        raise Declined(f"{text!r} names nothing on a forge; correct it")
    return quote(text, safe="", errors="replace")


def reads_replies(method: Callable[P, R]) -> Callable[P, R]:
    """Make a client's method raise `Unavailable` for JSON that lacks the expected shape."""

    @wraps(method)
    def checked(*arguments: P.args, **options: P.kwargs) -> R:
        try:
            return method(*arguments, **options)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            cause = f"the forge's answer for `{method.__name__}` has an unexpected form"
            raise Unavailable(f"{cause}; check the forge's `kind` and `address`") from error

    return checked


class ForgeApi:
    """A forge's API at one address. The token is sent to that host, and to no other."""

    def __init__(
        self, dialect: Dialect, address: str, token: str, token_name: str, cache: Path | None
    ) -> None:
        """Set up the client. Errors show `token_name` in place of the token."""
        require_plain_token(token, token_name)
        self.address = address.rstrip("/")
        self._dialect, self._token, self._token_name = dialect, token, token_name
        self._headers = {**dialect.headers, "Authorization": f"Bearer {token}"}
        self.cache = ResponseCache(cache, token) if cache else None

    def get(self, path: str, query: Query | None = None) -> Any:
        """Return the JSON at a path."""
        return self.request("GET", path, query).body

    def send(self, method: str, path: str, fields: Mapping[str, object]) -> Any:
        """Send JSON to a path, and return the JSON of the response."""
        return self.request(method, path, fields=fields).body

    def all(self, path: str, query: Query | None = None, *, key: str | None = None) -> list[Any]:
        """Return every row of a list. `key` names the rows, if each page is an object."""
        return list(self.rows(path, query, key=key))

    def first_page(self, path: str, query: Query) -> Reply:
        """Return the first page of a list, with its headers."""
        size = {self._dialect.page_size_parameter: _PAGE_SIZE}
        return self.request("GET", path, {"page": 1, **query, **size})

    def rows(
        self,
        path: str,
        query: Query | None = None,
        *,
        key: str | None = None,
        is_counted: bool = True,
    ) -> Iterator[Any]:
        """Yield each row of a list once, and ask for a page only when its rows are wanted.

        A short page proves nothing, since a server may enforce any page size. `is_counted` is
        False for a list whose X-Total-Count is known to be wrong.
        """
        first: Query = {**(query or {}), self._dialect.page_size_parameter: _PAGE_SIZE}
        seen: set[int] = set()
        asked = first
        for page in range(1, MOST_PAGES + 1):
            reply = self.request("GET", path, {"page": page, **asked})
            rows = (reply.body[key] if key else reply.body) or []  # Gitea writes [] as null
            if not isinstance(rows, list):
                raise self._not_a_forge()
            new = [each for each in rows if each["id"] not in seen]
            seen.update(each["id"] for each in new)
            yield from new
            if link := _NEXT_LINK.search(reply.headers.get("link", "")):
                # Only its query is used, which may have a cursor. Its host could be any.
                asked = {**first, **dict(parse_qsl(urlsplit(link[1]).query))}
            elif new and not self._is_last_page(reply, len(seen), is_counted):
                asked = first
            else:
                return
        cause = f"{path} has more than {MOST_PAGES} pages on {self._dialect.name}"
        raise ForgeError(f"{cause}, which is too many to read; close or delete some entries")

    def _is_last_page(self, reply: Reply, rows_so_far: int, is_counted: bool) -> bool:
        """Return whether a page that links to no next one is known to end its list."""
        if reply.is_cached:  # an ETag covers one page, so a full page stays the same as more come
            # A count in the body is covered too.
            count = reply.body.get("total_count") if isinstance(reply.body, dict) else None
            return count == rows_so_far
        if self._dialect.links_every_page:
            return True
        total = reply.headers.get("x-total-count", "")
        return is_counted and total.isdecimal() and rows_so_far >= int(total)

    def log(self, path: str) -> str:
        """Return the end of a CI job's log as plain text, or "" if the forge no longer has it."""
        url = self.address + path
        response, elsewhere = self._follow("GET", url, self._headers, keep_last=_LOG_BYTES)
        # GitHub keeps logs on another host, behind a signed address that needs no token.
        if elsewhere and urlsplit(elsewhere).scheme in ("https", urlsplit(url).scheme):
            response = self._send("GET", elsewhere, {}, keep_last=_LOG_BYTES)
            if response.status not in (200, 404, 410):
                raise Unavailable(f"a log's download failed with {response.status}; try again")
        if response.status in (404, 410):
            return ""
        self._require_success(response, path)
        text = printable(response.content.decode(errors="replace"))
        return _LOG_TIMESTAMP.sub("", text).rstrip()[-_LOG_CHARACTERS:]

    def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        fields: Mapping[str, object] | None = None,
    ) -> Reply:
        """Send a request, and return its reply or raise `ForgeError`."""
        url = self.address + path + (f"?{urlencode(query, errors='replace')}" if query else "")
        cache = self.cache if method == "GET" else None
        kept = cache.get(url) if cache else None
        headers = self._headers | ({"If-None-Match": kept.etag} if kept else {})
        response, _ = self._follow(method, url, headers, json=fields)
        if kept and response.status == 304:
            return Reply(self._parse(kept.content), {"link": kept.link}, is_cached=True)
        self._require_success(response, path)
        if method == "GET" and response.status != 204 and not response.content:
            raise self._not_a_forge()  # or an empty answer would pass for an empty list
        body = self._parse(response.content) if response.content else None
        if cache and response.content and (etag := response.headers.get("etag")):
            cache.put(url, CachedResponse(etag, response.headers.get("link", ""), response.content))
        return Reply(body, response.headers, is_cached=False)

    def rate_limited(self, headers: Mapping[str, str]) -> RateLimited:
        """Return the error for a rate limit, with the wait that a response's headers ask for."""
        wait = _seconds_to_wait(headers) or _USUAL_WAIT
        message = f"{self._dialect.name}'s rate limit is reached; try again in {wait}s"
        return RateLimited(message, _in(wait))

    def _follow(
        self, method: str, url: str, headers: Mapping[str, str], **options: Any
    ) -> tuple[HttpResponse, str | None]:
        """Send a request, and follow redirects within the API, as for a renamed repository.

        Returns the last response, and the address of a redirect that leads out of the API.
        """
        # After a 302 or a 303, a change may have been made, and must not be sent again.
        followed = _REDIRECTS if method == "GET" else (301, 307, 308)
        for _ in range(_MOST_REDIRECTS + 1):
            response = self._send(method, url, headers, **options)
            if response.status not in followed or "location" not in response.headers:
                break
            url = urljoin(url, response.headers["location"])
            is_inside = urlsplit(url).path.startswith(f"{urlsplit(self.address).path}/")
            if origin_of(url) != origin_of(self.address) or not is_inside:
                return response, url
        return response, None

    def _send(
        self, method: str, url: str, headers: Mapping[str, str], **options: Any
    ) -> HttpResponse:
        try:
            return send(method, url, headers, **options)
        except NoResponse as error:
            cause = f"no answer from {origin_of(url) or self.address} ({error})"
            raise Unavailable(f"{cause}; check the network and `address`, and try again") from None

    def _parse(self, content: bytes) -> Any:
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise self._not_a_forge() from None

    def _not_a_forge(self) -> Unavailable:
        cause = f"{self.address} does not answer as {self._dialect.name} does"
        return Unavailable(f"{cause}; check `address`, and try again")

    def _require_success(self, response: HttpResponse, path: str) -> None:
        """Raise the `ForgeError` that a response's status stands for, if it is not a success."""
        status, headers, name = response.status, response.headers, self._dialect.name
        if status < 300:
            return
        wait = _seconds_to_wait(headers)
        if status >= 500 or status == 408:
            message = f"{name} failed with {status}; try again later"
            raise Unavailable(message, _in(wait) if wait else None)
        reason = one_line(_reason_in(response.content).replace(self._token, "[redacted]"), 300)
        if status == 429 or (status == 403 and (wait or "rate limit" in reason.lower())):
            raise self.rate_limited(headers)
        cause = f"{name} answered {status} for {path or self.address} ({reason})"
        raise Declined(f"{cause}; {self._fix_for(status)}", status)

    def _fix_for(self, status: int) -> str:
        if status < 400:
            return "it has moved, so correct `address` or `repository`"
        return {
            401: f"renew {self._token_name}",
            403: f"give {self._token_name} {self._dialect.permissions}",
            404: f"check `repository` and the number, and that {self._token_name} can see them",
            410: "it is deleted, or the repository has issues switched off",
        }.get(status, "mend that, and try again")


def _reason_in(content: bytes) -> str:
    """Return the forge's own words for a refusal. GitHub puts the details in `errors`."""
    try:
        body = json.loads(content)
        errors = body.get("errors") or []
        details = [each.get("message") if isinstance(each, dict) else each for each in errors]
        return ": ".join(filter(None, [body.get("message"), *details])) or "no reason"
    except (ValueError, AttributeError, TypeError, RecursionError):
        return "no reason"


def _seconds_to_wait(headers: Mapping[str, str]) -> int | None:
    """Return how long a response asks the client to wait, or None if it does not."""
    after = headers.get("retry-after", "")
    try:
        if after.isdecimal():
            wait = float(after)
        elif after:
            wait = parsedate_to_datetime(after).timestamp() - time.time()
        elif headers.get("x-ratelimit-remaining") == "0":
            wait = int(headers.get("x-ratelimit-reset", "")) - time.time()
        else:
            return None
    except (ValueError, OverflowError):
        return _USUAL_WAIT
    return math.ceil(min(max(wait, 1), _LONGEST_WAIT))


def _in(seconds: int) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=seconds)
