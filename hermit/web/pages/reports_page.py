"""Gathers the data for the dashboard's reports page, in the words that the commands print."""

from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.schedules.routine import Report
from hermit.reports.summaries.computed import report_text
from hermit.reports.summaries.evolution import evolution_of
from hermit.web.page_context import Context, PageContext, Query

_SHOWN = (Report.BRIEF, Report.WEEKLY, Report.HEALTH, Report.EVOLUTION)


class ReportSection(NamedTuple):
    """One paragraph of a report, with its heading if it has one."""

    title: str | None
    lines: list[str]


def reports_page(page_context: PageContext, query: Query) -> Context:
    name = query.get("id") or Report.BRIEF
    if name not in _SHOWN:
        raise Refusal(f"the reports are {', '.join(_SHOWN)}, not {name[:40]!r}")
    shown = {"names": _SHOWN, "name": name}
    if name == Report.EVOLUTION:
        return shown | {"evolution": evolution_of(page_context.state)}
    paragraphs = report_text(page_context.state, Report(name)).split("\n\n")
    return shown | {"evolution": None, "sections": list(map(_part, paragraphs))}


def _part(paragraph: str) -> ReportSection:
    first, *rest = paragraph.split("\n")
    return (
        ReportSection(first[:-1], rest)
        if first.endswith(":")
        else ReportSection(None, [first, *rest])
    )
