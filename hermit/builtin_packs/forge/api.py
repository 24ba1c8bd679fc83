"""Requests to Forge's API, under one organization."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from hermit.pack_api import Refusal

from .settings import Settings

if TYPE_CHECKING:
    import httpx

TOKEN = "FORGE_API_TOKEN"
_PATIENCE, _LARGEST, _MOST_PAGES = 20.0, 20_000_000, 50
_FIXES = {
    401: f"renew {TOKEN}",
    403: "give the token the scope for this",
    404: "check the names, and `organization` in the pack's settings",
    429: "it takes 60 requests a minute, so try again in a minute",
    503: "it is down for maintenance, so try again later",
}


@cache
def _client() -> "httpx.Client":
    """One for all requests, since making it loads every certificate. It follows no redirect."""
    import httpx

    return httpx.Client(timeout=_PATIENCE, limits=httpx.Limits(max_keepalive_connections=0))


class Declined(Refusal):
    """Forge said no, so it is certain that nothing was started."""


def segment(text: str, what: str) -> str:
    """Text that is fit to be one part of a path."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise Refusal(f"{text[:40]!r} is not {what}; use letters, digits, dots and dashes")
    return text


class Api:
    def __init__(self, settings: Settings, token: str) -> None:
        if not settings.organization:
            raise Refusal("set `organization` in state/packs/forge/settings.yaml")
        if not (token.isascii() and token.isprintable()):
            raise Refusal(f"{TOKEN} holds a character that no token has; paste it again")
        self.organization = segment(settings.organization, "an organization's slug")
        self._address, self._token = settings.address.rstrip("/"), token

    def get(self, path: str, query: Mapping[str, str] | None = None) -> Any:
        return self._call("GET", path, query)["data"]

    def post(self, path: str) -> Any:
        return self._call("POST", path, None)["data"]

    def every(self, path: str) -> Iterator[Any]:
        """By cursor, and not by the link to the next page, which could lead the token elsewhere."""
        query: dict[str, str] = {}
        for _ in range(_MOST_PAGES):
            page = self._call("GET", path, query)
            yield from page["data"]
            cursor = (page.get("meta") or {}).get("next_cursor")
            if not cursor:
                return
            query = {"page[cursor]": cursor}
        raise Refusal(f"{path} has over {_MOST_PAGES} pages; use a token that sees less")

    def _call(self, method: str, path: str, query: Mapping[str, str] | None) -> dict[str, Any]:
        status, content = self._exchange(method, path, query)
        try:
            answer = dict(json.loads(content))
        except (ValueError, TypeError):
            answer = {}
        if status >= 300:
            said = " ".join(str(answer.get("message", "no reason")).split())[:200]
            kind = Declined if status < 500 else Refusal
            raise kind(f"Forge answered {status} ({said}); {_FIXES.get(status, 'try again later')}")
        if "data" not in answer:
            raise Refusal(f"{self._address} does not answer as Forge does; check `address`")
        return answer

    def _exchange(
        self, method: str, path: str, query: Mapping[str, str] | None
    ) -> tuple[int, bytes]:
        import httpx

        url = f"{self._address}/orgs/{self.organization}/{path}"
        headers = dict.fromkeys(("Accept", "Content-Type"), "application/json")
        headers["Authorization"] = f"Bearer {self._token}"
        content, deadline = bytearray(), time.monotonic() + _PATIENCE
        try:
            with _client().stream(method, url, params=query, headers=headers) as got:
                for chunk in got.iter_bytes():
                    content += chunk
                    if len(content) > _LARGEST or time.monotonic() > deadline:
                        raise Refusal("Forge's answer is too large or too slow; look on its site")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = f"no answer from {self._address} ({type(error).__name__})"
            raise Refusal(f"{cause}; check `address`, and try again") from None
        return got.status_code, bytes(content)
