"""Where the home stands against its caps. The watcher and each supervisor work it out alike."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, time, tzinfo
from typing import NamedTuple

from hermit.model.budget import Budget, BudgetAction, Grant, Period
from hermit.model.events import Kind
from hermit.model.forms import Dollars, ListOf, MapOf, Nested, Word, key
from hermit.model.pause import Pause
from hermit.model.records import record
from hermit.model.session import Session
from hermit.model.spelling import dollars, zone_named

WARN_AT = 0.8


class Standing(NamedTuple):
    period: Period
    since: date
    until: datetime
    cap_usd: float  # with its grants
    spent_usd: float

    @property
    def left_usd(self) -> float:
        return max(self.cap_usd - self.spent_usd, 0.0)

    @property
    def is_reached(self) -> bool:
        return self.spent_usd >= self.cap_usd

    def __str__(self) -> str:
        return f"{dollars(self.spent_usd)} of the {self.period} {dollars(self.cap_usd)} is spent"


@record
class Purse:
    """The caps, and what the sessions that are in git have spent."""

    budget: Budget = key(Nested(Budget), "The caps.", Budget())
    timezone: str | None = key(Word(), "In which their periods begin.", None)
    grants: tuple[Grant, ...] = key(ListOf(Nested(Grant)), "Their extensions.", ())
    spent: dict[str, float] = key(MapOf(Dollars()), "By day.", {})
    counted: tuple[str, ...] = key(ListOf(Word()), "Those of them that may still seem live.", ())

    @property
    def zone(self) -> tzinfo | None:
        return zone_named(self.timezone)

    def standings(self, live: Iterable[Session], now: datetime) -> list[Standing]:
        zone = self.zone
        today = now.astimezone(zone).date()
        running = spent_by_day((each for each in live if each.id not in self.counted), zone)
        days = [*self.spent.items(), *running.items()]
        found = []
        for period, cap in self.budget.caps.items():
            since, end = period.first_day(today), period.next_start(today)
            until = datetime.combine(end, time(), zone).astimezone(now.tzinfo)
            granted = sum(g.usd for g in self.grants if g.period is period and g.holds(today))
            spent = sum(usd for day, usd in days if since.isoformat() <= day < end.isoformat())
            found.append(Standing(period, since, until, cap + granted, round(spent, 6)))
        return found

    def left(self, live: Iterable[Session], now: datetime) -> float | None:
        """What may be spent before the home pauses. None if the caps only alert."""
        if self.budget.action is BudgetAction.ALERT:
            return None
        return min(standing.left_usd for standing in self.standings(live, now))

    def pause(self, live: Iterable[Session], now: datetime) -> Pause | None:
        reached = [each for each in self.standings(live, now) if each.is_reached]
        if not reached or self.budget.action is BudgetAction.ALERT:
            return None
        last = max(reached, key=lambda standing: standing.until)
        reason = f"the {last.period} cap of {dollars(last.cap_usd)} is reached"
        return Pause(reason=reason, until=last.until, event=Kind.OVER_BUDGET)


def spent_by_day(sessions: Iterable[Session], zone: tzinfo | None) -> dict[str, float]:
    spent: dict[str, float] = defaultdict(float)
    for session in sessions:
        for usage in session.usage_by_day(zone):
            spent[usage.day.isoformat()] += usage.cost_usd or 0.0
    return dict(spent)
