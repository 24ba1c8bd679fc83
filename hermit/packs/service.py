"""An HTTP client for packs, with a bearer token and limits on time and size."""

import time
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from hermit.model.errors import Refusal

if TYPE_CHECKING:
    import httpx

_TIMEOUT, _MOST_BYTES = 20.0, 30_000_000


class Declined(Refusal):
    """An error for a request that the service rejected, so that nothing was done."""


class HttpResponse(NamedTuple):
    """The status, headers and body of an HTTP response."""

    status: int
    headers: Mapping[str, str]
    content: bytes


@cache
def _client() -> "httpx.Client":
    """Return the HTTP client that all requests share. It follows no redirect.

    Creating a client is slow, since it loads every certificate.
    """
    import httpx

    return httpx.Client(timeout=_TIMEOUT, limits=httpx.Limits(max_keepalive_connections=0))


class Service:
    """A web API at one address, which is called with a bearer token."""

    def __init__(
        self, name: str, address: str, *, secret: str, token: str, headers: Mapping[str, str]
    ) -> None:
        """Set up the client. `secret` is the token's name, which errors show instead of it."""
        if not (token.isascii() and token.isprintable()):
            raise Refusal(f"{secret} holds a character that no token has; paste it again")
        self.name, self.address = name, address.rstrip("/")
        self._headers = {**headers, "Authorization": f"Bearer {token}"}

    def ask(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str | int] | None = None,
        json: object = None,
    ) -> HttpResponse:
        """Send a request and return the response, whatever its status.

        Raises `Refusal` if no complete response arrives. The service may still have acted on the
        request.
        """
        import httpx

        url, content = self.address + path, bytearray()
        deadline = time.monotonic() + _TIMEOUT
        try:
            sent = _client().stream(method, url, params=params, json=json, headers=self._headers)
            with sent as reply:
                for chunk in reply.iter_bytes():
                    content += chunk
                    if len(content) > _MOST_BYTES or time.monotonic() > deadline:
                        cause = f"{self.name}'s answer is too large or too slow"
                        raise Refusal(f"{cause}; look on its site before you try again")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = f"no answer from {self.address} ({type(error).__name__})"
            raise Refusal(f"{cause}; check `address`, and try again") from None
        return HttpResponse(reply.status_code, reply.headers, bytes(content))
