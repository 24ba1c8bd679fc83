"""Formats what the work has cost, and how that compares with the budget."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import date, timedelta

from hermit.budget.cost_drivers import drivers
from hermit.budget.costs import CostGrouping, CostTotal, charges_of, sums, total
from hermit.budget.profile_results import ProfileResults, results_of
from hermit.model.cards.events import FINISHED, Stage, Status
from hermit.model.fields.field_types import Json, to_json
from hermit.model.fields.time_format import dollars, format_time, local_time
from hermit.model.money.budget import BudgetAction
from hermit.model.money.budget_state import PeriodSpend
from hermit.model.money.subscription import uses_login
from hermit.model.text import counted, share
from hermit.store.local.spending import budget_state_of, paid_sessions_since
from hermit.store.scan.home_state import HomeState
from hermit.system.terminal import Terminal
from hermit.views.board_view import paragraphs

_DAYS = 30
_MOST = 7
_ESTIMATE = "On a subscription, dollars are an estimate: what the same tokens cost by the API."


class Costs:
    """The charges from a given day until now, including those of running sessions."""

    def __init__(self, state: HomeState, since: date | None = None) -> None:
        self.state, self.zone = state, state.board.config.zone
        today = state.now.astimezone(self.zone).date()
        self.since = since or today - timedelta(days=_DAYS - 1)
        books = paid_sessions_since(state, self.since)
        sessions = state.board.live | {each.id: each for each in books.sessions}
        self.charges = charges_of(sessions.values(), self.since, self.zone)
        self.total, self.unreadable = total(self.charges), books.unreadable

    @property
    def on_subscription(self) -> bool:
        profiles = self.state.board.profiles
        used = {charge.session.profile for charge in self.charges}
        return any(uses_login(profiles[name]) for name in used & profiles.keys())


def period_spends(state: HomeState) -> list[PeriodSpend]:
    """Return how much of each cap has been spent in its current period."""
    return budget_state_of(state).period_spends(state.board.live.values(), state.now)


def budget_json(state: HomeState) -> Json:
    """Return the caps, their spending and the subscriptions' usage as JSON."""
    budget = state.board.config.budget
    return {
        "action": budget.action,
        "pauses_only_on_billed": budget.pauses_only_on_billed,
        "caps": [
            each._asdict()
            | {"since": each.since.isoformat(), "until": format_time(each.until)}
            | {"left_usd": round(each.left_usd, 6), "reached": each.is_reached}
            for each in period_spends(state)
        ],
        "max_utilization": budget.max_utilization,
        "subscriptions": [
            {"kind": kind} | to_json(window)
            for kind, windows in state.board.windows.items()
            for window in windows
            if state.now < window.resets_at
        ],
    }


def budget_lines(state: HomeState, terminal: Terminal) -> list[str]:
    """Return a sentence for each cap, and for each usage limit of a subscription."""
    config, lines = state.board.config, []
    then = "alerts" if config.budget.action is BudgetAction.ALERT else "pauses"
    for each in period_spends(state):
        until = local_time(each.until, config.zone)
        shown = f"{each}; Hermit {then} at the cap, which resets at {until}"
        if config.budget.pauses_only_on_billed:
            billed = dollars(each.billed_usd)
            shown += f". Only use outside a flat plan counts towards the pause: so far {billed}"
        lines += [terminal.paint(x, "red") if each.is_reached else x for x in terminal.wrap(shown)]
    most = config.budget.max_utilization
    for kind, windows in state.board.windows.items():
        for window in (each for each in windows if state.now < each.resets_at):
            shown = f"{window.used:.0%} of {kind}'s {window.name} limit is used"
            lines += terminal.wrap(shown + (f"; no card starts from {most:.0%}" if most else ""))
    return lines


def cost_json(costs: Costs) -> Json:
    """Return the total cost, the totals by each grouping, and the budget as JSON."""
    return {
        "since": costs.since.isoformat(),
        "total": asdict(costs.total),
        **{f"by_{by}": list(map(asdict, sums(costs.charges, by))) for by in CostGrouping},
        "subscription": costs.on_subscription,
        "unreadable": costs.unreadable,
        "budget": budget_json(costs.state),
    }


def cost_lines(costs: Costs, terminal: Terminal, only: CostGrouping | None = None) -> list[str]:
    """Return the text of `hermit cost.show`.

    It has the whole table of the grouping `only`, or else the first few rows of every grouping.
    """
    tables = [
        _table(sums(costs.charges, by), by, only, terminal)
        for by in CostGrouping
        if only in (by, None)
    ]
    heading = [_heading(costs, terminal), *budget_lines(costs.state, terminal)]
    return paragraphs([heading, *tables, _caveats(costs, terminal)])


