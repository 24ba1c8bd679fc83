"""Produces the text of the reports that a routine can send.

No model is called, so they cost nothing.
"""

from dataclasses import replace

from hermit.budget.view import Costs, cost_lines
from hermit.model.schedules.routine import Report
from hermit.reports.doctor.scheduled import checkup, checkup_lines
from hermit.reports.summaries import reported_items
from hermit.reports.summaries.activity import read_some
from hermit.reports.summaries.brief import brief_lines, brief_of, brief_type_now, usual_start
from hermit.reports.summaries.evolution import USUAL_WEEKS, evolution_lines, evolution_of
from hermit.reports.summaries.health import health_lines, health_of
from hermit.reports.summaries.news import FINDERS
from hermit.reports.summaries.track_record import WEEK
from hermit.reports.summaries.weekly import weekly_lines, weekly_of
from hermit.store.scan.home_state import HomeState
from hermit.system.terminal import Terminal
from hermit.views.overview import Overview
from hermit.views.status import status_lines


def report_text(state: HomeState, report: Report) -> str:
    """Return a report in full, without changing what a routine will later count as news."""
    return "\n".join(_lines(state, report))


def _lines(state: HomeState, report: Report) -> list[str]:
    zone = state.board.config.zone
    match report:
        case Report.STATUS:
            return status_lines(Overview(state), Terminal())
        case Report.COST:
            return cost_lines(Costs(state), Terminal())
        case Report.BRIEF:
            return brief_lines(brief_of(state, brief_type_now(state)), zone)
        case Report.WEEKLY:
            return weekly_lines(weekly_of(state), zone)
        case Report.HEALTH:
            return health_lines(health_of(state))
        case Report.EVOLUTION:
            return evolution_lines(evolution_of(state), zone)
        case Report.DOCTOR:
            return checkup_lines("Findings", checkup(state))


def is_quick(state: HomeState, report: Report) -> bool:
    """Return whether a report can be computed quickly, and cache more history if not.

    It is false while a long history is not cached, as after an upgrade.
    """
    return report not in FINDERS or read_some(state, state.now - WEEK * USUAL_WEEKS)


def news_of(state: HomeState, report: Report) -> str | None:
    """Return a report's text for a routine to send, or None if it has nothing new.

    The same items stay new until `note_sent` is called.
    """
    if report not in FINDERS:
        return report_text(state, report)
    before = reported_items.load(state.home, report)
    if before.at and before.at > state.now:  # the clock was set back
        before = replace(before, at=None)
    lines, marks = FINDERS[report](state, before)
    # After a silence the next report goes on from the same moment, so no cost is left out.
    at = state.now if lines else before.at or usual_start(state, brief_type_now(state))
    reported_items.propose(
        state.home, report, reported_items.ReportedItems(at=at, marks=tuple(sorted(marks)))
    )
    if not lines:
        note_sent(state, report)  # what has gone is forgotten, and is news if it comes back
    return "\n".join(lines) or None


def note_sent(state: HomeState, report: Report) -> None:
    """Record that the text from `news_of` has been sent.

    Call this once that text is in the outbox.
    """
    reported_items.confirm(state.home, report)
