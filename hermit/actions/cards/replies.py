"""Handles the operator's `reply` on a card, which adds a comment and lets its agent go on."""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from hermit.actions.cards.approvals import revision_reviewed
from hermit.model.board import Board
from hermit.model.cards.card import OWN_SOURCES, Card, Entry
from hermit.model.cards.events import (
    FINISHED,
    OPERATOR,
    QUEUED,
    WATCHER,
    Event,
    EventType,
    Stage,
    Status,
)
from hermit.model.cards.transitions import operator_move
from hermit.model.errors import Refusal
from hermit.model.rules.access import SETTINGS, Scope, allowing, question_with, scope_of
from hermit.model.rules.plan import folder_for
from hermit.model.sessions.permission_prompts import is_yes_for_card
from hermit.model.sessions.session import Session
from hermit.model.settings.profile import Profile
from hermit.model.text import one_line
from hermit.store.local import grants
from hermit.store.transaction.draft import Draft

_ONLY_KEPT = "That reply is only kept as a comment, since"


def reply_events(draft: Draft, entry: Entry, text: str) -> list[Event]:
    """Return the events to log for a reply, and record any permission that the reply grants.

    A `reply:` in a file cannot be refused. If nobody would answer it, it is kept as a comment, and
    the log says why.
    """
    said = Event(at=draft.now, event=EventType.COMMENTED, by=OPERATOR, text=text.strip())
    if cause := why_no_answer(draft.board, entry):
        return [said, replace(said, by=WATCHER, text=f"{_ONLY_KEPT} {cause}.")]
    if entry.is_asking and entry.card.sessions and not _came_by_git(draft, entry):
        _record_permission(draft, entry, text)
    events = [replace(said, reply=True)]
    if entry.status is Status.BLOCKED and entry.tally.folder is Status.BLOCKED:
        events.append(operator_move(entry, folder_for(draft.board, entry, draft.now), draft.now))
    elif _has_finished(entry):
        events.append(_follow_up(draft, entry, text.strip()))
    return events


def why_no_answer(board: Board, entry: Entry) -> str | None:
    """Return why nobody would answer a reply to a card, and what to do, or None if someone would.

    A reply that is saved together with a move is a note on that move, and needs no answer. A change
    of folder within the queue is no move.
    """
    if entry.status is not entry.tally.folder and not {entry.status, entry.tally.folder} <= QUEUED:
        return None
    if entry.status in FINISHED and not _has_finished(entry):
        return f"{entry.id} was cancelled; first: hermit card.move {entry.id} todo"
    is_landing = entry.tally.stage is Stage.LAND and entry.status in QUEUED
    if is_landing and entry.status is Status.RUNNING:
        return f"{entry.id} is being landed, so nobody would answer; reply once that ends"
    if (is_landing or _has_finished(entry)) and (cause := _why_no_agent(board, entry)):
        return f"nobody would answer on {entry.id}: {cause}; add a card, or use card.comment"
    return None


def takes_follow_up(board: Board, entry: Entry) -> bool:
    """Return whether a card has finished, and a reply would let its agent go on."""
    return _has_finished(entry) and not why_no_answer(board, entry)


def _has_finished(entry: Entry) -> bool:
    """Return whether a card's worker has left a result, and the card has not been moved since."""
    has_result = entry.status is Status.REVIEW or entry.tally.was_done
    return has_result and entry.status is entry.tally.folder


def _why_no_agent(board: Board, entry: Entry) -> str | None:
    """Return why no agent can answer a reply to a finished card, or None if one can."""
    profile = board.profiles.get(board.assignee(entry.card))
    if not (profile and profile.kind.is_agent and entry.card.work_sessions):
        return "no agent has worked on it"
    if entry.card.delivers or entry.is_chat or entry.source in OWN_SOURCES:
        return "its answer has been acted on, and would be again"
    return None


def _follow_up(draft: Draft, entry: Entry, text: str) -> Event:
    return Event(
        at=draft.now,
        event=EventType.REOPENED,
        by=OPERATOR,
        to=folder_for(draft.board, entry, draft.now),
        stage=Stage.WORK,
        digest=revision_reviewed(draft.state, entry) if entry.is_unlanded else None,
        text=one_line(text, 120),
    )


def _record_permission(draft: Draft, entry: Entry, answer: str) -> None:
    """Allow the tool, paths or hosts that the card's last session asked for, if the answer does."""
    asking = draft.state.ended_session(entry.card.sessions[-1])
    if asking is None:
        return
    # The session's file could have been changed since the question was put on the card.
    question = entry.tally.last_block.text if entry.tally.last_block else None
    is_shown = asking.access and (question or "").startswith(
        question_with("", asking.access).strip()
    )
    scope = scope_of(answer, asking.access) if is_shown else None
    if scope or (asking.permission_tool and not asking.access and is_yes_for_card(answer)):
        grants.grant(draft.home, entry, asking)
    if scope is Scope.PROFILE and (profile := draft.board.profiles.get(asking.profile)):
        _add_to_profile(draft, asking, profile)


def _add_to_profile(draft: Draft, asking: Session, profile: Profile) -> None:
    """Write the access into the profile. If its file cannot be changed, the card still has it."""
    from hermit.actions import settings  # an import cycle, by way of the intake

    wider = allowing(profile, asking.access)
    with suppress(Refusal):
        for key in SETTINGS.values():
            if getattr(wider, key) != getattr(profile, key):
                settings.change(draft, key, json.dumps(getattr(wider, key)), asking.profile)


def _came_by_git(draft: Draft, entry: Entry) -> bool:
    """Return whether the card has a `reply:` that was not saved here, such as a pulled one."""
    snapshot = draft.state.snapshot
    file = snapshot.files.get(entry.path)
    is_saved_here = file is not None and file.version != snapshot.committed.get(entry.path)
    return entry.card.reply is not None and not is_saved_here


def is_stale_reply(saved: Card, log: tuple[Event, ...]) -> bool:
    """Return whether a saved card repeats a reply that Hermit has already logged.

    That happens when an editor saves again without having reloaded the file.
    """
    text = (saved.reply or "").strip()
    kept = (event for event, after in pairwise(log) if (after.text or "").startswith(_ONLY_KEPT))
    replies = [*kept, *(event for event in log if event.reply)]
    return any(event.text == text and event not in saved.log for event in replies)
