"""An activity's figures, in metres and seconds."""

from dataclasses import dataclass
from datetime import date
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """The distance, time and mean heart rate of an activity, or of one of its splits."""

    metres: float
    seconds: int  # moving
    heart_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class StravaActivity(Stretch):
    """One Strava activity, such as a run or a ride."""

    id: int
    day: date  # the local date where it took place
    name: str = ""
    sport: str = "Workout"
    climb: float = 0
    watts: float | None = None
    description: str = ""
    splits: tuple[Stretch, ...] = ()


def activity_of(given: Any, splits: Any = None) -> StravaActivity:
    """Convert stravalib's summary or detail of an activity. Any figure may be missing."""
    return StravaActivity(
        id=given.id,
        day=(given.start_date_local or given.start_date).date(),
        name=_line(given.name, 120),
        sport=_line(given.sport_type.root, 40) if given.sport_type else "Workout",
        climb=float(given.total_elevation_gain or 0),
        watts=given.average_watts,
        description=_line(getattr(given, "description", None), 400),
        splits=tuple(Stretch(**_figures(each)) for each in splits or ()),
        **_figures(given),
    )


def _figures(given: Any) -> dict[str, Any]:
    return {
        "metres": float(given.distance or 0),
        "seconds": int(given.moving_time or given.elapsed_time or 0),
        "heart_rate": given.average_heartrate or None,
    }


def _line(text: str | None, longest: int) -> str:
    return "".join(filter(str.isprintable, " ".join((text or "").split())))[:longest]
