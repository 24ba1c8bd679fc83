"""Gathers the data for the dashboard's board page: its columns, narrowed by the filters."""

from functools import partial

from hermit.model.cards.card import Entry
from hermit.model.cards.events import Status, read_status
from hermit.model.rules.waiting import WaitReason
from hermit.model.text import one_line
from hermit.views.board_view import SAID_ABOVE, CardFilter, selected
from hermit.web.page_context import Context, PageContext, Query
from hermit.web.pages.landings import recent_landings
from hermit.web.pages.needs import first_needs
from hermit.web.paging import page_of

_COLUMN_SIZE, _SINGLE_COLUMN_SIZE = 15, 100
_NEEDS_SHOWN = 3
_MOST_TAGS = 200


def board_page(page_context: PageContext, query: Query) -> Context:
    only = read_status(query["status"]) if query.get("status") else None
    selection = CardFilter(
        statuses=(only,) if only else (),
        assignee=query.get("assignee") or None,
        project=query.get("project") or None,
        tags=(query["tag"],) if query.get("tag") else (),
        search=query.get("search", "").strip() or None,
    )
    if selection.covers_archived:
        page_context.state.cards.load(page_context.state.cards.ids)
    groups = (
        selected(page_context.board, selection) if selection.is_narrowed else page_context.columns
    )
    if only:
        columns = {only: page_of(groups[only], query, _SINGLE_COLUMN_SIZE)}
    else:
        shown = (status for status in Status if status is not Status.ARCHIVED or groups[status])
        columns = {status: page_of(groups[status], {}, _COLUMN_SIZE) for status in shown}
    cards = [entry.card for group in page_context.columns.values() for entry in group]
    return {
        "needs": first_needs(page_context, _NEEDS_SHOWN),
        "landings": recent_landings(page_context),
        "columns": columns,
        "only": only,
        "total": sum(column.total for column in columns.values()),
        "is_narrowed": selection.is_narrowed,
        "assignees": sorted({page_context.board.assignee(card) for card in cards}),
        "tags": sorted({tag.lower() for card in cards for tag in card.tags})[:_MOST_TAGS],
        "remark": partial(remark_on, page_context),
    }


def remark_on(page_context: PageContext, entry: Entry) -> str | None:
    """Return a line on a card's progress or why it waits, unless its column already says that."""
    session = page_context.board.live.get(entry.session or "")
    if session and session.progress:
        return one_line(session.progress[-1], 200)
    why = page_context.overview.why(entry.id)
    if why.code == WaitReason.PROBLEM:
        return "held by a problem"
    return None if why.code in SAID_ABOVE else one_line(why.cause, 200)
