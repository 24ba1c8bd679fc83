"""Computes Banister's training impulse (TRIMP) by week. The pack's page cites the formula."""

import math
from dataclasses import dataclass
from datetime import date, timedelta

from .activity import StravaActivity
from .settings import Settings, Weighting

WHOLE_WEEKS = 5  # the last, and the four that it is compared with
_CURVES = {Weighting.MALE: (0.64, 1.92), Weighting.FEMALE: (0.86, 1.67)}


@dataclass(frozen=True, kw_only=True)
class Week:
    """The totals of one week's activities."""

    monday: date
    activities: int
    estimated: int  # how many of them have no heart rate
    metres: float
    seconds: int
    load: float


def load_of(activity: StravaActivity, settings: Settings) -> float:
    """Return an activity's training load, assuming an effort if it has no heart rate."""
    effort = settings.assumed_effort / 100
    if activity.heart_rate:
        reserve = settings.max_heart_rate - settings.resting_heart_rate
        effort = (activity.heart_rate - settings.resting_heart_rate) / reserve
    effort = min(max(effort, 0), 1)
    factor, exponent = _CURVES[settings.weighting]
    return activity.seconds / 60 * effort * factor * math.exp(exponent * effort)


def first_monday(today: date) -> date:
    """Return the first day of the weeks that are reported."""
    return today - timedelta(days=today.weekday(), weeks=WHOLE_WEEKS)


def weeks_of(activities: list[StravaActivity], today: date, settings: Settings) -> list[Week]:
    """Return the totals of each reported week, oldest first. The last is this week so far."""
    weeks = []
    for number in range(WHOLE_WEEKS + 1):
        monday = first_monday(today) + timedelta(weeks=number)
        own = [each for each in activities if 0 <= (each.day - monday).days < 7]
        week = Week(
            monday=monday,
            activities=len(own),
            estimated=sum(1 for each in own if not each.heart_rate),
            metres=sum(each.metres for each in own),
            seconds=sum(each.seconds for each in own),
            load=round(sum(load_of(each, settings) for each in own), 1),
        )
        weeks.append(week)
    return weeks


def ratio_of(weeks: list[Week]) -> float | None:
    """Return last week's load divided by the mean of the weeks before, or None if that is 0."""
    *before, last, _ = weeks
    mean = sum(each.load for each in before) / len(before)
    return round(last.load / mean, 2) if mean else None
