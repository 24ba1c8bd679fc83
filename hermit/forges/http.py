"""Sends one HTTP request, with limits on time and size. The forges and the packs both use it."""

import time
from collections.abc import Mapping
from json import dumps
from typing import NamedTuple
from urllib.parse import urlsplit

from hermit.model.errors import Refusal
from hermit.model.rules.proxies import BadProxy

_TIMEOUT, _MOST_BYTES = 20.0, 30_000_000
_USUAL_PORTS = {"http": 80, "https": 443}


class NoResponse(Exception):
    """A request that got no complete response. The server may still have acted on it."""

    def __init__(self, cause: str, *, is_over_limit: bool = False) -> None:
        super().__init__(cause)
        self.is_over_limit = is_over_limit  # the response began, but was too large or too slow


class HttpResponse(NamedTuple):
    """The status, headers and body of an HTTP response."""

    status: int
    headers: Mapping[str, str]
    content: bytes


def require_plain_token(token: str, name: str) -> None:
    """Raise `Refusal` unless a token can be sent in a header. The error shows only its `name`."""
    if not (token.isascii() and token.isprintable()):
        raise Refusal(f"{name} holds a character that no token has; paste it again")


def origin_of(url: str) -> str | None:
    """Return the scheme, host and port of an HTTP address in one spelling, or None for any other.

    A token for one address may be sent to another only if their origins are equal.
    """
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        return None
    if parts.scheme not in _USUAL_PORTS or not host:
        return None
    origin = f"{parts.scheme}://[{host}]" if ":" in host else f"{parts.scheme}://{host}"
    return origin if port in (None, _USUAL_PORTS[parts.scheme]) else f"{origin}:{port}"


def send(
    method: str,
    url: str,
    headers: Mapping[str, str],
    *,
    params: Mapping[str, str | int] | None = None,
    json: object = None,
    keep_last: int | None = None,
) -> HttpResponse:
    """Send a request and return the response, whatever its status. It follows no redirect.

    With `keep_last`, the body may have any size, and only that many bytes of its end are kept.
    Raises `NoResponse` if no complete response arrives.
    """
    import httpx

    from hermit.system.http_client import http_client

    body = None if json is None else dumps(json).encode()
    if body:
        headers = {"Content-Type": "application/json", **headers}
    content, deadline = bytearray(), time.monotonic() + _TIMEOUT
    client = http_client(_TIMEOUT)
    try:
        with client.stream(method, url, params=params, content=body, headers=headers) as reply:
            for chunk in reply.iter_bytes():
                content += chunk
                if keep_last:
                    del content[:-keep_last]
                if len(content) > _MOST_BYTES or time.monotonic() > deadline:
                    raise NoResponse("too large or too slow", is_over_limit=True)
    except (BadProxy, httpx.ProxyError) as error:
        raise NoResponse(f"proxy: {error}") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        # The error's own text may quote a header.
        raise NoResponse(type(error).__name__) from None
    return HttpResponse(reply.status_code, reply.headers, bytes(content))
