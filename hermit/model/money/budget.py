"""The home's limits on spending."""

from datetime import date, timedelta
from enum import StrEnum, auto

from hermit.model.fields.field_types import Choice, Day, Dollars, Share, key
from hermit.model.fields.records import record

AUTHORITY = "budget"  # the name of its pause


class BudgetAction(StrEnum):
    """What happens when a cap is reached: a notice alone, or a pause of the home."""

    ALERT = auto()
    PAUSE = auto()


class Period(StrEnum):
    """The length of time that a cap applies to."""

    DAILY = auto()
    WEEKLY = auto()
    MONTHLY = auto()

    def first_day(self, today: date) -> date:
        """Return the first day of the period that contains `today`."""
        if self is Period.WEEKLY:
            return today - timedelta(days=today.weekday())
        return today if self is Period.DAILY else today.replace(day=1)

    def next_start(self, today: date) -> date:
        """Return the first day of the period after the one that contains `today`."""
        longest = {Period.DAILY: 1, Period.WEEKLY: 7, Period.MONTHLY: 31}[self]
        return self.first_day(self.first_day(today) + timedelta(days=longest))


@record
class Budget:
    """Caps on what all sessions together may cost."""

    daily_usd: float = key(Dollars(), "For a day, in `timezone`.", 25.0, minimum=0)
    weekly_usd: float | None = key(Dollars(), "For a week, from Monday.", None, minimum=0)
    monthly_usd: float | None = key(Dollars(), "For a calendar month.", None, minimum=0)
    action: BudgetAction = key(
        Choice(BudgetAction), "What happens when a cap is reached.", BudgetAction.PAUSE
    )
    billed_action: BudgetAction | None = key(
        Choice(BudgetAction),
        "With `action: alert`: what a cap does once the dollars that no flat plan covers reach it. "
        "Default: `pause` if `max_utilization` is set, else `alert`.",
        None,
    )
    max_utilization: float | None = key(
        Share(),
        "On a subscription: start no card once this share of the plan's limit is used.",
        None,
        exclusiveMinimum=0,
        maximum=1,
    )

    @property
    def pauses_only_on_billed(self) -> bool:
        """Return whether the caps only alert on a subscription's use, but pause on billed use.

        By default that is so with `action: alert` and `max_utilization`. Such a home chose `alert`
        for the sake of its subscription, and not of an API key.
        """
        if self.action is BudgetAction.PAUSE:
            return False
        if self.billed_action is None:
            return self.max_utilization is not None
        return self.billed_action is BudgetAction.PAUSE

    @property
    def caps(self) -> dict[Period, float]:
        """Return the cap in dollars of each period that has one."""
        caps = zip(Period, (self.daily_usd, self.weekly_usd, self.monthly_usd), strict=True)
        return {period: cap for period, cap in caps if cap is not None}


@record
class BudgetExtension:
    """What `budget.extend` has added to one cap, for one period."""

    period: Period = key(Choice(Period), "Which cap.")
    since: date = key(Day(), "The period's first day.")
    usd: float = key(Dollars(), "How much more.", minimum=0)

    def holds(self, today: date) -> bool:
        """Return whether the extension is for the period that contains `today`."""
        return self.since == self.period.first_day(today)
