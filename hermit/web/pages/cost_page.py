"""Gathers the data for the dashboard's cost page: what the work has cost, against the budget."""

from datetime import date, timedelta
from typing import NamedTuple

from hermit.budget.costs import CostGrouping, sums
from hermit.budget.view import Costs, budget_json, caveats, period_spends
from hermit.web.page_context import Context, PageContext, Query

_MOST_ROWS = 12
_CAP_IN_SIGHT = 8  # a cap over this many times the costliest day would flatten the bars


class DayCost(NamedTuple):
    """What was spent on one day, which is one bar of the cost chart."""

    day: date
    usd: float


def cost_page(page_context: PageContext, query: Query) -> Context:
    costs, config = Costs(page_context.state), page_context.board.config
    by_day = sums(costs.charges, CostGrouping.DAY)
    spent = {each.name: each.known_usd for each in by_day}
    count = (page_context.now.astimezone(config.zone).date() - costs.since).days + 1
    dates = [costs.since + timedelta(days=number) for number in range(count)]
    days = [DayCost(each, spent.get(each.isoformat(), 0.0)) for each in dates]
    dearest, cap = max(each.usd for each in days), config.budget.daily_usd
    return {
        "costs": costs,
        "period_spends": period_spends(page_context.state),
        "subscriptions": budget_json(page_context.state)["subscriptions"],
        "days": days,
        "top": (max(dearest, cap) if cap <= dearest * _CAP_IN_SIGHT else dearest) or 1.0,
        "by_day": by_day,
        "tables": {
            by: sums(costs.charges, by)
            for by in (CostGrouping.SOURCE, CostGrouping.MODEL, CostGrouping.CARD)
        },
        "most_rows": _MOST_ROWS,
        "caveats": caveats(costs),
    }
