"""Parses past times as people type them, and detects times that a wrong clock recorded."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo

from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.time_format import parse_duration, parse_time

_CLOCK_SKEW = timedelta(minutes=5)  # between clones


def is_ahead(recorded: datetime, now: datetime) -> bool:
    """Return whether a past event is dated in the future, because the clock was wrong then."""
    return recorded > now + _CLOCK_SKEW


def read_moment(typed: str, now: datetime, zone: tzinfo | None) -> datetime:
    """Parse a past time: a date, `2h ago`, `2h`, `yesterday`, or the most recent `09:30`."""
    text = typed.strip().lower()
    text = {"now": "0s", "yesterday": "1d"}.get(text, text)
    try:
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text):
            today = now.astimezone(zone)
            moment = parse_time(f"{today:%Y-%m-%d} {text}", zone)
            if moment <= now:
                return moment
            return parse_time(f"{today - timedelta(days=1):%Y-%m-%d} {text}", zone)
        if text[-1:].isalpha():
            with suppress(Unreadable):
                return now - timedelta(seconds=parse_duration(text.removesuffix(" ago")))
        return parse_time(typed, zone)
    except Unreadable:
        examples = "'2h ago', 09:30 or '2026-12-31 09:00'"
        raise Refusal(f"{typed[:60]!r} is not a time; write it like {examples}") from None
