"""The heartbeat's settings, and the count of the alerts that it has raised."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import NamedTuple

from hermit.model.fields.field_types import (
    Duration,
    Flag,
    Integer,
    MapOf,
    Name,
    Nested,
    Text,
    Time,
    Word,
    key,
)
from hermit.model.fields.records import record
from hermit.model.fields.time_format import DAY, HOUR


class IdleBehavior(StrEnum):
    WAIT = auto()
    DISCOVER = auto()


@record
class HeartbeatSettings:
    """A regular look at the board. A model goes through HEARTBEAT.md only if something changed."""

    enabled: bool = key(Flag(), "Whether there is one.", True)
    every: float = key(Duration(), "How often, within `active_hours`.", 2 * HOUR, minimum=1)
    profile: str | None = key(Name(), "Who does it. Default: `default_profile`.", None)
    model: str | None = key(Word(), "Default: `haiku` for Claude, else the profile's.", None)
    stale_threshold: float = key(
        Duration(), "Report a card with no progress for this long.", 2 * HOUR, exclusiveMinimum=0
    )
    waiting_timeout: float = key(
        Duration(), "Report a question with no answer for this long.", DAY, exclusiveMinimum=0
    )


@record
class OpenAlert:
    text: str = key(Text(), "What is amiss, as last seen.")
    since: datetime = key(Time(), "When it was first seen, and told.")
    seen: int = key(Integer(), "How many heartbeats have seen it.", 1)


@record
class HeartbeatRun:
    """The last time that a model was asked."""

    at: datetime = key(Time(), "When.")
    inputs: str = key(Word(), "A hash of what it went by.")
    card: str | None = key(Word(), "Its card, until the answer has been read.", None)


@record
class HeartbeatState:
    """Where the heartbeat has got to."""

    at: datetime = key(Time(), "The last heartbeat, or when the home was first watched.")
    check: HeartbeatRun | None = key(Nested(HeartbeatRun), "Through HEARTBEAT.md.", None)
    discovery: HeartbeatRun | None = key(Nested(HeartbeatRun), "Against OPERATOR.md.", None)
    by_code: dict[str, OpenAlert] = key(MapOf(Nested(OpenAlert)), "Alerts that code found.", {})
    by_model: dict[str, OpenAlert] = key(MapOf(Nested(OpenAlert)), "Those of the checklist.", {})
    digest_at: datetime | None = key(Time(), "When open alerts were last listed.", None)


class CountedAlerts(NamedTuple):
    alerts: dict[str, OpenAlert]
    new: list[str]


def count(
    before: Mapping[str, OpenAlert], found: Mapping[str, str], now: datetime
) -> CountedAlerts:
    """An alert that is not found again has cleared."""
    alerts = {
        name: replace(before[name], text=text, seen=before[name].seen + 1)
        if name in before
        else OpenAlert(text=text, since=now)
        for name, text in found.items()
    }
    return CountedAlerts(alerts, [name for name in found if name not in before])


def due_for_digest(pulse: HeartbeatState, now: datetime) -> list[OpenAlert]:
    a_day_ago = now - timedelta(days=1)
    alerts = [*pulse.by_code.values(), *pulse.by_model.values()]
    is_due = any(max(each.since, pulse.digest_at or each.since) <= a_day_ago for each in alerts)
    return alerts if is_due else []
