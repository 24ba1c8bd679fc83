"""Decides whether a report has anything new, given what was reported last time."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from hermit.model.schedules.routine import Report
from hermit.reports.doctor.scheduled import checkup, checkup_lines, findings_to_report
from hermit.reports.summaries.activity import Activity
from hermit.reports.summaries.attention_items import AttentionItem
from hermit.reports.summaries.brief import brief_lines, brief_of, brief_type_now
from hermit.reports.summaries.evolution import evolution_lines, evolution_of
from hermit.reports.summaries.health import health_lines, health_of
from hermit.reports.summaries.reported_items import ReportedItems, fingerprint_of, without_figures
from hermit.reports.summaries.track_record import WEEK
from hermit.reports.summaries.weekly import weekly_lines, weekly_of
from hermit.store.scan.home_state import HomeState
from hermit.views.findings import Finding, Level


class ReportNews(NamedTuple):
    """A report's text if it has news, and the fingerprints of the items in it."""

    lines: list[str]  # none if there is nothing to say
    marks: set[str]  # the fingerprints of what counts as reported afterwards


def _marks(items: Iterable[AttentionItem]) -> set[str]:
    """Return a fingerprint for each item that counts as news.

    An item with a time is identified by that, since its text may be worded differently later.
    """
    return {
        fingerprint_of(x.kind, x.subject, x.at.timestamp() if x.at else without_figures(x.text))
        for x in items
        if x.is_news
    }


def _news(
    lines: list[str], marks: set[str], reported: ReportedItems, *, has_work: bool = False
) -> ReportNews:
    return ReportNews(lines if has_work or marks.difference(reported.marks) else [], marks)


def _brief(state: HomeState, reported: ReportedItems) -> ReportNews:
    brief = brief_of(state, brief_type_now(state), reported.at)
    marks = _marks([*brief.needs.all, *brief.skipped, *brief.decided, *brief.due_today])
    lines = brief_lines(brief, state.board.config.zone)
    return _news(lines, marks, reported, has_work=brief.figures.has_work or bool(brief.landed))


def _has_work(state: HomeState, reported: ReportedItems) -> bool:
    return Activity(state, reported.at or state.now - WEEK).figures().has_work


def _weekly(state: HomeState, reported: ReportedItems) -> ReportNews:
    weekly = weekly_of(state)
    marks = _marks([*weekly.needs.all, *weekly.skipped, *weekly.decided])
    lines = weekly_lines(weekly, state.board.config.zone)
    return _news(
        lines, marks, reported, has_work=weekly.figures.has_work and _has_work(state, reported)
    )


def _evolution(state: HomeState, reported: ReportedItems) -> ReportNews:
    if not _has_work(state, reported):
        return ReportNews([], set())
    return ReportNews(evolution_lines(evolution_of(state), state.board.config.zone), set())


def _health(state: HomeState, reported: ReportedItems) -> ReportNews:
    health = health_of(state)
    marks = _marks([*health.alerts, *health.channel_troubles, *health.stale_proposals])
    marks |= {fingerprint_of("ailing", each.subject) for each in health.ailing_routines}
    marks |= {fingerprint_of(each.area, each.name) for each in health.fragile}
    return _news(health_lines(health), marks, reported)


def _marks_of_findings(findings: Iterable[Finding]) -> set[str]:
    """Return the fingerprints of doctor's findings.

    A fault also gets the fingerprint of the same warning. A warning that becomes a fault is then
    news, and a fault that becomes a warning is not.
    """
    return {
        fingerprint_of(level, each.check, without_figures(each.message))
        for each in findings
        for level in (each.level, Level.WARNING)
    }


def _doctor(state: HomeState, reported: ReportedItems) -> ReportNews:
    findings = checkup(state)
    known = _marks_of_findings(findings).intersection(reported.marks)
    new = [x for x in findings_to_report(state, findings) if _marks_of_findings([x]) - known]
    lines = checkup_lines("New findings", new) if new else []
    return ReportNews(lines, known | _marks_of_findings(new))


FINDERS: dict[Report, Callable[[HomeState, ReportedItems], ReportNews]] = {
    Report.BRIEF: _brief,
    Report.WEEKLY: _weekly,
    Report.EVOLUTION: _evolution,
    Report.HEALTH: _health,
    Report.DOCTOR: _doctor,
}
