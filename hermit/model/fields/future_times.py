"""Parses times to come as people type them, such as `in 20m` or `friday 9am`."""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta, tzinfo

from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.time_format import local_time, parse_duration, parse_time

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_AND_TIME = re.compile(
    r"(?:(?:on )?([a-z]{3,9}),? )?(?:at )?(\d\d?)(?:[:.](\d\d))? ?(?:([ap])\.?m\.?)?"
)
_EXAMPLES = "'in 20m', 17:00, 'tomorrow 9am' or '2030-01-31 09:00'"


def read_future_time(typed: str, now: datetime, zone: tzinfo | None) -> datetime:
    """Parse a time after `now`, or raise `Refusal`.

    A time of day means the next time that the clock shows it.
    """
    text = " ".join(typed[:100].lower().split())
    try:
        moment = _after(text, now) or _next_time_of_day(text, now, zone) or _on_a_date(typed, zone)
    except (Unreadable, ValueError):
        raise Refusal(f"{typed[:60]!r} is not a time; write it like {_EXAMPLES}") from None
    if moment < now.replace(second=0, microsecond=0):
        passed, present = local_time(moment, zone), local_time(now, zone)
        raise Refusal(f"{passed} has passed, since it is {present}; give a later time")
    return moment


def is_time_of_day(typed: str) -> bool:
    """Return whether a time names no day, as in `17:00`."""
    found = _DAY_AND_TIME.fullmatch(" ".join(typed[:100].lower().split()))
    return found is not None and found[1] is None


def _on_a_date(typed: str, zone: tzinfo | None) -> datetime:
    if not re.search(r"\d:\d|\d ?[ap]\.?m", typed, re.IGNORECASE):
        raise ValueError("a date alone would mean midnight")
    return parse_time(typed, zone)


def _after(text: str, now: datetime) -> datetime | None:
    with suppress(Unreadable):
        if text[-1:].isalpha():
            return now + timedelta(seconds=parse_duration(text.removeprefix("in ").lstrip("+")))
    return None


def _next_time_of_day(text: str, now: datetime, zone: tzinfo | None) -> datetime | None:
    found = _DAY_AND_TIME.fullmatch(text)
    if found is None:
        return None
    day, hour, minute, half = found[1], int(found[2]), found[3], found[4]
    if not (minute or half) or (half and not 1 <= hour <= 12):
        raise ValueError("the hour could be in the morning or in the evening")
    clock = time(hour % 12 + 12 * (half == "p") if half else hour, int(minute or 0))
    today = now.astimezone(zone).date()
    days = [today + timedelta(days=number) for number in range(8)]
    if day in ("today", "tomorrow"):
        days = [days[day == "tomorrow"]]
    elif day:
        days = [each for each in days if _WEEKDAYS[each.weekday()].startswith(day)]
    moments = [parse_time(f"{each} {clock}", zone) for each in days]
    return next((each for each in moments if each > now), moments[-1]) if moments else None
