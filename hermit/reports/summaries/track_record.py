"""Adds up the work of a period: cards finished, failures, autonomy and cost."""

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
_BACK_IN_DONE = (EventType.LANDED, EventType.CHECKED, EventType.NOT_LANDED, EventType.UNDONE)
_WITHOUT_A_WORKER = (EventType.UP_TO_DATE, EventType.FANNED_OUT)
_FAILURE = Signal(measure=Measure.FAILURE_RATE)


class TimeRange(NamedTuple):
    """A period that excludes its start, so that consecutive periods do not overlap."""

    since: datetime
    until: datetime

    def holds(self, moment: datetime) -> bool:
        """Return whether a time falls in the period."""
        return self.since < moment <= self.until


@record
class FinishedCard:
    """A card that a worker brought to done."""

    id: str
    title: str
    result: str | None  # a line of its summary
    source: str  # what created it, such as `routine:deps`
    at: datetime
    unaided: bool  # the operator added nothing to its log between its first claim and done


@record
class Figures:
    """The totals of the work in one period."""

    since: datetime
    until: datetime
    finished: int
    unaided: int
    autonomy: float | None  # the share of the finished cards that were unaided
    attempts: int
    failures: int
    failure_rate: float | None
    cost: CostTotal

    @property
    def has_work(self) -> bool:
        return bool(self.finished or self.attempts)


def is_upkeep(source: str) -> bool:
    """Return whether a card's source is Hermit's own upkeep or a chat.

    Reports count only the cost of such a card.
    """
    return source in OWN_SOURCES or source.startswith(CHAT_SOURCE)


def finish_of(entry: Entry) -> FinishedCard | None:
    """Return when and how a card was finished, or None unless a worker brought it to done.

    Coming back to done after a landing, or as up to date, is not a second finish.
    """
    if not entry.tally.was_done or is_upkeep(entry.source):
        return None
    log = entry.card.log
    claims = [n for n, event in enumerate(log) if event.event is EventType.CLAIMED]
    arrivals = [n for n, event in enumerate(log) if event.to is Status.DONE]
    arrivals = [n for n in arrivals if log[n].event not in _WITHOUT_A_WORKER]
    if not arrivals:
        return None
    end = max((n for n in arrivals if log[n].event not in _BACK_IN_DONE), default=arrivals[-1])
    if not claims or claims[0] > end:
        return None
    unaided = all(event.by != OPERATOR for event in log[claims[0] : end + 1])
    completions = (each for each in reversed(log) if each.event is EventType.COMPLETED)
    result = next((each.text for each in completions), None)
    return FinishedCard(
        id=entry.id,
        title=entry.card.title,
        result=result,
        source=entry.source,
        at=log[end].at,
        unaided=unaided,
    )


def end_of(session: Session) -> datetime:
    """Return when a session ended, but never before its start, even if the clock was set back."""
    return max(session.started_at, session.ended_at or session.started_at)


def has_failed(session: Session) -> bool | None:
    """Return whether a session failed, or None if it was not an attempt at the work.

    The rule is the one that a proposal's failure-rate signal uses.
    """
    figure = None if is_upkeep(session.source) else _FAILURE.figure(session)
    return None if figure is None else bool(figure)


def figures_of(
    span: TimeRange, finishes: Iterable[FinishedCard], sessions: Iterable[Session]
) -> Figures:
    """Add up the finished cards and the ended sessions that fall in `span`."""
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
    """Return the sessions' usage as charges, by day in UTC."""
    return [Charge(each, usage) for each in sessions for usage in each.usage_by_day(UTC)]


def weeks_until(now: datetime, count: int) -> list[TimeRange]:
    """Return the last `count` periods of seven days up to `now`, oldest first."""
    return [TimeRange(now - WEEK * back, now - WEEK * (back - 1)) for back in range(count, 0, -1)]
