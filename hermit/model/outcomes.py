"""What the end of a session does to its card: retries, limits and loops are decided here."""

import re
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hermit.model.board import Board
from hermit.model.card import Entry
from hermit.model.events import BLAMELESS, FAILURES, WATCHER, Event, Kind, Status
from hermit.model.graph import link_obstacle
from hermit.model.profile import WorkerKind
from hermit.model.session import Session
from hermit.model.tally import Tally, tally_of
from hermit.model.text import counted, last_line, one_line

# A worker that never starts is requeued for free this often. Then it is a failure.
MAX_FALSE_STARTS = 3
UNREAD = "it finished before it could read your last edit or comment"
UNCHECKED = "its `verify` changed while it ran, and the new one has not been run"
_TEXT_LIMIT = 300
_QUESTION_LIMIT = 2000


class Verdict(NamedTuple):
    events: list[Event]
    new_parent: str | None = None


def verdict(board: Board, entry: Entry, session: Session, now: datetime) -> Verdict:
    """The events that record an ended session on its card."""
    assert session.outcome
    ended = Event(
        at=now,
        event=session.outcome,
        by=WATCHER,
        session=session.id,
        cost_usd=session.cost_usd or None,
        text=one_line(session.error, _TEXT_LIMIT) if session.error else None,
    )
    if entry.session != session.id:
        # The operator's move stands, however the worker ended.
        text = ended.text
        if session.outcome is not Kind.INTERRUPTED:
            text = f"ended as {session.outcome} after the card had moved"
        return Verdict([replace(ended, event=Kind.INTERRUPTED, text=text)])
    if session.outcome is Kind.COMPLETED:
        return Verdict([_completed(board, entry, session, replace(ended, by=session.profile))])
    if session.outcome is Kind.BLOCKED:
        return _blocked(board, entry, session, ended)
    if session.outcome is Kind.OVER_BUDGET:
        return Verdict([replace(ended, to=Status.BLOCKED)])
    if session.outcome in BLAMELESS:
        return Verdict([replace(ended, to=Status.READY)])

    tally = tally_of([*entry.card.log, ended])
    violation = session.outcome is Kind.PROTOCOL_VIOLATION
    if violation and tally.violations >= board.config.violation_limit:
        return Verdict([replace(ended, to=Status.BLOCKED)])
    return Verdict(_give_up(board, entry, ended, tally) or [replace(ended, to=Status.READY)])


def _completed(board: Board, entry: Entry, session: Session, ended: Event) -> Event:
    """A change that came too late for the worker is never passed over in silence."""
    card, profile = entry.card, board.profiles.get(session.profile)
    unread = session.orders not in (None, card.orders_digest)
    if card.verify and card.verify != session.verify:
        return replace(ended, to=Status.REVIEW, text=UNCHECKED)
    if unread and profile and profile.kind.is_agent:
        return replace(ended, to=Status.REVIEW, text=UNREAD)
    # Only an agent can be told during its run. For the others, the log says so.
    told = [_gist(board, session), "(the card changed while it ran)" if unread else None]
    to = Status.REVIEW if card.review else Status.DONE
    return replace(ended, to=to, text=" ".join(filter(None, told)) or None)


def _gist(board: Board, session: Session) -> str | None:
    """A line for the log and the commit's subject. A shell's last words are its result."""
    summary = session.summary or ""
    profile = board.profiles.get(session.profile)
    if profile and profile.kind is WorkerKind.SHELL:
        summary = last_line(summary)
    return one_line(summary, 120) or None


def _give_up(board: Board, entry: Entry, ended: Event, tally: Tally) -> list[Event] | None:
    limit = entry.card.failure_limit or board.config.failure_limit
    if ended.event in FAILURES and tally.failures >= limit:
        text = f"{counted(tally.failures, 'failure')} in a row"
    elif tally.sessions >= board.config.max_sessions:
        text = f"{counted(tally.sessions, 'attempt')} without finishing"
    else:
        return None
    return [ended, Event(at=ended.at, event=Kind.GAVE_UP, by=WATCHER, to=Status.BLOCKED, text=text)]


def _blocked(board: Board, entry: Entry, session: Session, ended: Event) -> Verdict:
    question = one_line(session.question or "no reason given", _QUESTION_LIMIT)
    digest = entry.card.text_digest
    asked = replace(ended, by=session.profile, text=question, digest=digest)

    last = entry.tally.last_block
    new_wait = session.waits_for and session.waits_for not in entry.card.parents
    if last and last.digest == digest and not new_wait:
        same_words = _words(last.text or "") == _words(question)
        if same_words or session.repeat:
            loop = Event(
                at=ended.at,
                event=Kind.BLOCK_LOOP_DETECTED,
                by=WATCHER,
                to=Status.TRIAGE,
                digest=digest,
                text=question,
            )
            return Verdict([asked, loop])

    if session.waits_for is None:
        return Verdict([replace(asked, to=Status.BLOCKED)])
    if obstacle := link_obstacle(board, entry.id, session.waits_for):
        text = f"{question} (it asked to wait for {session.waits_for}, but {obstacle})"
        return Verdict([replace(asked, to=Status.BLOCKED, text=one_line(text, _QUESTION_LIMIT))])
    given_up = _give_up(board, entry, asked, tally_of([*entry.card.log, asked]))
    return Verdict(given_up or [replace(asked, to=Status.TODO)], session.waits_for)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
