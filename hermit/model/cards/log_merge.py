"""Merges the logs that two clones have of one card, and chooses the merged card's folder."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, Protocol, TypeVar

from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import OPERATOR, WAITING, Event, EventType, Status
from hermit.model.cards.tally import tally_of

# Where both clones have moved a card, the first of these wins. So a clone that is out of date
# cannot make finished work run again, or release a card that is held.
PRECEDENCE = (
    *(Status.DONE, Status.REVIEW, Status.ARCHIVED, Status.TRIAGE, Status.BLOCKED),
    *(Status.RUNNING, Status.READY, Status.SCHEDULED, Status.TODO),
)


class Timed(Protocol):
    """A log entry of any kind that has a time."""

    @property
    def at(self) -> datetime: ...


T = TypeVar("T", bound=Timed)


def interleave(first: Sequence[T], second: Sequence[T]) -> list[T]:
    """Merge two logs, keeping one copy of each entry that they share.

    Each log keeps its own order. Otherwise the earlier entry goes first.
    """
    ours, theirs = _numbered(first), _numbered(second)
    shared = ours.keys() & theirs.keys()
    joined: dict[tuple[str, int], T] = {}
    waiting = list(reversed(theirs))
    for mark, line in ours.items():
        while waiting:
            other = waiting[-1]
            goes_first = other not in shared and (mark in shared or theirs[other].at < line.at)
            if not (goes_first or other in joined):
                break
            joined.setdefault(waiting.pop(), theirs[other])
        joined[mark] = line
    return list((joined | {mark: theirs[mark] for mark in reversed(waiting)}).values())


def _numbered(log: Sequence[T]) -> dict[tuple[str, int], T]:
    """Key each entry by its text and its occurrence, as one transaction can log it twice."""
    seen: Counter[str] = Counter()
    numbered = {}
    for line in log:
        seen[text := repr(line)] += 1
        numbered[text, seen[text]] = line
    return numbered


def ending_with(log: Sequence[T], tail: Sequence[T]) -> list[T]:
    """Return `log` with the entries of `tail` moved to its end."""
    return [*(line for line in log if line not in tail), *tail]


class Joined(NamedTuple):
    """The result of merging two versions of a card: its log and its folder."""

    log: tuple[Event, ...]
    folder: Status
    overruled: Status | None  # where the losing clone had moved the card, if both moved it


def join(ours: Entry, theirs: Entry, base: Status | None) -> Joined:
    """Merge two clones' logs of a card, and decide which folder the card ends up in.

    `base` is the folder that the card was in when the two clones last agreed.
    """
    movers = [
        side for side, other in ((ours, theirs), (theirs, ours)) if _has_moved(side, other, base)
    ]
    if movers:
        winner = min(movers, key=_precedence)
    else:
        winner = max((ours, theirs), key=lambda side: _filed_since(side, ours, theirs))
    loser = theirs if winner is ours else ours

    log = interleave(winner.card.log, loser.card.log)
    arrival, tally = winner.tally.arrival, tally_of(log)
    if arrival and (tally.arrival, tally.running_under) != (arrival, winner.tally.running_under):
        log = ending_with(log, winner.card.log[winner.card.log.index(arrival) :])
    agree = winner.status is loser.status or {winner.status, loser.status} <= WAITING
    return Joined(tuple(log), winner.status, None if agree or len(movers) < 2 else loser.status)


def _has_moved(side: Entry, other: Entry, base: Status | None) -> bool:
    """Return whether one clone moved the card in a way that the other knows nothing of."""
    if side.tally.folder is not side.status and side.status is not base:
        return True  # by a commit that no Hermit has taken yet
    last = next(filter(_is_real_move, reversed(side.card.log)), None)
    return last is not None and last not in other.card.log


def _is_real_move(event: Event) -> bool:
    """Return whether an event is a move other than creation, queueing or automatic archiving."""
    is_tidying = event.event in (EventType.ARCHIVED, EventType.SUPERSEDED) and event.by != OPERATOR
    return (
        bool(event.to)
        and not is_tidying
        and event.event not in (EventType.FILED, EventType.CREATED)
    )


def _precedence(side: Entry) -> tuple[int, float]:
    """Return a sort key by which the move that wins a conflict comes first."""
    was_done = side.status is Status.ARCHIVED and side.tally.was_done
    arrival = side.tally.arrival
    rank = PRECEDENCE.index(Status.DONE if was_done else side.status)
    return rank, -arrival.at.timestamp() if arrival else 0.0


def _filed_since(side: Entry, ours: Entry, theirs: Entry) -> tuple[bool, float]:
    """Return a sort key that is highest for the newest move that only one clone knows of."""
    arrival = side.tally.arrival
    if arrival is None:
        return False, 0.0
    is_news = arrival not in ours.card.log or arrival not in theirs.card.log
    return is_news, arrival.at.timestamp()


def is_same_card(one: Card, other: Card) -> bool:
    """Return whether two files that have had the same name are versions of one card.

    A file with no log yet could be either card, and counts as the same.
    """
    if not (one.log and other.log):
        return True
    return any(event.event is EventType.CREATED and event in other.log for event in one.log)


def is_renamed_from(card: Card, before: Card, old_id: str) -> bool:
    """Return whether `card` is the card `before`, renamed from `old_id` by hand or by a sync."""
    had_name = any(event.id == old_id for event in card.log)
    return had_name and not (before.log and _created_at(before).isdisjoint(_created_at(card)))


def _created_at(card: Card) -> set[datetime]:
    return {event.at for event in card.log if event.event is EventType.CREATED}
