"""Compares a home's spending with its caps. The watcher and the supervisors both use it."""

from collections.abc import Iterable
from datetime import date, datetime, time, tzinfo
from typing import NamedTuple

from hermit.model.cards.events import EventType
from hermit.model.fields.field_types import Dollars, ListOf, MapOf, Nested, Word, key
from hermit.model.fields.records import record
from hermit.model.fields.time_format import dollars, zone_named
from hermit.model.money.budget import Budget, BudgetAction, BudgetExtension, Period
from hermit.model.rules.pause import Pause
from hermit.model.sessions.session import Session

WARN_AT = 0.8  # the share of a cap at which the operator is warned
BY_BILLED = "by use that no flat plan covers (`budget.billed_action: alert` allows that)"


class Spent(NamedTuple):
    """An amount of dollars, and the part of it that no flat plan covers."""

    usd: float = 0.0
    billed_usd: float = 0.0


class PeriodSpend(NamedTuple):
    """One cap of the budget, and what has been spent against it in its current period."""

    period: Period
    since: date
    until: datetime
    cap_usd: float  # including its extensions
    spent_usd: float
    billed_usd: float  # the part of that which no flat plan covers

    @property
    def left_usd(self) -> float:
        return max(self.cap_usd - self.spent_usd, 0.0)

    @property
    def is_reached(self) -> bool:
        return self.spent_usd >= self.cap_usd

    @property
    def is_reached_by_billed(self) -> bool:
        return self.billed_usd > 0 and self.billed_usd >= self.cap_usd

    def __str__(self) -> str:
        return f"{dollars(self.spent_usd)} of the {self.period} {dollars(self.cap_usd)} is spent"


@record
class BudgetState:
    """The budget's caps, and the spending of the sessions that have been committed."""

    budget: Budget = key(Nested(Budget), "The caps.", Budget())
    timezone: str | None = key(Word(), "In which their periods begin.", None)
    grants: tuple[BudgetExtension, ...] = key(
        ListOf(Nested(BudgetExtension)), "Their extensions.", ()
    )
    spent: dict[str, float] = key(MapOf(Dollars()), "By day.", {})
    billed: dict[str, float] = key(MapOf(Dollars()), "The part that no flat plan covers.", {})
    counted: tuple[str, ...] = key(
        ListOf(Word()), "The sessions that are in `spent`, and may still seem to be running.", ()
    )

    @property
    def zone(self) -> tzinfo | None:
        return zone_named(self.timezone)

    def period_spends(self, live: Iterable[Session], now: datetime) -> list[PeriodSpend]:
        """Return the spending against each cap, including that of the running sessions."""
        zone = self.zone
        today = now.astimezone(zone).date()
        days = [(day, Spent(usd, self.billed.get(day, 0.0))) for day, usd in self.spent.items()]
        for session in live:
            if session.id not in self.counted:  # a later day is from a clock that was ahead
                by_day = spent_by_day(session, zone).items()
                days += [(min(day, today.isoformat()), spent) for day, spent in by_day]
        found = []
        for period, cap in self.budget.caps.items():
            since, end = period.first_day(today), period.next_start(today)
            until = datetime.combine(end, time(), zone).astimezone(now.tzinfo)
            granted = sum(g.usd for g in self.grants if g.period is period and g.holds(today))
            spent = total(each for day, each in days if since.isoformat() <= day < end.isoformat())
            found.append(PeriodSpend(period, since, until, cap + granted, *spent))
        return found

    def left(self, live: Iterable[Session], now: datetime) -> float | None:
        """Return what may be spent before the home pauses, or None if no cap is in the way."""
        period_spends = self.period_spends(live, now)
        if self.budget.action is BudgetAction.PAUSE:
            return min(spend.left_usd for spend in period_spends)
        billed = (each for each in period_spends if each.billed_usd > 0)
        left = min((max(each.cap_usd - each.billed_usd, 0.0) for each in billed), default=None)
        return left if self.budget.pauses_only_on_billed else None

    def pauses_at(self, spend: PeriodSpend) -> bool:
        """Return whether this cap pauses the home now."""
        if self.budget.action is BudgetAction.PAUSE:
            return spend.is_reached
        return self.budget.pauses_only_on_billed and spend.is_reached_by_billed

    def pause(self, live: Iterable[Session], now: datetime) -> Pause | None:
        """Return the pause that the budget calls for now, or None if no cap does."""
        reached = list(filter(self.pauses_at, self.period_spends(live, now)))
        if not reached:
            return None
        last = max(reached, key=lambda spend: spend.until)
        reason = f"the {last.period} cap of {dollars(last.cap_usd)} is reached"
        if self.budget.pauses_only_on_billed:
            reason += f" {BY_BILLED}"
        return Pause(reason=reason, until=last.until, event=EventType.OVER_BUDGET)


def spent_by_day(session: Session, zone: tzinfo | None) -> dict[str, Spent]:
    """Return what a session spent on each day, by ISO date."""
    days: dict[str, Spent] = {}
    for usage in session.usage_by_day(zone):
        day, usd = usage.day.isoformat(), usage.cost_usd or 0.0
        is_covered = usage.in_plan and not session.pays_by_use
        days[day] = total([days.get(day, Spent()), Spent(usd, 0.0 if is_covered else usd)])
    return days


def total(amounts: Iterable[Spent]) -> Spent:
    """Add up amounts, rounded to a millionth of a dollar."""
    return Spent(*(round(sum(column), 6) for column in zip(*amounts, strict=True)))
