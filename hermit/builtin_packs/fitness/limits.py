"""Strava's rate limits. They start anew at each quarter hour, and at midnight UTC."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

from hermit.pack_api import Refusal

_WINDOWS = (900, 86_400)


class RateLimited(Refusal):
    """An error for a reached rate limit of Strava, which says when to try again."""

    def __init__(self, until: float) -> None:
        when = datetime.fromtimestamp(until, UTC)
        super().__init__(f"Strava's rate limit is reached; try again at {when:%H:%M} UTC")


def rest_until(status: int, headers: Mapping[str, str], now: float) -> float:
    """Return when the next request may be sent, by a response's headers, or 0 for at once."""
    spent = [_WINDOWS[0]] if status == 429 else []
    for kind in ("X-RateLimit", "X-ReadRateLimit"):
        used = re.findall(r"[0-9]{1,9}", headers.get(f"{kind}-Usage", ""))
        allowed = re.findall(r"[0-9]{1,9}", headers.get(f"{kind}-Limit", ""))
        counts = zip(_WINDOWS, used, allowed, strict=False)
        spent += [window for window, count, most in counts if int(count) >= int(most)]
    return max(((now // window + 1) * window for window in spent), default=0)
