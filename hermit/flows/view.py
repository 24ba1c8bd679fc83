"""Formats flows and their runs, as text and as JSON."""

from collections.abc import Iterable, Mapping

from hermit.flows.preview import Prediction, fan_out_text
from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import FINISHED
from hermit.model.fields.field_types import Json, to_json
from hermit.model.fields.time_format import format_time
from hermit.model.flows.flow import Flow
from hermit.model.flows.runs import FlowRun
from hermit.model.text import counted, flag_of, one_line
from hermit.store.layout import FLOWS
from hermit.store.scan.home_state import HomeState, SavedRecord
from hermit.system.terminal import Terminal
from hermit.views.board_view import card_row
from hermit.views.card_view import why_lines
from hermit.views.graph_view import GraphCard, tree_lines
from hermit.views.overview import Overview
from hermit.views.run_view import run_line

_MOST_EXPLAINED = 5


def flow_json(state: HomeState, saved: SavedRecord[Flow]) -> Json:
    """Return a flow's description, parameters and steps, or its problem, as JSON."""
    flow = saved.record
    params = {
        name: {"help": each.help, "default": None if each.is_required else each.default}
        for name, each in (flow.params if flow else {}).items()
    }
    return {
        "name": saved.name,
        "path": saved.file.path,
        "description": flow and flow.description,
        "params": params,
        "steps": {name: to_json(card) for name, card in (flow.cards() if flow else {}).items()},
        "problem": state.problem_of(saved),
    }


def usage_of(name: str, flow: Flow) -> str:
    """Return the command that starts a flow, with its parameters."""
    flags = ((f"{flag_of(name)} VALUE", each) for name, each in flow.params.items())
    return " ".join([f"hermit flow.{name}", *(f if p.is_required else f"[{f}]" for f, p in flags)])


def list_lines(state: HomeState, terminal: Terminal) -> list[str]:
    """Return the text of `hermit flow.list`."""
    lines = []
    for saved in state.flows.values():
        flow = saved.record
        about = flow.description or counted(len(flow.steps), "step") if flow else None
        lines.append(terminal.paint(usage_of(saved.name, flow) if flow else saved.name, "bold"))
        lines += terminal.wrap(about or flow_json(state, saved)["problem"], "    ")
    return lines or [f"No flows yet. Write one in {FLOWS}/NAME.yaml, or: hermit flow.save CARD"]


def flow_lines(saved: SavedRecord[Flow], flow: Flow, terminal: Terminal) -> list[str]:
    """Return a flow's command, its parameters, and the graph of its steps."""
    lines = [terminal.paint(usage_of(saved.name, flow), "bold"), *terminal.wrap(flow.description)]
    for name, each in flow.params.items():
        default = "" if each.is_required else f" (default: {one_line(each.default, 60) or 'empty'})"
        lines += terminal.wrap(f"{name}: {each.help}{default}", "  ")
    cards = flow.cards()
    nodes = {
        name: GraphCard(
            id=name,
            status="shell" if card.run else card.assignee or "agent",
            title=card.run if card.run and card.title == name else card.title,
        )
        for name, card in cards.items()
    }
    links = [(parent, name) for name, card in cards.items() for parent in card.parents]
    return [*lines, "", *tree_lines(nodes, links, terminal), "", f"Its file is {saved.file.path}."]


def run_json(
    board: Board, run: FlowRun, predictions: Mapping[str, Prediction] | None = None
) -> Json:
    """Return a run with its state, cost and cards as JSON. `predictions` make it a dry run's."""

    def row(entry: Entry) -> Json:
        predicted = predictions[entry.id] if predictions else None
        would = {"would": predicted.action, "reason": predicted.text} if predicted else {}
        facts = {"step": entry.step, "up_to_date": entry.is_up_to_date}
        return card_row(board, entry) | facts | would

    return {
        "id": run.id,
        "flow": run.flow,
        "state": run.state,
        "started_at": format_time(run.started_at),
        "cost_usd": round(run.cost_usd, 6),
        "cards": list(map(row, run.entries)),
        **({"dry_run": True} if predictions else {}),
    }


