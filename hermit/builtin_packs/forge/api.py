"""Requests to Forge's API, under one organization."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hermit.pack_api import Declined, Refusal, Service

from .settings import Settings

TOKEN = "FORGE_API_TOKEN"
_HEADERS = dict.fromkeys(("Accept", "Content-Type"), "application/json")
_MOST_PAGES = 50
_FIXES = {
    401: f"renew {TOKEN}",
    403: "give the token the scope for this",
    404: "check the names, and `organization` in the pack's settings",
    429: "it takes 60 requests a minute, so try again in a minute",
    503: "it is down for maintenance, so try again later",
}


def segment(text: str, what: str) -> str:
    """Return the text if it is safe as one segment of a URL's path, or raise `Refusal`."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise Refusal(f"{text[:40]!r} is not {what}; use letters, digits, dots and dashes")
    return text


class Api:
    """A client for Forge's API. Paths are relative to the organization in the settings."""

    def __init__(self, settings: Settings, token: str) -> None:
        if not settings.organization:
            raise Refusal("set `organization` in state/packs/forge/settings.yaml")
        self._forge = Service(
            "Forge", settings.address, secret=TOKEN, token=token, headers=_HEADERS
        )
        self.organization = segment(settings.organization, "an organization's slug")

    def get(self, path: str, query: Mapping[str, str] | None = None) -> Any:
        """Send a GET request, and return the `data` of the response."""
        return self._call("GET", path, query)["data"]

    def post(self, path: str) -> Any:
        """Send a POST request, and return the `data` of the response."""
        return self._call("POST", path, None)["data"]

    def every(self, path: str) -> Iterator[Any]:
        """Yield the rows of every page of a listing.

        Pages are followed by cursor, since a link to the next page could send the token elsewhere.
        """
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
        status, _, content = self._forge.ask(
            method, f"/orgs/{self.organization}/{path}", params=query
        )
        try:
            answer = dict(json.loads(content))
        except (ValueError, TypeError):
            answer = {}
        if status >= 300:
            message = " ".join(str(answer.get("message", "no reason")).split())[:200]
            kind = Declined if status < 500 else Refusal
            raise kind(
                f"Forge answered {status} ({message}); {_FIXES.get(status, 'try again later')}"
            )
        if "data" not in answer:
            raise Refusal(f"{self._forge.address} does not answer as Forge does; check `address`")
        return answer
