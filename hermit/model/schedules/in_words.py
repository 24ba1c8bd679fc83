"""Puts schedules, intervals and coming times into plain words, such as `weekdays at 08:00`."""

import calendar
from collections.abc import Sequence
from datetime import datetime, tzinfo
from itertools import pairwise

from hermit.model.fields.time_format import DAY, HOUR, MINUTE
from hermit.model.schedules.schedule import CronFields, fields_of
from hermit.model.text import counted

_MOST_TIMES = 6  # in a day; more are described by their interval
_UNITS = (("week", 7 * DAY), ("day", DAY), ("hour", HOUR), ("minute", MINUTE))
_NAMED_DAYS = {(1, 2, 3, 4, 5): "weekdays", (0, 6): "weekends"}


def timing_in_words(schedule: str | None, every: float | None) -> str:
    """Return a cron schedule in words, or without one, an interval in seconds."""
    if schedule is None:
        return _interval(every or 0)
    fields = fields_of(schedule)
    if fields is None or (times := _times(fields.minutes, fields.hours)) is None:
        return f"on the schedule `{schedule}`"
    days = _days(fields)
    if times.startswith("at "):
        return f"{days or 'every day'} {times}"
    return f"{days}, {times}" if days else times


def coming_time_in_words(moment: datetime, now: datetime, zone: tzinfo | None) -> str:
    """Return a time such as `today at 17:00` or `on Monday 18 January at 08:00`."""
    local, today = moment.astimezone(zone), now.astimezone(zone).date()
    year = f" {local.year}" if local.year != today.year else ""
    near = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((local.date() - today).days)
    return f"{near or f'on {local:%A} {local.day} {local:%B}{year}'} at {local:%H:%M}"


def _interval(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds % each[1] == 0), ("second", 1))
    return f"every {unit}" if seconds == size else f"every {counted(round(seconds / size), unit)}"


def _times(minutes: Sequence[int], hours: Sequence[int]) -> str | None:
    """Return the times within a day, or None if they follow no simple pattern."""
    times = [hour * 60 + minute for hour in hours for minute in minutes]
    clocks = [f"{each // 60:02}:{each % 60:02}" for each in times]
    if len(times) <= _MOST_TIMES:
        return f"at {_listed(clocks)}"
    gaps = {later - earlier for earlier, later in pairwise(times)}
    if len(gaps) > 1:
        return None
    gap = gaps.pop()
    is_all_day = times[0] == 0 and times[-1] + gap == 24 * 60
    return _interval(gap * MINUTE) + ("" if is_all_day else f" from {clocks[0]} to {clocks[-1]}")


def _days(fields: CronFields) -> str:
    """Return the days of a schedule, or "" if it has every day."""
    names = [f"{calendar.day_name[day]}s" for day in sorted((n - 1) % 7 for n in fields.weekdays)]
    weekdays = _NAMED_DAYS.get(fields.weekdays) or _listed(names)
    months = _listed([calendar.month_name[each] for each in fields.months])
    if not fields.days:
        return f"{weekdays or 'every day'} in {months}" if months else weekdays
    days = f"the {_listed(list(map(_ordinal, fields.days)))} of {months or 'each month'}"
    if not weekdays:
        return days
    return f"{days}, and {weekdays}" + (f" in {months}" if months else "")


def _ordinal(day: int) -> str:
    return (
        f"{day}{'th' if day in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
    )


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