def reflection_json(costs: Costs) -> Json:
    """Return the total cost and its main causes as JSON, for `hermit cost.reflect`."""
    found = [driver._asdict() for driver in drivers(costs.charges)]
    return {
        "since": costs.since.isoformat(),
        "total": asdict(costs.total),
        "drivers": found,
        "profiles": [each._asdict() for each in _profile_results(costs)],
    }


def _profile_results(costs: Costs) -> list[ProfileResults]:
    board = costs.state.board
    sessions = {charge.session.id: charge.session for charge in costs.charges}
    unfinished = (e for e in board.cards.values() if e.status not in (*FINISHED, Status.REVIEW))
    sent_back = {entry.id for entry in unfinished if entry.tally.stage is Stage.WORK}
    return results_of(sessions.values(), sent_back)


def _profile_table(results: Sequence[ProfileResults], terminal: Terminal) -> list[str]:
    rows = [("PROFILE", "CARDS", "FIRST TRY", "FINISHED", "COST", "FOR EACH FINISHED")]
    for each in results:
        rate = "-" if each.first_try_rate is None else f"{each.first_try_rate:.0%}"
        cost = "?" if each.cost_usd is None else dollars(each.cost_usd)
        mean = "-" if each.cost_per_finished_usd is None else dollars(each.cost_per_finished_usd)
        rows.append((each.profile, f"{each.cards:,}", rate, f"{each.finished:,}", cost, mean))
    return terminal.table(rows, header=True) if results else []


def reflection_lines(costs: Costs, terminal: Terminal) -> list[str]:
    """Return the main causes of the cost, each with its fix, for `hermit cost.reflect`."""
    lines = []
    for driver in drivers(costs.charges):
        part = share(driver.cost_usd / costs.total.known_usd)
        lines += terminal.wrap(f"{dollars(driver.cost_usd)} ({part}) went to {driver.cause}")
        lines += terminal.fix(driver.fix, "  ")
    if costs.charges and not lines:
        lines = ["Nothing stands out: the cost is spread over many cards."]
    table = _profile_table(_profile_results(costs), terminal)
    return paragraphs([[_heading(costs, terminal)], lines, table, _caveats(costs, terminal)])


def _heading(costs: Costs, terminal: Terminal) -> str:
    if not costs.charges:
        return f"No model has been called since {costs.since}."
    sessions = counted(costs.total.sessions, "session")
    return terminal.paint(f"{price_text(costs.total)} in {sessions} since {costs.since}", "bold")


def price_text(each: CostTotal) -> str:
    """Return a total's dollars, marked `~` if estimated and `?` if a price is unknown."""
    if each.cost_usd is None:
        return "?"
    return "~" * each.estimated + dollars(each.cost_usd) + "+?" * each.unpriced


def _table(
    rows: Sequence[CostTotal], by: CostGrouping, only: CostGrouping | None, terminal: Terminal
) -> list[str]:
    shown = rows if only else rows[:_MOST]
    cells = [[by.upper(), "COST", "RUNS", "INPUT", "OUTPUT", "CACHED", "TO CACHE", "HITS"]]
    for each in shown:
        tokens = each.tokens
        counts = (tokens.input, tokens.output, tokens.cache_read, tokens.cache_write)
        figures = (f"{each.sessions:,}", *map(_short, counts), share(each.cache_hit_rate))
        cells.append([each.name, price_text(each), *figures])
    more = f"and {len(rows) - len(shown):,} more: hermit cost.show --by {by}"
    rest = [terminal.paint(more, "dim")] if len(shown) < len(rows) else []
    return [*terminal.table(cells, header=True), *rest] if rows else []


def _short(count: int) -> str:
    if count >= 1_000_000:
        return f"{count / 1_000_000:.1f}M"
    return f"{count / 1000:.0f}k" if count >= 10_000 else str(count)


def _caveats(costs: Costs, terminal: Terminal) -> list[str]:
    return [line for text in caveats(costs) for line in terminal.wrap(text)]


def caveats(costs: Costs) -> list[str]:
    """Return the footnotes that say where the costs are estimated or incomplete."""
    shown = [_ESTIMATE] if costs.on_subscription else []
    if costs.total.estimated:
        shown.append("~ Calls that the CLI has not priced are priced like a similar model.")
    if costs.total.unpriced:
        shown.append("? A model has no known price. Its calls count towards no limit.")
    if costs.unreadable:
        files = counted(len(costs.unreadable), "session")
        shown.append(f"Left out as unreadable: {files}, such as {costs.unreadable[0]}")
    return shown
