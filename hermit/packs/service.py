"""Requests to a service that takes a bearer token, each bounded in time and size."""

import time
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from hermit.model.errors import Refusal

if TYPE_CHECKING:
    import httpx

_PATIENCE, _LARGEST = 20.0, 30_000_000


class Declined(Refusal):
    """The service said no, so it is certain that nothing was done."""


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


@cache
def _client() -> "httpx.Client":
    """One for all requests, since making it loads every certificate. It follows no redirect."""
    import httpx

    return httpx.Client(timeout=_PATIENCE, limits=httpx.Limits(max_keepalive_connections=0))


class Service:
    def __init__(
        self, name: str, address: str, *, secret: str, token: str, headers: Mapping[str, str]
    ) -> None:
        """`secret` is the token's name, for a refusal must not show the token."""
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
    ) -> Answer:
        """An answer of any status. After a refusal, the request may still have been acted on."""
        import httpx

        url, content = self.address + path, bytearray()
        deadline = time.monotonic() + _PATIENCE
        try:
            sent = _client().stream(method, url, params=params, json=json, headers=self._headers)
            with sent as reply:
                for chunk in reply.iter_bytes():
                    content += chunk
                    if len(content) > _LARGEST or time.monotonic() > deadline:
                        cause = f"{self.name}'s answer is too large or too slow"
                        raise Refusal(f"{cause}; look on its site before you try again")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = f"no answer from {self.address} ({type(error).__name__})"
            raise Refusal(f"{cause}; check `address`, and try again") from None
        return Answer(reply.status_code, reply.headers, bytes(content))
