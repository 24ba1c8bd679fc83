"""Commands for flows, which are jobs of several steps. Each flow is also a command, flow.NAME."""

from collections.abc import Mapping

from invoke.context import Context

from hermit.tasks.cli.command import (
    changing,
    command,
    named_values,
    print_json,
    print_lines,
    reading,
)

START_HELP = {
    "force": "Run every step, even one that is up to date.",
    "project": "The project for the steps that name none.",
    "dry_run": "Draw the graph, say what would be skipped, and change nothing.",
}


def start_and_print(
    name: str,
    params: Mapping[str, str],
    project: str | None,
    force: bool,
    dry_run: bool,
    json: bool,
) -> None:
    """Start a flow as the operator, or rehearse that, and print the run."""
    from hermit.flows import view
    from hermit.flows.preview import predict
    from hermit.flows.starting import RunRequest, start
    from hermit.system.terminal import Terminal
    from hermit.views.not_running import not_running_lines

    defaults = {"project": project.strip().lower()} if project else {}
    request = RunRequest(flow=name, params=params, force=force, defaults=defaults)
    run, state = changing(lambda draft: (start(draft, request), draft.state), dry_run=dry_run)
    terminal = Terminal.current()
    predictions = predict(state, run) if dry_run else None
    if json:
        print_json(view.run_json(state.board, run, predictions))
        return
    if pulled := state.pulled_flow_text(run.flow):
        print_lines(terminal.wrap(f"This is the earlier version, since {pulled}"))
    if predictions:
        print_lines(view.preview_lines(run, predictions, terminal))
    else:
        print_lines([*view.started_lines(run, terminal), *not_running_lines(state, terminal)])


@command("list")
def list_flows(c: Context, json: bool = False) -> None:
    """List the flows, each with the command that starts it."""
    from hermit.flows.view import flow_json, list_lines
    from hermit.system.terminal import Terminal

    with reading() as state:
        if json:
            print_json([flow_json(state, saved) for saved in state.flows.values()])
        else:
            print_lines(list_lines(state, Terminal.current()))


@command(name="A flow's name, or a run's id or any unambiguous part of it.")
def show(c: Context, name: str, json: bool = False) -> None:
    """Draw the steps of a flow, or the cards of a run with its state and cost."""
    from hermit.flows import view
    from hermit.flows.runs import find_run
    from hermit.flows.starting import find_flow
    from hermit.system.terminal import Terminal
    from hermit.views.overview import Overview

    with reading() as state:
        if name.lower() in state.flows or state.pulled_flow_text(name.lower()):
            saved, flow = find_flow(state, name)
            data, lines = (
                view.flow_json(state, saved),
                view.flow_lines(saved, flow, Terminal.current()),
            )
        else:
            run = find_run(state, name)
            data = view.run_json(state.board, run)
            lines = [] if json else view.run_lines(Overview(state), run, Terminal.current())
    if json:
        print_json(data)
    else:
        print_lines(lines)


@command(
    repeated=("param",),
    name="The flow's name.",
    param="A parameter, as NAME=VALUE. Can be repeated.",
    **START_HELP,
)
def run(
    c: Context,
    name: str,
    param: list[str] | None = None,
    project: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    json: bool = False,
) -> None:
    """Start a flow by its name, as `flow.NAME` does."""
    start_and_print(name, named_values("--param", param), project, force, dry_run, json)


@command(all="Also those whose cards are all archived.")
def runs(c: Context, all: bool = False, json: bool = False) -> None:
    """List the runs, newest first, each with its state and cost."""
    from hermit.flows.runs import all_runs
    from hermit.flows.view import run_json, runs_lines
    from hermit.system.terminal import Terminal
    from hermit.views.overview import Overview

    with reading() as state:
        found = all_runs(state) if all else state.current_runs()
        if json:
            print_json([run_json(state.board, each) for each in found])
        else:
            print_lines(runs_lines(found, Overview(state), Terminal.current()))


@command(run="The run's id, or any part of it that fits one unfinished run.")
def cancel(c: Context, run: str, dry_run: bool = False, json: bool = False) -> None:
    """Cancel a run: archive its unfinished cards, and end their workers."""
    from hermit.flows import runs
    from hermit.flows.view import run_json
    from hermit.views.run_view import run_line

    ended, state = changing(lambda draft: (runs.cancel(draft, run), draft.state), dry_run=dry_run)
    if json:
        print_json(run_json(state.board, ended) | ({"dry_run": True} if dry_run else {}))
    else:
        note = ["This was a dry run, so nothing was changed."] if dry_run else []
        print_lines([run_line(ended, state.now), *note])


@command(
    repeated=("param",),
    name="The flow's name. Default: from the card's title.",
    param="As NAME=VALUE: put {{NAME}} wherever the cards say VALUE. Can be repeated.",
)
def save(
    c: Context, id: str, name: str | None = None, param: list[str] | None = None, json: bool = False
) -> None:
    """Write a card down as a flow, with its plan's pieces or else the cards that it waits for."""
    from hermit.flows import saving, view
    from hermit.flows.starting import find_flow
    from hermit.store.layout import classify_path
    from hermit.system.terminal import Terminal

    path = changing(lambda draft: saving.save(draft, id, name, named_values("--param", param)))
    with reading() as state:
        saved, flow = find_flow(state, classify_path(path).name)
        if json:
            print_json(view.flow_json(state, saved))
        else:
            print_lines(view.flow_lines(saved, flow, Terminal.current()))
