"""Active hours: a part of each day, which may cross midnight."""

import re
from datetime import datetime, time, timedelta, tzinfo
from typing import Any

from hermit.model.fields.field_types import FieldType
from hermit.model.schedules.schedule import moment_of, wall_time

_CLOCK = r"(\d{1,2})(?:[:.]([0-5]\d))?\s*([ap]m)?"
_RANGE = re.compile(rf"{_CLOCK}\s*(?:[-\u2013\u2014]|to|until)\s*{_CLOCK}")
_ALL_DAY = "00:00-00:00"


class Hours(FieldType):
    """A field type for a range of hours in a day, which is stored as `08:00-23:00`."""

    expects = "hours such as 08:00-23:00, or `always`"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        text = typed.strip().lower()
        if text == "always":
            return _ALL_DAY
        found = _RANGE.fullmatch(text)
        ends = [_clock(*found.groups()[at : at + 3]) for at in (0, 3)] if found else [None]
        return super().parse(typed, zone) if None in ends else "-".join(map(str, ends))


def _clock(hours: str, minutes: str | None, half: str | None) -> str | None:
    """Return a time of day as `HH:MM`, or None if it is invalid. `half` is `am`, `pm` or None."""
    hour = int(hours)
    if hour > (12 if half else 24):
        return None
    if half:
        hour = hour % 12 + (12 if half == "pm" else 0)
    return f"{hour % 24:02}:{minutes or '00'}"


def next_within(hours: str, moment: datetime, zone: tzinfo | None) -> datetime:
    """Return `moment` if it is within the active hours, or else the time when they next begin."""
    start, end = map(time.fromisoformat, hours.split("-"))
    wall = wall_time(moment, zone)
    clock = wall.time()
    if (start <= clock < end) if start < end else (clock >= start or clock < end):
        return moment
    day = wall.date() + timedelta(days=clock > start)
    # In an hour that is repeated, the first of the two beginnings has passed.
    return max(moment_of(datetime.combine(day, start), zone), moment)
