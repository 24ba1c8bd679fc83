"""Gathers the data for the dashboard's list of flows, and for the page of one run."""

from functools import partial
from typing import NamedTuple

from hermit.flows.runs import all_runs
from hermit.flows.view import bound_lines, status_in_run
from hermit.model.cards.card import Entry
from hermit.model.cards.events import Status
from hermit.model.fields.records import record
from hermit.model.flows.flow import Flow
from hermit.model.flows.runs import FlowRun, RunState
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.views.run_view import progress_text
from hermit.web.flow_forms import PARAMETER, exact_run, flow_stamp
from hermit.web.page_context import Context, PageContext, Query
from hermit.web.pages.board_page import remark_on
from hermit.web.pages.graph import MOST_A_COLUMN, DrawnGraph, lay_out
from hermit.web.pages.needs import card_need
from hermit.web.paging import page_of

_RUNS_A_PAGE, _CARDS_A_PAGE, _MOST_NEEDS = 10, 100, 5
_TONES = {
    RunState.FAILED: "failed",
    RunState.NEEDS_YOU: "question",
    RunState.RUNNING: "running",
    RunState.WAITING: "ready",
    RunState.CANCELLED: "archived",
    RunState.DONE: "done",
}
# A step of several cards is drawn as the card whose folder comes first here.
_MOST_TELLING = (Status.BLOCKED, Status.REVIEW, Status.TRIAGE, Status.RUNNING, Status.READY)
_FOR_BOTH_PAGES = {"tones": _TONES, "progress": progress_text}


@record
class FlowRow:
    """One flow in the dashboard's list, with the stamp of its form, or else its problem."""

    name: str
    path: str
    flow: Flow | None
    stamp: str
    problem: str | None


class StepLabel(NamedTuple):
    """The two lines of a step's box in the graph of a run."""

    name: str
    status: str


def flows_page(page_context: PageContext, query: Query) -> Context:
    """Return the flows, and the runs: those with a card on the board, or on request all."""
    state = page_context.state
    current = state.current_runs()
    return _FOR_BOTH_PAGES | {
        "rows": [_row(state, saved, current) for saved in state.flows.values()],
        "runs": page_of(all_runs(state) if query.get("all") else current, query, _RUNS_A_PAGE),
        "PARAMETER": PARAMETER,
    }


def _row(state: HomeState, saved: SavedRecord[Flow], current: list[FlowRun]) -> FlowRow:
    return FlowRow(
        name=saved.name,
        path=saved.file.path,
        flow=saved.record,
        stamp=flow_stamp(state, saved.name, current),
        problem=None if saved.record else state.problem_of(saved),
    )


def run_page(page_context: PageContext, query: Query) -> Context:
    """Return a run's cards in order, the graph of its steps, and what needs the operator."""
    run = exact_run(page_context.state, query.get("id", ""))
    waiting = [each for each in run.entries if page_context.overview.why(each.id).needs_operator]
    steps: dict[str, list[Entry]] = {}
    for entry in run.entries:
        steps.setdefault(entry.step or entry.id, []).append(entry)
    return _FOR_BOTH_PAGES | {
        "run": run,
        "cards": page_of(run.entries, query, _CARDS_A_PAGE),
        "needs": [card_need(page_context, each) for each in waiting[:_MOST_NEEDS]],
        "more_needs": len(waiting[_MOST_NEEDS:]),
        "bounds": bound_lines((each.step, each.card) for each in run.unfinished),
        "graph": _graph_of(steps),
        "labels": {_most_telling(each).id: _label(name, each) for name, each in steps.items()},
        "status_in_run": status_in_run,
        "remark": partial(remark_on, page_context),
    }


def _most_telling(cards: list[Entry]) -> Entry:
    """Return the card that stands for a step: one that needs attention, or else an open one."""
    telling = (each for status in _MOST_TELLING for each in cards if each.status is status)
    return next(telling, None) or min(cards, key=lambda each: each.satisfies_children)


def _label(name: str, cards: list[Entry]) -> StepLabel:
    items = [each for each in cards if each.card.each is None]
    if len(items) < 2:
        return StepLabel(name, status_in_run(_most_telling(items or cards)))
    done = sum(each.satisfies_children for each in items)
    return StepLabel(name, f"{done:,} of {len(items):,} done")


def _graph_of(steps: dict[str, list[Entry]]) -> DrawnGraph:
    """Return the drawing of a run, with one box for each step, however many cards it has."""
    drawn = {name: _most_telling(cards) for name, cards in steps.items()}
    box_of = {each.id: drawn[name].id for name, cards in steps.items() for each in cards}
    parents = {
        drawn[name].id: sorted(
            {box_of[p] for e in cards for p in e.card.parents if p in box_of} - {drawn[name].id}
        )
        for name, cards in steps.items()
    }
    depths: dict[str, int] = {}
    columns: dict[int, list[str]] = {}
    for id, own in parents.items():  # a run lists parents first
        depths[id] = 1 + max((depths.get(each, 0) for each in own), default=0)
        columns.setdefault(depths[id], []).append(id)
    shown = [column[:MOST_A_COLUMN] for column in columns.values()]
    entries = {each.id: each for each in drawn.values()}
    return lay_out(shown, parents.__getitem__, entries, total=len(steps))
