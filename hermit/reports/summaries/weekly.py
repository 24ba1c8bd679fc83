"""Computes the weekly report, which compares the last seven days with the seven before."""

from datetime import tzinfo

from hermit.budget.costs import CostGrouping, CostTotal, sums
from hermit.budget.view import price_text
from hermit.model.fields.records import record
from hermit.model.fields.time_format import local_time
from hermit.model.text import share
from hermit.reports.summaries import attention_items, short_lines
from hermit.reports.summaries.activity import Activity
from hermit.reports.summaries.attention_items import AttentionItem, AttentionItems
from hermit.reports.summaries.fragility import FragileArea, fragile_areas
from hermit.reports.summaries.health import fragile_lines, lessons_in
from hermit.reports.summaries.track_record import Figures, FinishedCard, charges_in, weeks_until
from hermit.store.scan.home_state import HomeState
from hermit.views.overview import Overview


@record
class Weekly:
    """The contents of the weekly report."""

    needs: AttentionItems
    figures: Figures
    week_before: Figures
    cost_by_source: list[CostTotal]  # dearest first
    finished: list[FinishedCard]
    fragile: list[FragileArea]
    skipped: list[AttentionItem]
    decided: list[AttentionItem]
    lessons: list[AttentionItem]
    unreadable: list[str]


def weekly_of(state: HomeState) -> Weekly:
    """Compute the weekly report for the seven days up to now."""
    before, week = weeks_until(state.now, 2)
    activity = Activity(state, before.since)
    sessions = activity.sessions_in(week)
    return Weekly(
        needs=attention_items.needs_of(Overview(state)),
        figures=activity.figures(week),
        week_before=activity.figures(before),
        cost_by_source=sums(charges_in(sessions), CostGrouping.SOURCE),
        finished=[each for each in activity.finishes if week.holds(each.at)],
        fragile=fragile_areas(sessions),
        skipped=list(attention_items.skipped_routines(state, week)),
        decided=attention_items.decided_proposals(state, week),
        lessons=lessons_in(sessions),
        unreadable=activity.unreadable,
    )


def _compared(name: str, now: float | None, before: float | None, if_none: str) -> str:
    """Return a sentence with this week's percentage and the previous week's."""
    now_text, before_text = (if_none if each is None else share(each) for each in (now, before))
    return f"{name}: {now_text} ({before_text} the week before)."


def weekly_lines(weekly: Weekly, zone: tzinfo | None) -> list[str]:
    """Return the weekly report as text."""
    week, before = weekly.figures, weekly.week_before
    figures = short_lines.work(week)
    spent, spent_before = price_text(week.cost), price_text(before.cost)
    figures.append(f"Spent {spent} ({spent_before} the week before).")
    if before.has_work:
        figures += [
            _compared("Failure rate", week.failure_rate, before.failure_rate, "no attempts"),
            _compared("Finished without you", week.autonomy, before.autonomy, "no card finished"),
        ]
    costs = [f"{each.name}: {price_text(each)}" for each in weekly.cost_by_source]
    return short_lines.joined(
        [f"The week since {local_time(week.since, zone)}"],
        short_lines.needs(weekly.needs),
        figures,
        short_lines.part("Spent by source", costs),
        short_lines.finished(weekly.finished),
        fragile_lines(weekly.fragile),
        short_lines.titled_list("Skipped routines", weekly.skipped),
        short_lines.decided(weekly.decided),
        short_lines.titled_list("Lessons", weekly.lessons),
        short_lines.unreadable(weekly.unreadable),
    )
