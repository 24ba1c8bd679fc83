"""What the work of a stretch of time adds up to: cards finished, failures, autonomy and cost."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from hermit.budget.costs import Charge, CostTotal, total
from hermit.model.cards.card import OWN_SOURCES, Entry
from hermit.model.cards.events import CHAT_SOURCE, OPERATOR, EventType, Status
from hermit.model.fields.records import record
from hermit.model.proposals.signal import Measure, Signal
from hermit.model.sessions.session import Session

WEEK = timedelta(days=7)
_BACK_IN_DONE = (EventType.LANDED, EventType.NOT_LANDED, EventType.UNDONE)
_FAILURE = Signal(measure=Measure.FAILURE_RATE)


class TimeRange(NamedTuple):
    """Without its first moment, so that nothing is in two that follow each other."""

    since: datetime
    until: datetime

    def holds(self, moment: datetime) -> bool:
        return self.since < moment <= self.until


@record
class FinishedCard:
    id: str
    title: str
    at: datetime
    unaided: bool


@record
class Figures:
    since: datetime
    until: datetime
    finished: int
    unaided: int
    autonomy: float | None
    attempts: int
    failures: int
    failure_rate: float | None
    cost: CostTotal

    @property
    def has_work(self) -> bool:
        return bool(self.finished or self.attempts)


def is_upkeep(source: str) -> bool:
    """Whether Hermit made the card for its own ends. Only its cost counts."""
    return source in OWN_SOURCES or source.startswith(CHAT_SOURCE)


def finish_of(entry: Entry) -> FinishedCard | None:
    """None unless a worker has worked on it, and it is done. A landing is no second finish."""
    if not entry.tally.was_done or is_upkeep(entry.source):
        return None
    log = entry.card.log
    claims = [n for n, event in enumerate(log) if event.event is EventType.CLAIMED]
    arrivals = [n for n, event in enumerate(log) if event.to is Status.DONE]
    end = max((n for n in arrivals if log[n].event not in _BACK_IN_DONE), default=arrivals[-1])
    if not claims or claims[0] > end:
        return None
    unaided = all(event.by != OPERATOR for event in log[claims[0] : end + 1])
    return FinishedCard(id=entry.id, title=entry.card.title, at=log[end].at, unaided=unaided)


def end_of(session: Session) -> datetime:
    """A clock that was set back does not put it before its start."""
    return max(session.started_at, session.ended_at or session.started_at)


def has_failed(session: Session) -> bool | None:
    """None if it was no attempt at the work. The rule is that of a proposal's signal."""
    figure = None if is_upkeep(session.source) else _FAILURE.figure(session)
    return None if figure is None else bool(figure)


def figures_of(
    span: TimeRange, finishes: Iterable[FinishedCard], sessions: Iterable[Session]
) -> Figures:
    finished = [each for each in finishes if span.holds(each.at)]
    unaided = sum(each.unaided for each in finished)
    ended = [each for each in sessions if span.holds(end_of(each))]
    attempts = [failed for failed in map(has_failed, ended) if failed is not None]
    return Figures(
        since=span.since,
        until=span.until,
        finished=len(finished),
        unaided=unaided,
        autonomy=unaided / len(finished) if finished else None,
        attempts=len(attempts),
        failures=sum(attempts),
        failure_rate=sum(attempts) / len(attempts) if attempts else None,
        cost=total(charges_in(ended)),
    )


def charges_in(sessions: Iterable[Session]) -> list[Charge]:
    return [Charge(each, usage) for each in sessions for usage in each.usage_by_day(UTC)]


def weeks_until(now: datetime, count: int) -> list[TimeRange]:
    """Oldest first. They are counted back from now, so the last is as long as the others."""
    return [TimeRange(now - WEEK * back, now - WEEK * (back - 1)) for back in range(count, 0, -1)]
