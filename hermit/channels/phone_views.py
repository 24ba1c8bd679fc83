"""The board, the status and the cost, in lines that read well on a phone."""

from hermit.model.costs import By, sums
from hermit.model.events import Kind, Status
from hermit.model.spelling import dollars, roughly
from hermit.model.text import one_line
from hermit.model.waiting import Reason
from hermit.model.why import Why
from hermit.reports.board_view import Selection, selected
from hermit.reports.cost_view import Costs, caveats, price_text, standings
from hermit.reports.overview import Overview
from hermit.store.survey import Survey

_MOST = 8


def holds(overview: Overview) -> list[str]:
    others = (hold for hold in overview.holds() if hold.code != Reason.PAUSED)
    return [f"{hold.cause}\n→ {hold.fix}" for hold in (*others, *pauses(overview))]


def pauses(overview: Overview) -> list[Why]:
    """Each with the chat command that ends it."""
    found = []
    for name, pause in overview.board.pauses.items():
        if pause.holds(overview.now):
            left = f" for another {roughly(pause.until - overview.now)}" if pause.until else ""
            told = f"Paused by {name}{left}" + (f": {pause.reason}" if pause.reason else "")
            step = "extend 10" if pause.event is Kind.OVER_BUDGET else "resume"
            found.append(Why(Reason.PAUSED, told, step))
    return found


def caps(survey: Survey) -> list[str]:
    return [f"{standing}." for standing in standings(survey)]


def status(overview: Overview) -> list[str]:
    groups = selected(overview.board, Selection())
    counts = ", ".join(f"{len(cards):,} {folder}" for folder, cards in groups.items() if cards)
    waiting = [
        f"{e.id}: {one_line(why.cause, 200)}" for e, why in overview.needing_operator(groups)
    ]
    problems = [one_line(str(problem), 200) for problem in overview.problems()]
    running = [
        f"{each.card}, for {roughly(overview.now - each.started_at)}"
        + (f", {dollars(each.cost_usd)}" if each.cost_usd else "")
        + (f": {one_line(each.progress[-1], 100)}" if each.progress else "")
        for each in overview.board.live.values()
        if not each.is_chat
    ]
    held = holds(overview)
    return [
        *held,
        counts or "No cards yet.",
        *caps(overview.survey)[:1],
        *_part("Running", running),
        *_part("Needs you", waiting),
        *_part("Problems", problems),
        *(["Nothing needs you."] if not (held or waiting or problems) else []),
    ]


def board(overview: Overview) -> list[str]:
    lines = []
    for folder, entries in selected(overview.board, Selection()).items():
        rows = [f"{each.id}: {one_line(each.card.title, 80)}" for each in entries]
        lines += _part(folder.title(), rows, 3 if folder is Status.DONE else _MOST)
    return [*holds(overview), *(lines or ["No cards yet. To add one, send: add TEXT"])]


def cost(overview: Overview) -> list[str]:
    costs = Costs(overview.survey)
    lines = [*caps(overview.survey), f"{price_text(costs.total)} since {costs.since}."]
    for by in (By.DAY, By.SOURCE):
        rows = [f"{each.name}: {price_text(each)}" for each in sums(costs.charges, by)]
        lines += _part(f"By {by}", rows, 5)
    return [*lines, *caveats(costs)]


def _part(title: str, rows: list[str], most: int = _MOST) -> list[str]:
    more = [f"and {len(rows) - most:,} more"] if len(rows) > most else []
    return ["", f"{title}:", *(f"• {row}" for row in rows[:most]), *more] if rows else []
