"""Formats the board, the status and the cost as short lines that read well on a phone."""

from hermit.budget.costs import CostGrouping, sums
from hermit.budget.view import Costs, caveats, period_spends, price_text
from hermit.model.cards.events import EventType, Status
from hermit.model.fields.time_format import dollars, rough_duration
from hermit.model.rules.waiting import WaitReason
from hermit.model.rules.why import Why
from hermit.model.text import one_line
from hermit.store.scan.home_state import HomeState
from hermit.views.board_view import CardFilter, selected
from hermit.views.overview import Overview

_MAX_ROWS = 8


def holds(overview: Overview) -> list[str]:
    """Return a line for each thing that keeps work from starting, with its fix."""
    others = (hold for hold in overview.holds() if hold.code != WaitReason.PAUSED)
    return [f"{hold.cause}\n→ {hold.fix}" for hold in (*others, *pauses(overview))]


def pauses(overview: Overview) -> list[Why]:
    """Return each pause that is in force, with the chat command that ends it as its fix."""
    found = []
    for name, pause in overview.board.pauses.items():
        if pause.holds(overview.now):
            left = (
                f" for another {rough_duration(pause.until - overview.now)}" if pause.until else ""
            )
            cause = f"Paused by {name}{left}" + (f": {pause.reason}" if pause.reason else "")
            step = "extend 10" if pause.event is EventType.OVER_BUDGET else "resume"
            found.append(Why(WaitReason.PAUSED, cause, step))
    return found


def caps(state: HomeState) -> list[str]:
    """Return a line for each of the budget's caps, with what has been spent against it."""
    return [f"{spend}." for spend in period_spends(state)]


def status(overview: Overview) -> list[str]:
    """Return the reply to `status`: what is running, and what needs the operator."""
    groups = selected(overview.board, CardFilter())
    counts = ", ".join(f"{len(cards):,} {folder}" for folder, cards in groups.items() if cards)
    waiting = [
        f"{e.id}: {one_line(why.cause, 200)}" for e, why in overview.needing_operator(groups)
    ]
    problems = [one_line(str(problem), 200) for problem in overview.problems()]
    running = [
        f"{each.card}, for {rough_duration(overview.now - each.started_at)}"
        + (f", {dollars(each.cost_usd)}" if each.cost_usd else "")
        + (f": {one_line(each.progress[-1], 100)}" if each.progress else "")
        for each in overview.board.live.values()
        if not each.is_chat
    ]
    held = holds(overview)
    return [
        *held,
        counts or "No cards yet.",
        *caps(overview.state)[:1],
        *section("Running", running),
        *section("Needs you", waiting),
        *section("Problems", problems),
        *(["Nothing needs you."] if not (held or waiting or problems) else []),
    ]


def board(overview: Overview) -> list[str]:
    """Return the reply to `board`: the first few cards of each status."""
    lines = []
    for folder, entries in selected(overview.board, CardFilter()).items():
        rows = [f"{each.id}: {one_line(each.card.title, 80)}" for each in entries]
        lines += section(folder.title(), rows, 3 if folder is Status.DONE else _MAX_ROWS)
    return [*holds(overview), *(lines or ["No cards yet. To add one, send: add TEXT"])]


def cost(overview: Overview) -> list[str]:
    """Return the reply to `cost`: the spending in total, by day and by source."""
    costs = Costs(overview.state)
    lines = [*caps(overview.state), f"{price_text(costs.total)} since {costs.since}."]
    for by in (CostGrouping.DAY, CostGrouping.SOURCE):
        rows = [f"{each.name}: {price_text(each)}" for each in sums(costs.charges, by)]
        lines += section(f"By {by}", rows, 5)
    return [*lines, *caveats(costs)]


def section(title: str, rows: list[str], most: int = _MAX_ROWS) -> list[str]:
    """Return a blank line, a title and the first few rows, or nothing if there are no rows."""
    more = [f"and {len(rows) - most:,} more"] if len(rows) > most else []
    return ["", f"{title}:", *(f"• {row}" for row in rows[:most]), *more] if rows else []
