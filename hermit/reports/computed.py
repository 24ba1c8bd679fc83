"""The reports that a routine can send. Code writes them, so they cost nothing."""

from dataclasses import replace

from hermit.model.routine import Report
from hermit.model.track_record import WEEK
from hermit.reports import told
from hermit.reports.activity import read_some
from hermit.reports.brief import brief_lines, brief_of, occasion_now, usual_start
from hermit.reports.checkup import checkup, checkup_lines
from hermit.reports.cost_view import Costs, cost_lines
from hermit.reports.evolution import USUAL_WEEKS, evolution_lines, evolution_of
from hermit.reports.health import health_lines, health_of
from hermit.reports.news import FINDERS
from hermit.reports.overview import Overview
from hermit.reports.status import status_lines
from hermit.reports.terminal import Terminal
from hermit.reports.weekly import weekly_lines, weekly_of
from hermit.store.survey import Survey


def report_text(survey: Survey, report: Report) -> str:
    """For a person who asks. It changes nothing about what a routine will say."""
    return "\n".join(_lines(survey, report))


def _lines(survey: Survey, report: Report) -> list[str]:
    zone = survey.board.config.zone
    match report:
        case Report.STATUS:
            return status_lines(Overview(survey), Terminal())
        case Report.COST:
            return cost_lines(Costs(survey), Terminal())
        case Report.BRIEF:
            return brief_lines(brief_of(survey, occasion_now(survey)), zone)
        case Report.WEEKLY:
            return weekly_lines(weekly_of(survey), zone)
        case Report.HEALTH:
            return health_lines(health_of(survey))
        case Report.EVOLUTION:
            return evolution_lines(evolution_of(survey), zone)
        case Report.DOCTOR:
            return checkup_lines("Findings", checkup(survey))


def is_quick(survey: Survey, report: Report) -> bool:
    """False while a long history is not cached, as after an upgrade. Each call reads some more."""
    return report not in FINDERS or read_some(survey, survey.now - WEEK * USUAL_WEEKS)


def news_of(survey: Survey, report: Report) -> str | None:
    """For a routine. It is news again until `note_told` is called."""
    if report not in FINDERS:
        return report_text(survey, report)
    before = told.load(survey.home, report)
    if before.at and before.at > survey.now:  # the clock was set back
        before = replace(before, at=None)
    lines, marks = FINDERS[report](survey, before)
    # After a silence the next report goes on from the same moment, so no cost is left out.
    at = survey.now if lines else before.at or usual_start(survey, occasion_now(survey))
    told.propose(survey.home, report, told.Told(at=at, marks=tuple(sorted(marks))))
    if not lines:
        note_told(survey, report)  # what has gone is forgotten, and is news if it comes back
    return "\n".join(lines) or None


def note_told(survey: Survey, report: Report) -> None:
    """Call it once the text of `news_of` is in the outbox."""
    told.confirm(survey.home, report)
