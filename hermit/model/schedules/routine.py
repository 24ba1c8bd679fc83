"""The routine: a file that creates a card, or sends a report, on a schedule."""

from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from enum import StrEnum, auto
from itertools import count

from hermit.model.cards.template import Template
from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import Choice, Duration, Flag, Text, key
from hermit.model.fields.records import record
from hermit.model.schedules.schedule import Cron, cron_times

_ZONE_KEYS = ("timezone", "time_zone", "tz", "zone")


class Report(StrEnum):
    """The reports that a routine can send."""

    STATUS = auto()
    COST = auto()
    BRIEF = auto()
    WEEKLY = auto()
    HEALTH = auto()
    EVOLUTION = auto()
    DOCTOR = auto()


class Chore(StrEnum):
    """Hermit's own jobs that a routine can start. Each uses a model only if there is work to do."""

    REFLECT = auto()
    DISTIL = auto()


@record
class Routine(Template):
    """A card's fields, and when to make that card. Its file name is its name."""

    schedule: str | None = key(
        Cron(), "When it runs, as a cron schedule in the config's `timezone`.", None
    )
    every: float | None = key(
        Duration(), "How often it runs, instead of a `schedule`.", None, minimum=1
    )
    late: float | None = key(
        Duration(), "How late a slot may fire. Default: half the interval, at most 12h.", None
    )
    precheck: str | None = key(
        Text(),
        "A command: exit 0 makes the card, with its output, and exit 1 does not.",
        None,
        power=True,
    )
    batch: bool = key(
        Flag(), "Share one card with similar routines that are due at the same time.", False
    )
    notify: bool = key(Flag(), "Send you the summary of each of its cards.", True)
    report: Report | None = key(Choice(Report), "Send this report, and make no card.", None)
    chore: Chore | None = key(
        Choice(Chore),
        "Run this job of Hermit's own, if there is work for it, instead of making a card.",
        None,
    )

    def check(self) -> None:
        """Raise `Unreadable` if the schedule is missing, or if two keys conflict."""
        Template.check(self)
        if self.schedule and self.every:
            raise Unreadable("it has both `schedule` and `every`; keep one", self.lines["every"])
        if not (self.schedule or self.every):
            raise Unreadable("say when it runs: add `schedule: 0 9 * * *`, or `every: 2h`")
        if zones := [name for name in _ZONE_KEYS if name in self.lines]:
            message = "a routine has no zone of its own; set `timezone` in state/config.yaml"
            raise Unreadable(message, self.lines[zones[0]])
        given = [name for name in ("report", "chore", "flow", "run", "body") if getattr(self, name)]
        if self.is_upkeep and len(given) > 1:
            message = (
                f"with `{given[0]}` it makes no card of its own, so `{given[1]}` would be lost"
            )
            raise Unreadable(f"{message}; keep one", self.lines[given[0]])

    @property
    def is_upkeep(self) -> bool:
        """Return whether the routine sends a report or does a chore, instead of making a card."""
        return bool(self.report or self.chore)

    def times(self, after: datetime, anchor: datetime, zone: tzinfo | None) -> Iterator[datetime]:
        """Yield the times after `after` at which the routine is due, without end.

        The intervals of `every` are counted from `anchor`.
        """
        if self.schedule:
            return cron_times(self.schedule, after, zone)
        step = timedelta(milliseconds=round((self.every or 0) * 1000))
        return (anchor + step * number for number in count((after - anchor) // step + 1))
