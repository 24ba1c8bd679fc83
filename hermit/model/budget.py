"""The home's limits on spending."""

from dataclasses import dataclass
from enum import StrEnum, auto

from hermit.model.forms import Choice, Dollars, key


class BudgetAction(StrEnum):
    ALERT = auto()
    PAUSE = auto()


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Caps on what all sessions together may cost."""

    daily_usd: float = key(Dollars(), "For a day, in `timezone`.", 25.0, minimum=0)
    weekly_usd: float | None = key(Dollars(), "For a week, from Monday.", None, minimum=0)
    monthly_usd: float | None = key(Dollars(), "For a calendar month.", None, minimum=0)
    action: BudgetAction = key(Choice(BudgetAction), "What a cap does.", BudgetAction.PAUSE)
    max_utilization: float | None = key(
        Dollars(),
        "On a subscription: start no card once this share of the plan's limit is used.",
        None,
        exclusiveMinimum=0,
        maximum=1,
    )
