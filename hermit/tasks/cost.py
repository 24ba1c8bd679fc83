"""Commands that show what the work has cost."""

from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.tasks.cli.command import choice, command, print_json, print_lines, reading

if TYPE_CHECKING:
    from hermit.budget.view import Costs
    from hermit.store.scan.home_state import HomeState

_SINCE = "From this day on, such as 7d or 2026-12-01. Default: the last 30 days."


@command(by="All rows of one table: day, card, model or source.", since=_SINCE)
def show(c: Context, by: str | None = None, since: str | None = None, json: bool = False) -> None:
    """Show tokens and dollars by day, card, model and source."""
    from hermit.budget.costs import CostGrouping
    from hermit.budget.view import cost_json, cost_lines
    from hermit.system.terminal import Terminal

    only = choice("--by", by, CostGrouping) if by else None
    with reading() as state:
        if json:
            print_json(cost_json(_costs(state, since)))
        else:
            print_lines(cost_lines(_costs(state, since), Terminal.current(), only))


@command(since=_SINCE)
def reflect(c: Context, since: str | None = None, json: bool = False) -> None:
    """Name what drives the spending, and what would lower it. No model is called."""
    from hermit.budget.view import reflection_json, reflection_lines
    from hermit.system.terminal import Terminal

    with reading() as state:
        if json:
            print_json(reflection_json(_costs(state, since)))
        else:
            print_lines(reflection_lines(_costs(state, since), Terminal.current()))


def _costs(state: "HomeState", since: str | None) -> "Costs":
    from hermit.budget.view import Costs
    from hermit.views.past import read_moment

    zone = state.board.config.zone
    day = read_moment(since, state.now, zone).astimezone(zone).date() if since else None
    return Costs(state, day)
