"""Formats activities and training load as text, for both the operator and the model."""

from .activity import StravaActivity, Stretch
from .settings import Settings, Units
from .training_load import Week, load_of, ratio_of

_LONG = {Units.METRIC: (1000.0, "km"), Units.IMPERIAL: (1609.344, "mi")}
_SHORT = {Units.METRIC: (1.0, "m"), Units.IMPERIAL: (0.3048, "ft")}
_ON_FOOT = ("Run", "Walk", "Hike")
_MOST_SPLITS = 45


def headline(activity: StravaActivity, settings: Settings) -> str:
    """Return one line with an activity's date, name, main figures and load."""
    load = f"load {load_of(activity, settings):.0f}{'' if activity.heart_rate else ' (estimated)'}"
    figures = _stretch(activity, activity.sport, settings.units)
    return f'{activity.day} {activity.sport} "{activity.name}": {figures}, {load}'


def details(activity: StravaActivity, settings: Settings) -> list[str]:
    """Return an activity's headline, climb, power, description and splits as lines."""
    lines = [f"Activity {activity.id}, {headline(activity, settings)}"]
    if activity.climb:
        size, unit = _SHORT[settings.units]
        lines.append(f"Climb: {activity.climb / size:.0f} {unit}")
    if activity.watts:
        lines.append(f"Mean power: {activity.watts:.0f} W")
    if activity.description:
        lines.append(f"Description: {activity.description}")
    for number, split in enumerate(activity.splits[:_MOST_SPLITS], 1):
        lines.append(f"Split {number}: {_stretch(split, activity.sport, settings.units)}")
    if len(activity.splits) > _MOST_SPLITS:
        lines.append(f"Splits left out: {len(activity.splits) - _MOST_SPLITS}")
    return lines


def week_lines(weeks: list[Week], units: Units) -> list[str]:
    """Return a line for each week's training load, and how last week compares."""
    lines = ["Training load (TRIMP), by the week's Monday:"]
    for week in weeks:
        when = f"{week.monday} (so far)" if week is weeks[-1] else str(week.monday)
        line = f"{when}: {week.load:.0f}"
        if week.activities:
            count = "1 activity" if week.activities == 1 else f"{week.activities} activities"
            line += f", from {count}, {_distance(week.metres, units)}, {_clock(week.seconds)}"
        lines.append(line + (f" ({week.estimated} estimated)" if week.estimated else ""))
    if (ratio := ratio_of(weeks)) is not None:
        lines.append(f"Last week was {ratio:.2f} times the mean of the four before it.")
    return lines


def _stretch(stretch: Stretch, sport: str, units: Units) -> str:
    parts = [_clock(stretch.seconds)]
    if stretch.metres and stretch.seconds:
        size, unit = _LONG[units]
        pace = stretch.seconds / (stretch.metres / size)
        is_on_foot = sport.endswith(_ON_FOOT)
        speed = f"{_clock(pace)}/{unit}" if is_on_foot else f"{3600 / pace:.1f} {unit}/h"
        parts = [_distance(stretch.metres, units), *parts, speed]
    if stretch.heart_rate:
        parts.append(f"{stretch.heart_rate:.0f} bpm")
    return ", ".join(parts)


def _distance(metres: float, units: Units) -> str:
    size, unit = _LONG[units]
    return f"{metres / size:.1f} {unit}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )
