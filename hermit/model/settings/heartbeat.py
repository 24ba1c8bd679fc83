"""The heartbeat's settings, and its state: when it last ran, and which alerts are open."""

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
    """Return whether an idle home only waits, or has an agent search for work to suggest."""

    WAIT = auto()
    DISCOVER = auto()


@record
class HeartbeatSettings:
    """A regular check of the board. A model reads HEARTBEAT.md only if something is due."""

    enabled: bool = key(Flag(), "Whether the heartbeat runs.", True)
    every: float = key(Duration(), "How often, within `active_hours`.", 2 * HOUR, minimum=1)
    profile: str | None = key(
        Name(), "The profile that goes through the checklist. Default: `default_profile`.", None
    )
    model: str | None = key(Word(), "Default: `haiku` for Claude, else the profile's.", None)
    stale_threshold: float = key(
        Duration(), "Report a card with no progress for this long.", 2 * HOUR, exclusiveMinimum=0
    )
    waiting_timeout: float = key(
        Duration(), "Report a question with no answer for this long.", DAY, exclusiveMinimum=0
    )


@record
class OpenAlert:
    """An alert that a heartbeat has raised, and that has not cleared yet."""

    text: str = key(Text(), "What is amiss, as last seen.")
    since: datetime = key(Time(), "When it was first seen and reported.")
    seen: int = key(Integer(), "How many heartbeats have seen it.", 1)


@record
class HeartbeatRun:
    """The last time that the heartbeat gave a card to a model, and with which inputs."""

    at: datetime = key(Time(), "When the model was asked.")
    inputs: str = key(Word(), "A hash of what the model was given.")
    card: str | None = key(Word(), "Its card, until the answer has been read.", None)


@record
class HeartbeatState:
    """What the heartbeat remembers between runs: their times, and the open alerts."""

    at: datetime = key(Time(), "The last heartbeat, or when the home was first watched.")
    check: HeartbeatRun | None = key(
        Nested(HeartbeatRun),
        "The last run through the lines of HEARTBEAT.md that have no interval, with the card of "
        "the last check of any lines.",
        None,
    )
    asked_at: datetime | None = key(Time(), "When that card was made.", None)
    unanswered: int = key(Integer(), "Checks in a row that have not been answered.", 0)
    checked: dict[str, datetime] = key(
        MapOf(Time()), "When each line with an interval was last checked, by its hash.", {}
    )
    discovery: HeartbeatRun | None = key(
        Nested(HeartbeatRun), "The last search for work that OPERATOR.md calls for.", None
    )
    by_code: dict[str, OpenAlert] = key(MapOf(Nested(OpenAlert)), "Alerts that code found.", {})
    by_model: dict[str, OpenAlert] = key(
        MapOf(Nested(OpenAlert)), "Alerts that a model found with the checklist.", {}
    )
    digest_at: datetime | None = key(Time(), "When open alerts were last listed.", None)


class CountedAlerts(NamedTuple):
    """The alerts that are open after a heartbeat, and the names of the new ones."""

    alerts: dict[str, OpenAlert]
    new: list[str]


def count(
    before: Mapping[str, OpenAlert], found: Mapping[str, str], now: datetime
) -> CountedAlerts:
    """Update the open alerts with those just `found`. One that is not found again has cleared."""
    alerts = {
        name: replace(before[name], text=text, seen=before[name].seen + 1)
        if name in before
        else OpenAlert(text=text, since=now)
        for name, text in found.items()
    }
    return CountedAlerts(alerts, [name for name in found if name not in before])


def due_for_digest(state: HeartbeatState, now: datetime) -> list[OpenAlert]:
    """Return all open alerts if one has gone a day without being reported, or else none."""
    a_day_ago = now - timedelta(days=1)
    alerts = [*state.by_code.values(), *state.by_model.values()]
    is_due = any(max(each.since, state.digest_at or each.since) <= a_day_ago for each in alerts)
    return alerts if is_due else []
