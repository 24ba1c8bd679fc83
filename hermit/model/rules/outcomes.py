"""Decides what the end of a session does to its card, including retries and giving up."""

import re
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hermit.model.board import Board
from hermit.model.cards.card import Entry
from hermit.model.cards.events import (
    BACK_FROM_BATCH,
    BLAMELESS,
    FAILURES,
    WATCHER,
    Event,
    EventType,
    Stage,
    Status,
)
from hermit.model.cards.graph import link_obstacle
from hermit.model.cards.tally import Tally, tally_of
from hermit.model.rules.completions import completion
from hermit.model.sessions.session import CHANGED_IN_LANDING, Session
from hermit.model.text import counted, one_line, printable

# A worker that never starts is requeued for free this often. Then it is a failure.
MAX_FALSE_STARTS = 3
_TEXT_LIMIT = 300
_ERROR_LIMIT = 2000


class SessionResult(NamedTuple):
    """The events to log for an ended session, and any card that it asked to wait for."""

    events: list[Event]
    new_parent: str | None = None


def verdict(board: Board, entry: Entry, session: Session, now: datetime) -> SessionResult:
    """Return the events that record an ended session in its card's log, and move the card."""
    assert session.outcome
    ended = Event(
        at=now,
        event=session.outcome,
        by=WATCHER,
        session=session.id,
        branch=session.branch if _holds_work(entry, session) else None,
        cost_usd=session.cost_usd or None,
        text=one_line(session.error, _TEXT_LIMIT) if session.error else None,
    )
    if entry.session != session.id:
        # The operator's move stands, however the worker ended.
        text = ended.text
        if session.outcome is not EventType.INTERRUPTED:
            text = f"ended as {session.outcome} after the card had moved"
        return SessionResult([replace(ended, event=EventType.INTERRUPTED, text=text)])
    if session.stage is Stage.LAND and (events := _after_landing(board, entry, session, ended)):
        return SessionResult(events)
    if session.outcome is EventType.COMPLETED:
        return SessionResult(
            [completion(board, entry, session, replace(ended, by=session.profile))]
        )
    if session.outcome is EventType.CONFLICT or session.is_held:
        return SessionResult([replace(ended, to=Status.BLOCKED, text=_full_error(session))])
    if session.outcome is EventType.BLOCKED:
        return _blocked(board, entry, session, ended)
    if session.outcome is EventType.OVER_BUDGET:
        return SessionResult([replace(ended, to=Status.BLOCKED)])
    if session.outcome in BLAMELESS:
        return SessionResult([replace(ended, to=Status.READY)])

    tally = tally_of([*entry.card.log, ended])
    violation = session.outcome is EventType.PROTOCOL_VIOLATION
    if violation and tally.violations >= board.config.violation_limit:
        return SessionResult([replace(ended, to=Status.BLOCKED)])
    return SessionResult(_give_up(board, entry, ended, tally) or [replace(ended, to=Status.READY)])


def _holds_work(entry: Entry, session: Session) -> bool:
    """Return whether the session's branch has commits of the card's own that can be landed."""
    own_work = session.stage is Stage.WORK and entry.card.delivers is None
    return own_work and session.tip is not None and session.tip != session.fork


def _full_error(session: Session) -> str:
    return one_line(session.error or "", _ERROR_LIMIT)


def _after_landing(board: Board, entry: Entry, session: Session, ended: Event) -> list[Event]:
    """Return the events for a landing's outcome, or none if the usual rules apply to it."""
    if session.outcome in (EventType.LANDED, EventType.CHECKED):
        return [replace(ended, to=Status.DONE, head=session.head, text=session.summary)]
    if session.outcome is EventType.SPAWN_FAILED or session.error == CHANGED_IN_LANDING:
        return [
            replace(ended, event=EventType.NOT_LANDED, to=Status.DONE, text=_full_error(session))
        ]
    if session.outcome in BACK_FROM_BATCH and session.orders != entry.card.landing_digest:
        return [replace(ended, event=EventType.NOT_LANDED, to=Status.DONE, text=CHANGED_IN_LANDING)]
    if session.outcome is EventType.BATCH_FAILED:
        return [replace(ended, to=Status.READY, batch=session.batch)]
    if session.outcome not in (EventType.CONFLICT, EventType.VERIFY_FAILED):
        return []
    if not board.reads_briefs(board.assignee(entry.card)):
        # A command cannot mend that, and must not run twice. Unblocked, it is landed again.
        fix = f"merge {session.base} into {session.branch} and mend it there"
        return [replace(ended, to=Status.BLOCKED, text=f"{ended.text}; {fix}")]
    sent_back = replace(ended, stage=Stage.WORK)
    given_up = _give_up(board, entry, sent_back, tally_of([*entry.card.log, sent_back]))
    return given_up or [replace(sent_back, to=Status.READY)]


def _give_up(board: Board, entry: Entry, ended: Event, tally: Tally) -> list[Event] | None:
    """Return the events that block a card which has reached a limit, or None if it has not."""
    limit = entry.card.failure_limit or board.config.failure_limit
    if ended.event in FAILURES and tally.failures >= limit:
        text = f"{counted(tally.failures, 'failure')} in a row"
    elif ended.event in FAILURES and tally.failed_landings >= limit:
        text = f"its check failed in {counted(tally.failed_landings, 'landing')}"
    elif tally.sessions >= board.config.max_sessions:
        text = f"{counted(tally.sessions, 'attempt')} without finishing"
    else:
        return None
    return [
        ended,
        Event(at=ended.at, event=EventType.GAVE_UP, by=WATCHER, to=Status.BLOCKED, text=text),
    ]


def _blocked(board: Board, entry: Entry, session: Session, ended: Event) -> SessionResult:
    """Return the result of a session whose worker asked a question, or waits for another card.

    The same question twice in a row, on an unchanged card, is a block loop and goes to triage/.
    """
    question = printable(session.question or "").strip() or "no reason given"
    digest = entry.card.text_digest
    asked = replace(ended, by=session.profile, text=question, digest=digest)

    last = entry.tally.last_block
    new_wait = session.waits_for and session.waits_for not in entry.card.parents
    if last and last.digest == digest and not new_wait:
        same_words = _words(last.text or "") == _words(question)
        if same_words or session.repeat:
            loop = Event(
                at=ended.at,
                event=EventType.BLOCK_LOOP_DETECTED,
                by=WATCHER,
                to=Status.TRIAGE,
                digest=digest,
                text=question,
            )
            return SessionResult([asked, loop])

    if session.waits_for is None:
        return SessionResult([replace(asked, to=Status.BLOCKED)])
    if obstacle := link_obstacle(board, entry.id, session.waits_for):
        text = f"{question} (it asked to wait for {session.waits_for}, but {obstacle})"
        return SessionResult([replace(asked, to=Status.BLOCKED, text=text)])
    given_up = _give_up(board, entry, asked, tally_of([*entry.card.log, asked]))
    return SessionResult(given_up or [replace(asked, to=Status.TODO)], session.waits_for)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
