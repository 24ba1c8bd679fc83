"""The reports that a routine can send. Code writes them, so they cost nothing."""

from hermit.model.routine import Report
from hermit.reports.cost_view import Costs, cost_lines
from hermit.reports.overview import Overview
from hermit.reports.status import status_lines
from hermit.reports.terminal import Terminal
from hermit.store.survey import Survey


def report_text(survey: Survey, report: Report) -> str:
    if report is Report.COST:
        return "\n".join(cost_lines(Costs(survey), Terminal()))
    return "\n".join(status_lines(Overview(survey), Terminal()))
