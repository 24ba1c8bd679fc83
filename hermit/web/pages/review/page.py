"""Gathers the data for the review page of one card."""

from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType, Status
from hermit.model.errors import Refusal
from hermit.views.diff_view import Diff, diff_of
from hermit.web.card_lookup import exact_id
from hermit.web.page_context import Context, PageContext, Query
from hermit.web.pages.review.pictures import pictures_of
from hermit.web.pages.review.rows import MOST_ROWS, ShownFile, shown_files, unfolded
from hermit.workers.briefs.card_content import result_of


def review_page(page_context: PageContext, query: Query) -> Context:
    """Return the review of the card `id`, or of the first that waits for one.

    By default it shows what has changed since the last review, and with `all` everything. With
    `file` it has only that file's rows. With `live` it has only what an open page keeps current.
    """
    state = page_context.state
    id = query.get("id") or next(iter(_to_review(page_context)), None)
    if id is None:
        return {"entry": None}
    entry = state.entry(exact_id(state, id))
    context = {"entry": entry, "most_rows": MOST_ROWS, "only": None}
    if query.get("live"):
        return context | {"only": "stamp"}
    diff, no_diff = None, None
    try:
        diff = diff_of(state, entry, since_review=not query.get("all"), only_file=query.get("file"))
    except Refusal as refusal:
        no_diff = str(refusal)
    if "file" in query:
        return context | {"only": "file", "file": diff and _asked_file(diff, query)}
    context |= _neighbours(_to_review(page_context), entry.id) | _results(page_context, entry, diff)
    files = list(shown_files(diff)) if diff else []
    return context | {"diff": diff, "no_diff": no_diff, "files": files}


def _asked_file(diff: Diff, query: Query) -> ShownFile | None:
    """Return the file to unfold, or None if the work has changed since its page was loaded."""
    named = [each for each in diff.files if each.name == query["file"]]
    return unfolded(diff, named[0]) if named and diff.tree == query.get("tree") else None


def _to_review(page_context: PageContext) -> list[str]:
    """Return the ids of the cards whose work waits for approval, or to be landed."""
    return [
        entry.id
        for entry, why in page_context.waiting
        if entry.status is Status.REVIEW or why.code == EventType.NOT_LANDED
    ]


def _neighbours(queue: list[str], id: str) -> Context:
    place = queue.index(id) if id in queue else -1
    others = queue[place + 1 :] + queue[: max(place, 0)]
    return {
        "place": place + 1,
        "total": len(queue),
        "next": others[0] if others else None,
        "previous": others[-1] if others else None,
    }


def _results(page_context: PageContext, entry: Entry, diff: Diff | None) -> Context:
    """Return what stands beside the diff: the summary, the check, the verdict and the cost."""
    state = page_context.state
    sessions = state.sessions_of(entry)
    last = next((each for each in reversed(sessions) if each.id in entry.card.work_sessions), None)
    costs = [each.cost_usd for each in sessions if each.cost_usd is not None]
    arrival = entry.tally.arrival
    return {
        "why": page_context.overview.why(entry.id),
        "summary": result_of(state, entry)[0],
        "last": last,
        "is_checked_as_shown": not (diff and last and last.tip and diff.commit)
        or diff.commit == last.tip,
        "verdict": arrival if arrival and arrival.event is EventType.REVIEWED else None,
        "cost": sum(costs) if costs else None,
        "sessions": len(sessions),
        "pictures": pictures_of(page_context, entry, diff),
    }
