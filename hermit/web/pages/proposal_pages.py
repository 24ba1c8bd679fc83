"""Gathers the data for the dashboard's list of proposals, and for the page of one proposal."""

from hermit.model.proposals.proposal import ProposalStatus
from hermit.proposals.view import list_json
from hermit.web.page_context import Context, PageContext, Query
from hermit.web.pages.needs import proposal_need
from hermit.web.paging import page_of

_PAGE_SIZE = 50


def proposals_page(page_context: PageContext, query: Query) -> Context:
    newest_first = list_json(page_context.state)[::-1]
    rows = sorted(newest_first, key=lambda row: row["status"] is not ProposalStatus.PROPOSED)
    return {"page": page_of(rows, query, _PAGE_SIZE)}


def proposal_page(page_context: PageContext, query: Query) -> Context:
    return {
        "need": proposal_need(page_context, page_context.state.proposals.get(query.get("id", "")))
    }
