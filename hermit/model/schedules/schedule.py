"""Parses cron schedules, and computes their times in a time zone.

When the clocks change, a skipped time is due at the end of the gap, and a repeated time only once.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import FieldType

_ALIASES = ("hourly", "daily", "weekly", "monthly", "yearly", "annually", "midnight")
_A_LEAP_YEAR = datetime(2028, 1, 1)  # noqa: DTZ001
_RANDOM_FIELD = re.compile(r"\b[rh]\b")


class Cron(FieldType):
    """A field type for a cron schedule of five fields, or an alias such as `daily`."""

    expects = "five cron fields, such as `0 9 * * mon-fri`, or `daily`"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        from croniter import CroniterBadDateError, CroniterError, croniter

        text = " ".join(typed.lower().split())
        if text.removeprefix("@") in _ALIASES:
            return "@" + text.removeprefix("@")
        # Tools disagree on where a sixth field goes, and a random one differs at each reading.
        if len(text.split()) != 5 or _RANDOM_FIELD.search(text):
            return super().parse(typed, zone)
        try:
            croniter(text, _A_LEAP_YEAR).get_next(datetime)
        except CroniterBadDateError:
            raise Unreadable(f"`{text}` never comes; correct its day or its month") from None
        except (CroniterError, ValueError):
            return super().parse(typed, zone)
        return text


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
    from croniter import croniter

    wall_times = croniter(schedule, wall_time(after, zone))
    while True:
        moment = moment_of(wall_times.get_next(datetime), zone)
        if moment > after:
            yield (after := moment)
