"""The table of every move that a card can make between folders.

The state diagram in the docs is generated from this table.
"""

from collections.abc import Set
from datetime import datetime
from typing import NamedTuple

from hermit.model.cards.card import Entry
from hermit.model.cards.events import (
    FAILURES,
    FINISHED,
    OPERATOR,
    QUEUED,
    WAITING,
    WATCHER,
    Event,
    EventType,
    Stage,
    Status,
)
from hermit.model.sessions.session import Session


class Transition(NamedTuple):
    """The folders from which an event may move a card, and those to which it may."""

    sources: Set[Status]
    targets: Set[Status]


_ANY = frozenset(Status)
_UNARCHIVED = _ANY - {Status.ARCHIVED}
_RUNNING = {Status.RUNNING}
_RETRY = Transition(_RUNNING, {Status.READY})

BY_HERMIT: dict[EventType, Transition] = {
    EventType.FILED: Transition(QUEUED, WAITING),
    EventType.CLAIMED: Transition(QUEUED, _RUNNING),
    EventType.COMPLETED: Transition(_RUNNING, {Status.DONE, Status.REVIEW, Status.READY}),
    EventType.UP_TO_DATE: Transition(QUEUED, {Status.DONE}),
    EventType.FANNED_OUT: Transition(QUEUED, {Status.DONE}),
    EventType.FAN_OUT_FAILED: Transition(QUEUED, {Status.BLOCKED}),
    EventType.REVIEWED: Transition(_RUNNING, {Status.DONE, Status.REVIEW}),
    EventType.REJECTED: Transition(
        {Status.RUNNING, Status.DONE}, {Status.READY, Status.REVIEW, Status.BLOCKED}
    ),
    EventType.LANDING: Transition({Status.DONE}, {Status.READY}),
    EventType.LANDED: Transition(_UNARCHIVED, {Status.DONE}),  # a pull request is merged any time
    EventType.CHECKED: Transition(_RUNNING, {Status.DONE}),
    EventType.PULL_REQUEST_CLOSED: Transition({*QUEUED, Status.DONE}, {Status.BLOCKED}),
    EventType.PULL_REQUEST_REOPENED: Transition({Status.BLOCKED}, {Status.TODO}),
    EventType.UNBLOCKED: Transition({Status.BLOCKED}, {Status.TODO}),
    EventType.CANCELLED: Transition(_UNARCHIVED, {Status.ARCHIVED}),
    EventType.REOPENED: Transition({Status.ARCHIVED}, {Status.TODO}),
    EventType.NOT_LANDED: Transition(QUEUED, {Status.DONE}),
    EventType.CONFLICT: Transition(_RUNNING, {Status.READY, Status.BLOCKED}),
    **dict.fromkeys(sorted(FAILURES), _RETRY),
    EventType.VERIFY_FAILED: Transition(_RUNNING, {Status.READY, Status.BLOCKED}),
    EventType.REQUEUED: _RETRY,
    EventType.RATE_LIMITED: _RETRY,
    EventType.PROFILE_HALTED: _RETRY,
    EventType.INTERRUPTED: _RETRY,
    EventType.BATCH_FAILED: _RETRY,
    EventType.POSTPONED: _RETRY,
    EventType.PROTOCOL_VIOLATION: Transition(_RUNNING, {Status.READY, Status.BLOCKED}),
    EventType.BLOCKED: Transition(_RUNNING, {Status.BLOCKED, Status.TODO}),
    EventType.GAVE_UP: Transition(_RUNNING, {Status.BLOCKED}),
    EventType.EXCUSED: Transition({Status.BLOCKED}, {Status.READY}),
    EventType.OVER_BUDGET: Transition(QUEUED, {Status.BLOCKED}),
    EventType.BLOCK_LOOP_DETECTED: Transition(_RUNNING, {Status.TRIAGE}),
    EventType.NEEDS_APPROVAL: Transition(_ANY - FINISHED, {Status.TRIAGE}),
    EventType.ARCHIVED: Transition({Status.DONE}, {Status.ARCHIVED}),
    EventType.SUPERSEDED: Transition({Status.BLOCKED, Status.TODO}, {Status.ARCHIVED}),
    EventType.REWOUND: Transition(_ANY, {Status.TRIAGE}),
    EventType.MERGED: Transition(_ANY - FINISHED, {Status.TRIAGE, Status.ARCHIVED}),
}

