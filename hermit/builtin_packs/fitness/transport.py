"""Puts the limits on requests to Strava that stravalib does not."""

import io
import time
from typing import Any

import requests

from hermit.pack_api import Pack, Refusal, users_proxy

from .limits import RateLimited, rest_until
from .memory import recall, remember
from .settings import STRAVA

_TIMEOUT, _MOST_BYTES = 20.0, 10_000_000
# Strava's API moves here from /api/v3 on its site. Logging in stays on the site.
_NEW_API = "https://api-v3.strava.com"


class BoundedSession(requests.Session):
    """An HTTP session that limits time and size, obeys rate limits and follows no redirect."""

    def __init__(self, pack: Pack, address: str) -> None:
        super().__init__()
        self._pack, self._address = pack, address.rstrip("/")

    def request(self, method: Any, url: Any, *given: Any, **options: Any) -> requests.Response:
        # A refused request still counts towards the day's limit, so none is sent.
        if (until := recall(self._pack).rest_until) > time.time():
            raise RateLimited(until)
        url = self._checked(url)
        # With `socks5h`, the proxy looks the name up. `None` overrides what requests would choose.
        proxy = (users_proxy(url) or "").replace("socks5://", "socks5h://") or None
        options |= {"proxies": dict.fromkeys(("http", "https", "all"), proxy)}
        options |= {"timeout": _TIMEOUT, "allow_redirects": False}
        options |= {"stream": True, "hooks": {"response": _read_within_bounds}}
        response = super().request(method, url, **options)
        if until := rest_until(response.status_code, response.headers, time.time()):
            remember(self._pack, rest_until=until)
        if response.status_code == 429:
            raise RateLimited(until)
        return response

    def _checked(self, url: str) -> str:
        """Return where to send a request of stravalib's, or refuse a host that is not Strava's."""
        if not url.startswith((f"{STRAVA}/", f"{_NEW_API}/")):
            raise Refusal("this stravalib asks a host that the pack does not know; update Hermit")
        if self._address == STRAVA:
            return url
        return self._address + url.replace(_NEW_API, f"{STRAVA}/api/v3", 1).removeprefix(STRAVA)


def _read_within_bounds(response: requests.Response, **_: Any) -> None:
    data, deadline = bytearray(), time.monotonic() + _TIMEOUT
    with response:
        if response.is_redirect:
            raise Refusal("Strava answered with a redirect, which no token follows; try later")
        for chunk in response.raw.stream(8192, decode_content=True):
            data += chunk
            if len(data) > _MOST_BYTES or time.monotonic() > deadline:
                raise Refusal("Strava's answer is too large or too slow; try later")
    response.raw = io.BytesIO(data)