def run_lines(overview: Overview, run: FlowRun, terminal: Terminal) -> list[str]:
    """Return a run's state and cost, the graph of its cards, and what it needs from you."""
    labels = {each.id: (status_in_run(each), each.card.title) for each in run.entries}
    lines = [
        terminal.paint(run_line(run, overview.now), "bold"),
        "",
        *_graph(run, labels, terminal),
    ]
    reasons = ((each.id, overview.why(each.id)) for each in run.entries)
    for id, why in [(id, why) for id, why in reasons if why.needs_operator][:_MOST_EXPLAINED]:
        lines += ["", terminal.paint(id, "yellow"), *why_lines(why, terminal)]
    return lines


def bound_lines(steps: Iterable[tuple[str | None, Card]]) -> list[str]:
    """Return a line for each step that has yet to fan out, with the most cards that it may make."""
    fanning_out = ((name, card) for name, card in steps if card.each is not None)
    return [f"{name} will become {fan_out_text(card)}" for name, card in fanning_out]


def start_summary(run: FlowRun) -> list[str]:
    """Return a line that says that a run has started, and then the bound of each fan-out."""
    bounds = bound_lines((each.step, each.card) for each in run.entries)
    return [f"{run.id} has started, with {counted(len(run.entries), 'card')}", *bounds]


def started_lines(run: FlowRun, terminal: Terminal) -> list[str]:
    """Return what a command says once it has started a run."""
    first, *bounds = start_summary(run)
    lines = [first, *(line for bound in bounds for line in terminal.wrap(bound, "  "))]
    return [*lines, *terminal.fix(f"hermit flow.show {run.id}", "  ")]


def preview_lines(
    run: FlowRun, predictions: Mapping[str, Prediction], terminal: Terminal
) -> list[str]:
    """Return the graph of a dry run, and under it the reasons that did not fit there."""
    labels = {e.id: (predictions[e.id].action.replace("_", " "), e.card.title) for e in run.entries}
    lines = [*_graph(run, labels, terminal), ""]
    for entry in (each for each in run.entries if predictions[each.id].text != "would run"):
        lines += terminal.wrap(f"{_short_id(run, entry.id)}: {predictions[entry.id].text}")
    return [*lines, preview_summary(predictions)]


def preview_summary(predictions: Mapping[str, Prediction]) -> str:
    """Return the sentences that sum up a dry run."""
    skipped = sum(each.action == "skip" for each in predictions.values())
    total = f"{counted(len(predictions), 'card')}, of which {skipped:,} would be skipped."
    return f"{total} This was a dry run, so nothing was changed."


def runs_lines(runs: list[FlowRun], overview: Overview, terminal: Terminal) -> list[str]:
    """Return one line for each run."""
    lines = [line for run in runs for line in terminal.wrap(run_line(run, overview.now))]
    return lines or ["No flow has run lately; --all also shows the archived runs."]


def status_in_run(entry: Entry) -> str:
    """Return a card's folder, or for a finished card `done`, `up to date` or `cancelled`."""
    if entry.is_up_to_date:
        return "up to date"
    if entry.is_cancelled:
        return "cancelled"
    return "done" if entry.status in FINISHED else entry.status


def _short_id(run: FlowRun, card_id: str) -> str:
    return card_id.removeprefix(f"{run.id}-")


def _graph(run: FlowRun, labels: Mapping[str, tuple[str, str]], terminal: Terminal) -> list[str]:
    names = {id: _short_id(run, id) for id in labels}
    nodes = {
        names[id]: GraphCard(id=names[id], status=status, title=title)
        for id, (status, title) in labels.items()
    }
    links = [(names[p], names[e.id]) for e in run.entries for p in e.card.parents if p in names]
    return tree_lines(nodes, links, terminal)