# A move by the operator is logged as the first event here that matches it.
BY_OPERATOR: list[tuple[EventType, Transition]] = [
    (EventType.APPROVED, Transition({Status.REVIEW}, {Status.DONE})),
    (EventType.COMPLETED, Transition(_ANY, {Status.DONE})),
    (EventType.ARCHIVED, Transition({Status.DONE}, {Status.ARCHIVED})),
    (EventType.CANCELLED, Transition(_ANY, {Status.ARCHIVED})),
    (EventType.BLOCKED, Transition(_ANY, {Status.BLOCKED})),
    (EventType.UNBLOCKED, Transition({Status.BLOCKED}, QUEUED)),
    (EventType.MOVED, Transition(_ANY, _ANY)),
]


def check(event: Event, source: Status) -> None:
    """Raise if Hermit is about to make a move that the table does not have."""
    if event.to is None or event.by == OPERATOR or event.event is EventType.CREATED:
        return
    allowed = BY_HERMIT[event.event]
    if source not in allowed.sources or event.to not in allowed.targets:
        raise AssertionError(f"{event.event} cannot move a card from {source} to {event.to}")


def claim_event(session: Session, project: str | None = None) -> Event:
    """Return the event that starts a session. It says who has the card, unless that is plain."""
    stage = None if session.stage is Stage.WORK else session.stage
    text = f"for {session.profile}" + (f" to {stage}" if stage else "")
    if session.instead_of:
        text += f", in place of {session.instead_of}, since {session.routed_since}"
    if session.is_probe:
        text += ", to try whether its halt is over"
    if session.outdated:
        text += f", since {session.outdated}"
    is_plain = not (stage or session.instead_of or session.is_probe or session.outdated)
    return Event(
        at=session.started_at,
        event=EventType.CLAIMED,
        by=WATCHER,
        to=Status.RUNNING,
        session=session.id,
        stage=stage,
        project=project,
        digest=session.orders if stage is Stage.LAND else None,
        text=None if is_plain else text,
    )


def lost_session_event(now: datetime) -> Event:
    """Return the event that holds a card in triage/ because its log has lost a session."""
    text = "a reset or an old copy took a session out of its log, so it may have run already"
    return Event(at=now, event=EventType.REWOUND, by=WATCHER, to=Status.TRIAGE, text=text)


def hold_event(reason: str, now: datetime) -> Event:
    """Return the event that sends a card to triage/ to wait for approval."""
    return Event(at=now, event=EventType.NEEDS_APPROVAL, by=WATCHER, to=Status.TRIAGE, text=reason)


def landing_event(by: str, now: datetime) -> Event:
    """Return the event that queues a done card to be landed."""
    return Event(at=now, event=EventType.LANDING, by=by, to=Status.READY, stage=Stage.LAND)


def operator_move(entry: Entry, to: Status, now: datetime, text: str | None = None) -> Event:
    """Return the event to log when the operator moves a card, by hand or by command."""
    if entry.tally.awaits_approval and to in QUEUED:
        digest = entry.card.powers_digest
        return Event(at=now, event=EventType.APPROVED, by=OPERATOR, to=to, digest=digest, text=text)
    source = entry.tally.folder or entry.status
    kind = next(kind for kind, move in BY_OPERATOR if source in move.sources and to in move.targets)
    return Event(at=now, event=kind, by=OPERATOR, to=to, text=text)
