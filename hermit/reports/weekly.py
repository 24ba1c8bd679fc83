"""The last seven days, beside the seven before."""

from dataclasses import dataclass
from datetime import tzinfo

from hermit.model.costs import By, Sum, sums
from hermit.model.fragility import Fragile, fragile_areas
from hermit.model.spelling import local_time
from hermit.model.track_record import Figures, Finish, charges_in, weeks_until
from hermit.reports import matters, short_lines
from hermit.reports.activity import Activity
from hermit.reports.cost_view import price_text
from hermit.reports.health import fragile_lines, lessons_in
from hermit.reports.matters import Matter, Needs
from hermit.reports.overview import Overview
from hermit.reports.short_lines import share
from hermit.store.survey import Survey


@dataclass(frozen=True, kw_only=True)
class Weekly:
    needs: Needs
    figures: Figures
    week_before: Figures
    cost_by_source: list[Sum]  # dearest first
    finished: list[Finish]
    fragile: list[Fragile]
    skipped: list[Matter]
    decided: list[Matter]
    lessons: list[Matter]
    unreadable: list[str]


def weekly_of(survey: Survey) -> Weekly:
    before, week = weeks_until(survey.now, 2)
    activity = Activity(survey, before.since)
    sessions = activity.sessions_in(week)
    return Weekly(
        needs=matters.needs_of(Overview(survey)),
        figures=activity.figures(week),
        week_before=activity.figures(before),
        cost_by_source=sums(charges_in(sessions), By.SOURCE),
        finished=[each for each in activity.finishes if week.holds(each.at)],
        fragile=fragile_areas(sessions),
        skipped=list(matters.skipped_routines(survey, week)),
        decided=matters.decided_proposals(survey, week),
        lessons=lessons_in(sessions),
        unreadable=activity.unreadable,
    )


def weekly_lines(weekly: Weekly, zone: tzinfo | None) -> list[str]:
    week, before = weekly.figures, weekly.week_before
    figures = short_lines.work(week)
    spent, spent_before = price_text(week.cost), price_text(before.cost)
    figures.append(f"Spent {spent}, after {spent_before} the week before.")
    if before.has_work:
        figures += [
            f"Failure rate {share(week.failure_rate)}, after {share(before.failure_rate)}.",
            f"Autonomy {share(week.autonomy)}, after {share(before.autonomy)}.",
        ]
    costs = [f"{each.name}: {price_text(each)}" for each in weekly.cost_by_source]
    return short_lines.joined(
        [f"The week since {local_time(week.since, zone)}"],
        short_lines.needs(weekly.needs),
        figures,
        short_lines.part("Spent by source", costs),
        short_lines.finished(weekly.finished),
        fragile_lines(weekly.fragile),
        short_lines.matters("Skipped routines", weekly.skipped),
        short_lines.matters("Proposals decided", weekly.decided),
        short_lines.matters("Lessons", weekly.lessons),
        short_lines.unreadable(weekly.unreadable),
    )
