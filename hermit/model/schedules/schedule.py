"""Parses cron schedules, and computes their times in a time zone.

When the clocks change, a skipped time is due at the end of the gap, and a repeated time only once.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import FieldType

_ALIASES = ("hourly", "daily", "weekly", "monthly", "yearly", "annually", "midnight")
_A_LEAP_YEAR = datetime(2028, 1, 1)  # noqa: DTZ001
_MONTHS, _DAYS = "jan feb mar apr may jun jul aug sep oct nov dec", "sun mon tue wed thu fri sat"
_RANGE_OF_ONE = re.compile(r"\b0*(\d+)-0*\1\b(?:/0*[1-9]\d*)?")
_RANDOM_FIELD = re.compile(r"\b[rh]\b")


class Cron(FieldType):
    """A field type for a cron schedule of five fields, or an alias such as `daily`."""

    expects = "five cron fields, such as `0 9 * * mon-fri`, or `daily`"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        from croniter import CroniterBadDateError, CroniterError

        text = " ".join(typed.lower().split())
        if text.removeprefix("@") in _ALIASES:
            return "@" + text.removeprefix("@")
        # Tools disagree on where a sixth field goes, and a random one differs at each reading.
        if len(text.split()) != 5 or _RANDOM_FIELD.search(text):
            return super().parse(typed, zone)
        try:
            _iterator(text, _A_LEAP_YEAR).get_next(datetime)
        except CroniterBadDateError:
            raise Unreadable(f"`{text}` never comes; correct its day or its month") from None
        except (CroniterError, ValueError):
            return super().parse(typed, zone)
        return text


def _iterator(schedule: str, after: datetime) -> Any:
    """Return croniter's iterator for a schedule, made to read it as crontab(5) does.

    croniter takes a range such as `3-3` for the whole cycle, and ends `1/2` on Saturday. By default
    it also takes a day field that starts with `*`, such as `*/2`, for a restricted one.
    """
    from croniter import croniter

    fields = schedule.split()
    if len(fields) == 5:
        fields[3:] = _as_numbers(fields[3], _MONTHS, 1), _as_numbers(fields[4], _DAYS, 0)
        fields[4] = re.sub(r"(?<![^,])([1-7])/", r"\1-7/", fields[4])
    text = _RANGE_OF_ONE.sub(r"\1", " ".join(fields))
    return croniter(text, after, implement_cron_bug=True)


def _as_numbers(field: str, names: str, first: int) -> str:
    listed = names.split()
    return re.sub("|".join(listed), lambda name: str(listed.index(name[0]) + first), field)


class CronFields(NamedTuple):
    """The values of a schedule's five fields. Days, months and weekdays are empty if all count."""

    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: tuple[int, ...]
    months: tuple[int, ...]
    weekdays: tuple[int, ...]  # Sunday is 0. A day counts if it is in `days` or in these


def fields_of(schedule: str) -> CronFields | None:
    """Return the values of a schedule's fields, or None if lists of numbers cannot express it."""
    typed = schedule.split()
    has_both_days = len(typed) == 5 and "*" not in (typed[2], typed[4])
    if re.search(r"#|(?<![a-z])l|\dw", schedule) or (has_both_days and "*" in typed[2] + typed[4]):
        return None
    expanded = _iterator(schedule, _A_LEAP_YEAR).expanded
    values = [() if each == ["*"] else tuple(each) for each in expanded]
    minutes, hours, days, months, weekdays = values
    if has_both_days and not (days and weekdays and len(days) < 31 and len(weekdays) < 7):
        days = weekdays = ()
    return CronFields(
        minutes or tuple(range(60)), hours or tuple(range(24)), days, months, weekdays
    )


def wall_time(moment: datetime, zone: tzinfo | None) -> datetime:
    """Return what a clock in `zone` shows at this moment, as a naive datetime."""
    return moment.astimezone(zone).replace(tzinfo=None, fold=0)


def moment_of(wall: datetime, zone: tzinfo | None) -> datetime:
    """Return the UTC time at which a clock in `zone` first shows `wall`, or jumps past it."""
    while wall_time(moment := wall.replace(tzinfo=zone).astimezone(UTC), zone) != wall:
        wall += timedelta(minutes=1)  # the clocks skipped it
    return moment


def cron_times(schedule: str, after: datetime, zone: tzinfo | None) -> Iterator[datetime]:
    """Yield the times of a cron schedule after `after`, without end.

    croniter is given no zone, since with one it yields a repeated time twice.
    """
    wall_times = _iterator(schedule, wall_time(after, zone))
    while True:
        moment = moment_of(wall_times.get_next(datetime), zone)
        if moment > after:
            yield (after := moment)
