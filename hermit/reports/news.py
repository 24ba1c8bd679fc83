"""Whether a report has anything new to say, given what was told the last time."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from hermit.model.routine import Report
from hermit.model.track_record import WEEK
from hermit.reports.activity import Activity
from hermit.reports.brief import brief_lines, brief_of, occasion_now
from hermit.reports.checkup import checkup, checkup_lines, worth_telling
from hermit.reports.evolution import evolution_lines, evolution_of
from hermit.reports.findings import Finding, Level
from hermit.reports.health import health_lines, health_of
from hermit.reports.matters import Matter
from hermit.reports.told import Told, mark_of, without_figures
from hermit.reports.weekly import weekly_lines, weekly_of
from hermit.store.survey import Survey


class News(NamedTuple):
    lines: list[str]  # none if there is nothing to say
    marks: set[str]  # what counts as told afterwards


def _marks(matters: Iterable[Matter]) -> set[str]:
    """A matter with a time is known by that, since its text may be put differently later."""
    return {
        mark_of(x.kind, x.subject, x.at.timestamp() if x.at else without_figures(x.text))
        for x in matters
        if x.is_news
    }


def _news(lines: list[str], marks: set[str], told: Told, *, has_work: bool = False) -> News:
    return News(lines if has_work or marks.difference(told.marks) else [], marks)


def _brief(survey: Survey, told: Told) -> News:
    brief = brief_of(survey, occasion_now(survey), told.at)
    marks = _marks([*brief.needs.all, *brief.skipped, *brief.decided])
    lines = brief_lines(brief, survey.board.config.zone)
    return _news(lines, marks, told, has_work=brief.figures.has_work or bool(brief.landed))


def _has_work(survey: Survey, told: Told) -> bool:
    return Activity(survey, told.at or survey.now - WEEK).figures().has_work


def _weekly(survey: Survey, told: Told) -> News:
    weekly = weekly_of(survey)
    marks = _marks([*weekly.needs.all, *weekly.skipped, *weekly.decided])
    lines = weekly_lines(weekly, survey.board.config.zone)
    return _news(lines, marks, told, has_work=weekly.figures.has_work and _has_work(survey, told))


def _evolution(survey: Survey, told: Told) -> News:
    if not _has_work(survey, told):
        return News([], set())
    return News(evolution_lines(evolution_of(survey), survey.board.config.zone), set())


def _health(survey: Survey, told: Told) -> News:
    health = health_of(survey)
    marks = _marks([*health.alerts, *health.channel_troubles, *health.stale_proposals])
    marks |= {mark_of("ailing", each.subject) for each in health.ailing_routines}
    marks |= {mark_of(each.area, each.name) for each in health.fragile}
    return _news(health_lines(health), marks, told)


def _marks_of_findings(findings: Iterable[Finding]) -> set[str]:
    """A warning that becomes a fault is news. A fault that becomes a warning is not."""
    return {
        mark_of(level, each.check, without_figures(each.message))
        for each in findings
        for level in (each.level, Level.WARNING)
    }


def _doctor(survey: Survey, told: Told) -> News:
    findings = checkup(survey)
    known = _marks_of_findings(findings).intersection(told.marks)
    new = [x for x in worth_telling(survey, findings) if _marks_of_findings([x]) - known]
    lines = checkup_lines("New findings", new) if new else []
    return News(lines, known | _marks_of_findings(new))


FINDERS: dict[Report, Callable[[Survey, Told], News]] = {
    Report.BRIEF: _brief,
    Report.WEEKLY: _weekly,
    Report.EVOLUTION: _evolution,
    Report.HEALTH: _health,
    Report.DOCTOR: _doctor,
}
