"""Computes when the heartbeat, a timed line of its checklist or an open alert is next due."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from hermit.model.backoff import backoff
from hermit.model.fields.time_format import DAY
from hermit.model.schedules.checklist import ChecklistItem
from hermit.model.settings.active_hours import next_within
from hermit.model.settings.config import Config
from hermit.model.settings.heartbeat import HeartbeatState

_EARLY = 0.1  # a line that is due within this share of its interval joins a check that is made


def next_heartbeat(config: Config, saved: HeartbeatState, now: datetime) -> datetime:
    """Return when the next heartbeat is due, within the home's active hours."""
    due_at = saved.at + timedelta(seconds=config.heartbeat.every)
    return next_within(config.active_hours, max(due_at, now), config.zone)


def item_due_at(item: ChecklistItem, saved: HeartbeatState, now: datetime) -> datetime:
    """Return when a line with an interval is due. A new line is due at once."""
    last = saved.checked.get(item.id)
    return last + timedelta(seconds=item.every or 0) if last and last <= now else now


def items_due(
    items: Sequence[ChecklistItem], saved: HeartbeatState, now: datetime
) -> list[ChecklistItem]:
    """Return the lines with an interval that a check made now should cover."""
    return [
        each
        for each in items
        if each.every
        and item_due_at(each, saved, now) <= now + timedelta(seconds=each.every * _EARLY)
    ]


def next_timed_check(
    config: Config, items: Sequence[ChecklistItem], saved: HeartbeatState, now: datetime
) -> datetime | None:
    """Return when a check is due even if the board stays as it is, or None if none will be.

    An open alert is checked again after half of its age, so one that lasts costs one check a day.
    A check that gave no answer is followed by a wait that doubles each time.
    """
    times = [item_due_at(each, saved, now) for each in items if each.every]
    every, asked_at = config.heartbeat.every, min(saved.asked_at or saved.at, now)
    for alert in saved.by_model.values() if items else ():
        half_its_age = (asked_at - alert.since).total_seconds() / 2
        times.append(asked_at + timedelta(seconds=max(every, min(half_its_age, DAY))))
    if not times:
        return None
    wait = backoff(saved.unanswered, first=every, longest=DAY) if saved.unanswered else 0.0
    earliest = max(now, asked_at + timedelta(seconds=wait))
    return next_within(config.active_hours, max(min(times), earliest), config.zone)
