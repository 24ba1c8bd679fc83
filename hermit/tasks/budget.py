"""Commands that show and extend the limits on spending."""

from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.tasks.cli.command import changing, choice, command, print_json, print_lines, reading

if TYPE_CHECKING:
    from hermit.store.scan.home_state import HomeState


@command()
def show(c: Context, json: bool = False) -> None:
    """Show each cap, what is spent of it, and how much of a subscription is used."""
    with reading() as state:
        _print_budget(state, json)


@command(
    amount="Dollars.",
    period="daily, weekly or monthly. Default: each cap that is reached, else the tightest.",
)
def extend(c: Context, amount: str, period: str | None = None, json: bool = False) -> None:
    """Allow more spending, for this period only."""
    from hermit.budget import caps
    from hermit.model.money.budget import Period

    usd = caps.read_amount(amount)
    chosen = choice("--period", period, Period) if period else None
    changing(lambda draft: caps.extend(draft, usd, chosen))
    with reading() as state:
        _print_budget(state, json)


def _print_budget(state: "HomeState", json: bool) -> None:
    from hermit.budget.view import budget_json, budget_lines
    from hermit.model.rules.why import paused
    from hermit.system.terminal import Terminal

    if json:
        print_json(budget_json(state))
        return
    terminal = Terminal.current()
    lines = budget_lines(state, terminal)
    if pause := state.board.pause(state.now):
        why = paused(state.board, pause[0], state.now)
        lines += [*terminal.wrap(why.cause), *terminal.fix(why.fix)]
    print_lines(lines)
