"""Gathers the data for the dashboard's page of one card."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from hermit.actions.cards.replies import takes_follow_up
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FAILURES, OPERATOR, Event, EventType
from hermit.model.cards.line_comments import is_follow_up
from hermit.model.sessions.session import Session
from hermit.store.git.history import LoggedCommit
from hermit.store.home import Home
from hermit.views.card_view import fields_of
from hermit.views.tail import ids_of, recent
from hermit.web.card_lookup import exact_id
from hermit.web.page_context import Context, PageContext, Query
from hermit.web.pages import artifacts
from hermit.web.pages.card_form import drawn_fields
from hermit.web.pages.freshness import freshness_of
from hermit.web.pages.graph import graph_of
from hermit.web.pages.landings import landing_of
from hermit.web.pages.needs import need_of_card, problem_need
from hermit.web.pages.output import end_of_output

_MOST_COMMITS, _MOST_SESSIONS = 30, 30
_SHOWN_APART = ("parents", "children", "attachments")
_SAID = (EventType.COMMENTED, EventType.ANNOTATED, EventType.REJECTED)
_WORDED_BY_HERMIT = (EventType.CREATED, EventType.UNDONE)
_TONES: dict[EventType | None, str] = {
    None: "running",
    **dict.fromkeys((EventType.COMPLETED, EventType.REVIEWED), "completed"),
    **dict.fromkeys((EventType.CHECKED, EventType.LANDED), "completed"),
    **dict.fromkeys((*FAILURES, EventType.GAVE_UP, EventType.PROTOCOL_VIOLATION), "failed"),
}


class SessionBar(NamedTuple):
    """A session, and its place on the card's timeline in percent."""

    session: Session
    seconds: float
    start: float
    length: float
    tone: str


def entry_named(page_context: PageContext, query: Query) -> Entry:
    return page_context.state.entry(exact_id(page_context.state, query.get("id", "")))


def card_page(page_context: PageContext, query: Query) -> Context:
    state, board = page_context.state, page_context.board
    id = exact_id(state, query.get("id", ""))
    if id not in board.cards:
        return {"id": id, "entry": None, "need": problem_need(page_context, board.broken_cards[id])}
    entry = board.cards[id]
    sessions = state.sessions_of(entry)
    known = [each.id for each in sessions]
    watched = query.get("session") if query.get("session") in known else "".join(known[-1:])
    facts = fields_of(board, entry)
    return {
        "id": id,
        "entry": entry,
        "ids_in_address": {id: query["id"]},
        "landing": landing_of(page_context, entry),
        "remarks": _remarks(entry, sessions),
        "cost": sum(each.cost_usd or 0.0 for each in entry.card.log),
        "not_kept": list(dict.fromkeys(name for each in sessions for name in each.not_kept)),
        "why": page_context.overview.why(id),
        "need": need_of_card(page_context, entry),
        "facts": {name: text for name, text in facts.items() if name not in _SHOWN_APART},
        "drawn": drawn_fields(entry.card, board.config.zone),
        "takes_follow_up": takes_follow_up(board, entry),
        "graph": graph_of(state, entry),
        "timeline": _timeline(page_context, sessions[-_MOST_SESSIONS:]),
        "earlier_sessions": len(sessions[:-_MOST_SESSIONS]),
        "watched": watched,
        "output": end_of_output(state, watched or ""),
        "artifacts": artifacts.listed(state.home.root, entry),
        "most_artifacts": artifacts.MOST_LISTED,
        "freshness": freshness_of(state, entry),
        "history": _history(page_context, entry),
        "most_commits": _MOST_COMMITS,
    }


def _remarks(entry: Entry, sessions: list[Session]) -> list[Event]:
    """Return what was said on a card: comments, reasons, and the agent's answers to follow-ups."""
    summaries: dict[str | None, str | None] = {each.id: each.summary for each in sessions}
    remarks, awaits_answer = [], False
    for event in entry.card.log:
        if is_follow_up(event):
            awaits_answer = True  # its text is the comment before it
        elif awaits_answer and event.event is EventType.COMPLETED and event.session:
            awaits_answer = False
            remarks.append(replace(event, text=summaries.get(event.session) or event.text))
        elif event.event in _SAID or _is_decision_with_reason(event):
            remarks.append(event)
    return remarks


def _is_decision_with_reason(event: Event) -> bool:
    is_decision = event.by == OPERATOR and event.to and event.event not in _WORDED_BY_HERMIT
    return bool(is_decision and event.text)


def _timeline(page_context: PageContext, sessions: list[Session]) -> list[SessionBar]:
    if not sessions:
        return []
    first = sessions[0].started_at
    whole = max(((sessions[-1].ended_at or page_context.now) - first).total_seconds(), 0.001)
    spans = []
    for each in sessions:
        seconds = ((each.ended_at or page_context.now) - each.started_at).total_seconds()
        length = min(max(100 * seconds / whole, 1), 100)
        start = min(100 * (each.started_at - first).total_seconds() / whole, 100 - length)
        spans.append(SessionBar(each, seconds, start, length, _TONES.get(each.outcome, "waiting")))
    return spans


def _history(page_context: PageContext, entry: Entry) -> list[LoggedCommit]:
    state = page_context.state
    if state.snapshot.head.commit is None:
        return []
    version = state.snapshot.committed.get(entry.path)
    return _commits(state.home, frozenset(ids_of(state, entry.id)), entry.path, version)


@lru_cache(maxsize=64)
def _commits(home: Home, ids: frozenset[str], path: str, version: str | None) -> list[LoggedCommit]:
    """Return a card's latest commits.

    Git reads the whole history for this. `path` and `version` are only part of the cache key, so
    that the result is reused until the card is committed again.
    """
    return recent(home, "HEAD", ids, _MOST_COMMITS)[::-1]
