"""Every way in which a card changes folder. The docs' diagram is drawn from this table."""

from collections.abc import Set
from datetime import datetime
from typing import NamedTuple

from hermit.model.card import Entry
from hermit.model.events import (
    FAILURES,
    FINISHED,
    OPERATOR,
    QUEUED,
    WAITING,
    WATCHER,
    Event,
    Kind,
    Stage,
    Status,
)


class Transition(NamedTuple):
    sources: Set[Status]
    targets: Set[Status]


_ANY = frozenset(Status)
_RUNNING = {Status.RUNNING}
_RETRY = Transition(_RUNNING, {Status.READY})

BY_HERMIT: dict[Kind, Transition] = {
    Kind.FILED: Transition(QUEUED, WAITING),
    Kind.CLAIMED: Transition(QUEUED, _RUNNING),
    Kind.COMPLETED: Transition(_RUNNING, {Status.DONE, Status.REVIEW, Status.READY}),
    Kind.REVIEWED: Transition(_RUNNING, {Status.DONE, Status.REVIEW}),
    Kind.REJECTED: Transition(_RUNNING, {Status.READY, Status.REVIEW, Status.BLOCKED}),
    Kind.LANDING: Transition({Status.DONE}, {Status.READY}),
    Kind.LANDED: Transition(_RUNNING, {Status.DONE}),
    Kind.NOT_LANDED: Transition(QUEUED, {Status.DONE}),
    Kind.CONFLICT: Transition(_RUNNING, {Status.READY, Status.BLOCKED}),
    **dict.fromkeys(sorted(FAILURES), _RETRY),
    Kind.VERIFY_FAILED: Transition(_RUNNING, {Status.READY, Status.BLOCKED}),
    Kind.REQUEUED: _RETRY,
    Kind.RATE_LIMITED: _RETRY,
    Kind.PROFILE_HALTED: _RETRY,
    Kind.INTERRUPTED: _RETRY,
    Kind.PROTOCOL_VIOLATION: Transition(_RUNNING, {Status.READY, Status.BLOCKED}),
    Kind.BLOCKED: Transition(_RUNNING, {Status.BLOCKED, Status.TODO}),
    Kind.GAVE_UP: Transition(_RUNNING, {Status.BLOCKED}),
    Kind.OVER_BUDGET: Transition(QUEUED, {Status.BLOCKED}),
    Kind.BLOCK_LOOP_DETECTED: Transition(_RUNNING, {Status.TRIAGE}),
    Kind.NEEDS_APPROVAL: Transition(_ANY - FINISHED, {Status.TRIAGE}),
    Kind.ARCHIVED: Transition({Status.DONE}, {Status.ARCHIVED}),
    Kind.SUPERSEDED: Transition({Status.BLOCKED}, {Status.ARCHIVED}),
    Kind.REWOUND: Transition(_ANY, {Status.TRIAGE}),
    Kind.MERGED: Transition(_ANY - FINISHED, {Status.TRIAGE, Status.ARCHIVED}),
}

# The first line that fits names the operator's move.
BY_OPERATOR: list[tuple[Kind, Transition]] = [
    (Kind.APPROVED, Transition({Status.REVIEW}, {Status.DONE})),
    (Kind.COMPLETED, Transition(_ANY, {Status.DONE})),
    (Kind.ARCHIVED, Transition({Status.DONE}, {Status.ARCHIVED})),
    (Kind.CANCELLED, Transition(_ANY, {Status.ARCHIVED})),
    (Kind.BLOCKED, Transition(_ANY, {Status.BLOCKED})),
    (Kind.UNBLOCKED, Transition({Status.BLOCKED}, QUEUED)),
    (Kind.MOVED, Transition(_ANY, _ANY)),
]


def check(event: Event, source: Status) -> None:
    """Raise if Hermit is about to make a move that the table does not have."""
    if event.to is None or event.by == OPERATOR or event.event is Kind.CREATED:
        return
    allowed = BY_HERMIT[event.event]
    if source not in allowed.sources or event.to not in allowed.targets:
        raise AssertionError(f"{event.event} cannot move a card from {source} to {event.to}")


def rewound(now: datetime) -> Event:
    text = "a reset or an old copy took a session out of its log, so it may have run already"
    return Event(at=now, event=Kind.REWOUND, by=WATCHER, to=Status.TRIAGE, text=text)


def landing(by: str, now: datetime) -> Event:
    return Event(at=now, event=Kind.LANDING, by=by, to=Status.READY, stage=Stage.LAND)


def operator_move(entry: Entry, to: Status, now: datetime, text: str | None = None) -> Event:
    """What it means when the operator moves this card, by hand or by command."""
    if entry.tally.awaits_approval and to in QUEUED:
        digest = entry.card.powers_digest
        return Event(at=now, event=Kind.APPROVED, by=OPERATOR, to=to, digest=digest, text=text)
    source = entry.tally.folder or entry.status
    kind = next(kind for kind, move in BY_OPERATOR if source in move.sources and to in move.targets)
    return Event(at=now, event=kind, by=OPERATOR, to=to, text=text)
