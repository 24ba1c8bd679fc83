"""Decides where a card goes when its worker, or its reviewer, has completed."""

from dataclasses import replace

from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Event, EventType, Stage, Status
from hermit.model.cards.tally import Tally, tally_of
from hermit.model.sessions.answers import AnswerType, ExpectedAnswer, ReviewVerdict, read_answer
from hermit.model.sessions.session import Session
from hermit.model.settings.profile import WorkerKind
from hermit.model.text import counted, head, last_line, one_line

UNREAD = "it finished before it could read your last edit or comment"
UNCHECKED = "its `verify` changed while it ran, and the new one has not been run"
_REASONS_LIMIT = 4000
_STOPPED_LANDING = (EventType.NOT_LANDED, EventType.UNDONE)


def completion(board: Board, entry: Entry, session: Session, ended: Event) -> Event:
    """Return the event to log for a completed session, with the folder that the card moves to.

    An edit or comment that came too late for the worker sends the card to review/, or is at least
    noted in the log.
    """
    card, profile = entry.card, board.profiles.get(session.profile)
    in_review = session.stage is Stage.REVIEW
    if in_review or card.delivers is AnswerType.VERDICT:
        verdict = read_answer(ExpectedAnswer(shape=AnswerType.VERDICT), session.answer)
        assert isinstance(verdict, ReviewVerdict)
        if not verdict.passed:
            return _rejection(board, entry, session, replace(ended, text=verdict.reasons))
    if in_review:
        ended = replace(ended, event=EventType.REVIEWED)
    if card.verify and not _was_checked(card, session):
        return replace(ended, to=Status.REVIEW, text=UNCHECKED)
    unread = session.orders not in (None, card.orders_digest)
    if unread and profile and profile.kind.is_agent:
        return replace(ended, to=Status.REVIEW, text=UNREAD)
    # Only an agent can be told during its run. For the others, the log says so.
    notes = [_summary_line(board, session), "(the card changed while it ran)" if unread else None]
    if session.not_kept and session.branch:
        notes.append(f"({counted(len(session.not_kept), 'file')} not saved)")
    elif session.not_kept:  # in a scratch workspace, one entry may stand for many files
        notes.append("(not all of its files were kept)")
    ended = replace(ended, text=" ".join(filter(None, notes)) or None)
    if before := _done_before_answer(entry, session):
        return _after_answer(entry, before, ended)
    if board.reviewer(card) and not in_review:
        return replace(ended, to=Status.READY, stage=Stage.REVIEW, digest=card.verify_digest)
    return replace(ended, to=Status.REVIEW if entry.needs_review else Status.DONE)


def _done_before_answer(entry: Entry, session: Session) -> Tally | None:
    """Return the tally of a done card from before a follow-up, if that left nothing to review."""
    follow_up = entry.tally.follow_up
    if follow_up is None or session.stage is not Stage.WORK:
        return None
    place = entry.card.log.index(follow_up)
    before = tally_of(entry.card.log[:place])
    is_first_try = sum(e.event is EventType.CLAIMED for e in entry.card.log[place:]) == 1
    has_changed = session.created_files or session.changed_files or session.deleted_files
    is_accepted = session.tip in (session.fork, before.approved) or not entry.card.review
    return before if before.was_done and is_first_try and is_accepted and not has_changed else None


def _after_answer(entry: Entry, before: Tally, ended: Event) -> Event:
    """Return the event that makes a card done again, with the approval that its work had.

    In done/, a card whose landing was stopped or undone would land by itself. That waits instead.
    """
    if ended.branch is None:  # it has nothing to land
        return replace(ended, to=Status.DONE)
    was_stopped = before.arrival and before.arrival.event in _STOPPED_LANDING
    if was_stopped and entry.lands_by_itself:
        return replace(ended, to=Status.REVIEW)
    return replace(ended, to=Status.DONE, commit=before.approved)


def _was_checked(card: Card, session: Session) -> bool:
    """Return whether the card's current `verify` is the command that its work passed."""
    if session.stage is Stage.WORK:
        return card.verify == session.verify
    completions = [event for event in card.log if event.event is EventType.COMPLETED]
    return bool(completions) and completions[-1].digest == card.verify_digest


def _rejection(board: Board, entry: Entry, session: Session, ended: Event) -> Event:
    """Return the event for a failed review, which sends the card to its worker or the operator."""
    rejected = replace(ended, event=EventType.REJECTED, text=head(ended.text or "", _REASONS_LIMIT))
    if session.stage is Stage.WORK:
        return replace(rejected, to=Status.BLOCKED)  # so the verifier's children wait
    if has_round_left(board, entry):
        return replace(rejected, to=Status.READY, stage=Stage.WORK)
    return replace(rejected, to=Status.REVIEW)


def has_round_left(board: Board, entry: Entry) -> bool:
    """Return whether one more rejection goes to the card's worker, and not to the operator."""
    can_fix = board.reads_briefs(board.assignee(entry.card))
    return can_fix and entry.tally.rejections + 1 < board.config.review_rounds


def _summary_line(board: Board, session: Session) -> str | None:
    """Return one line of the session's summary, for the log and the commit's subject.

    For a shell card it is the last line of the output, which is usually the result.
    """
    summary = session.summary or ""
    profile = board.profiles.get(session.profile)
    if profile and profile.kind is WorkerKind.SHELL:
        summary = last_line(summary)
    return one_line(summary, 120) or None
