"""Computes the evolution report: cost, failure rate and autonomy, week by week."""

from collections.abc import Sequence
from datetime import tzinfo
from itertools import dropwhile

from hermit.budget.view import price_text
from hermit.model.fields.records import record
from hermit.model.text import counted, share
from hermit.reports.summaries import short_lines
from hermit.reports.summaries.activity import Activity
from hermit.reports.summaries.track_record import Figures, weeks_until
from hermit.store.scan.home_state import HomeState

USUAL_WEEKS, MOST_WEEKS = 8, 52
_BARS, _NO_FIGURE = "▁▂▃▄▅▆▇█", "·"


@record
class Evolution:
    """The contents of the evolution report."""

    weeks: list[Figures]  # oldest first, from the first in which anything happened
    unreadable: list[str]


def evolution_of(state: HomeState, weeks: int = USUAL_WEEKS) -> Evolution:
    """Compute the totals of each of the last `weeks` weeks."""
    spans = weeks_until(state.now, weeks)
    activity = Activity(state, spans[0].since)
    figures = map(activity.figures, spans)
    begun = dropwhile(lambda week: not (week.has_work or week.cost.sessions), figures)
    return Evolution(weeks=list(begun), unreadable=activity.unreadable)


def sparkline(figures: Sequence[float | None]) -> str:
    """Return one bar character for each figure, scaled from zero to the highest.

    Only zero gets the lowest bar, and a missing figure is a dot.
    """
    highest, steps = max(filter(None, figures), default=1), len(_BARS) - 1
    return "".join(
        _NO_FIGURE if each is None else _BARS[max(round(each / highest * steps), each > 0)]
        for each in figures
    )


def evolution_lines(evolution: Evolution, zone: tzinfo | None) -> list[str]:
    """Return the evolution report as text: sparklines, and then a row for each week."""
    weeks, unreadable = evolution.weeks, short_lines.unreadable(evolution.unreadable)
    if not weeks:
        return short_lines.joined(["No work was done in these weeks."], unreadable)
    last = weeks[-1]
    # The bars come first, so that they line up in any font.
    trends = [
        f"{sparkline([each.cost.cost_usd for each in weeks])} cost {price_text(last.cost)}",
        f"{sparkline([each.failure_rate for each in weeks])} failures {share(last.failure_rate)}",
        f"{sparkline([each.autonomy for each in weeks])} autonomy {share(last.autonomy)}",
        f"{sparkline([each.finished for each in weeks])} finished {last.finished:,}",
    ]
    rows = [
        f"{each.until.astimezone(zone):%m-%d}: {price_text(each.cost)}, "
        f"{share(each.failure_rate)}, {share(each.autonomy)}, {each.finished:,}"
        for each in reversed(weeks)
    ]
    return short_lines.joined(
        [f"{counted(len(weeks), 'week')}, with the latest week's figures", *trends],
        ["Week ending: cost, failures, autonomy, finished", *rows],
        unreadable,
    )
