"""All proposals, and one."""

from hermit.model.proposal import Standing
from hermit.reports.proposal_view import list_json
from hermit.web.needs import proposal_need
from hermit.web.paging import page_of
from hermit.web.sight import Context, Query, Sight

_A_PAGE = 50


def proposals_page(sight: Sight, query: Query) -> Context:
    newest_first = list_json(sight.survey)[::-1]
    rows = sorted(newest_first, key=lambda row: row["status"] is not Standing.PROPOSED)
    return {"page": page_of(rows, query, _A_PAGE)}


def proposal_page(sight: Sight, query: Query) -> Context:
    return {"need": proposal_need(sight, sight.survey.proposals.get(query.get("id", "")))}
