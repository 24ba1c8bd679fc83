"""The chat commands that list flows, start one, show a run and cancel it."""

from collections.abc import Collection

from hermit.actions.commands import rehearse_as_operator
from hermit.channels.chat import phone_views
from hermit.channels.chat.command_context import CommandContext, CommandReply
from hermit.flows import runs, view
from hermit.flows.preview import predict
from hermit.flows.starting import RunRequest, find_flow, start
from hermit.model.errors import Refusal, did_you_mean
from hermit.model.flows import messages
from hermit.model.flows.runs import FlowRun
from hermit.model.ids import card_id_for_key
from hermit.model.text import one_line
from hermit.store.layout import FLOWS
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.views.overview import Overview
from hermit.views.run_view import run_line

_MOST_CARDS = 20


def list_flows(context: CommandContext) -> CommandReply:
    """Reply with each flow and the message that starts it, or with its problem."""
    with context.reading() as state:
        parts = [
            "\n".join(messages.describe(name, saved.record))
            if saved.record
            else f"{name} cannot start: {one_line(view.flow_json(state, saved)['problem'], 300)}"
            for name, saved in state.flows.items()
        ]
    return CommandReply("\n\n".join(parts) or f"No flows yet. Write one in {FLOWS}/NAME.yaml.")


def names_flow(context: CommandContext, typed: str, rest: str | None) -> bool:
    """Return whether `flow WORD` is meant to start a flow, even if its name is a little off."""
    with context.reading() as state:
        return bool(rest) or _resembles(typed, state.flows)


def names_run(context: CommandContext, typed: str | None) -> bool:
    """Return whether the word after `runs` or `cancel` is like a flow's name or a run's id."""
    if typed is None:
        return True
    with context.reading() as state:
        flows = {*state.flows, *(each.flow for each in state.current_runs())}
        is_id = "-" in typed or any(typed.lower() in each.id for each in state.current_runs())
        return is_id or _resembles(typed, flows)


def _resembles(typed: str, names: Collection[str]) -> bool:
    word = typed.lower()
    return any(word in name for name in names) or bool(did_you_mean(word, names, cutoff=0.8))


def start_flow(context: CommandContext, typed: str, rest: str | None) -> CommandReply:
    """Start a flow, or rehearse that. One message, or one button, starts at most one run."""
    name, options = typed.lower(), messages.read_options(rest or "")
    run_id = card_id_for_key(name, context.notice.id if context.notice else context.id)
    request = RunRequest(flow=name, params=options.params, force=options.force, id=run_id)

    def work(draft: Draft) -> FlowRun:
        # A word of an ordinary sentence could be a part of some flow's name by chance.
        if (whole := find_flow(draft.state, name)[0].name) != name:
            raise Refusal(f"Nothing was started. If you mean {whole}, send that whole name.")
        if draft.state.cards.made_as([run_id]):
            raise Refusal(f"That has been started already. To see it, send: runs {run_id}")
        return start(draft, request)

    if options.dry_run:
        run, state = rehearse_as_operator(context.home, lambda draft: (work(draft), draft.state))
        return CommandReply("\n".join(_preview_lines(state, run)))
    run = context.change(work)
    with context.reading() as state:
        holds = phone_views.holds(Overview(state))
    lines = [*view.start_summary(run), f"To see it, send: runs {run.id}", *holds]
    return CommandReply("\n".join(lines))


def _preview_lines(state: HomeState, run: FlowRun) -> list[str]:
    predictions = predict(state, run)
    rows = [
        f"{one_line(each.card.title, 80)}: {one_line(predictions[each.id].text, 200)}"
        for each in run.entries
    ]
    return [view.preview_summary(predictions), *phone_views.section("Cards", rows, _MOST_CARDS)]


def show_runs(context: CommandContext, typed: str | None) -> CommandReply:
    """Reply with the recent runs, or with the cards of the one that is named."""
    with context.reading() as state:
        current = state.current_runs()
        if typed is None:
            rows = [run_line(each, state.now) for each in current]
            lines = phone_views.section("Runs", rows)[1:] or ["No flow has run lately."]
        else:
            latest = next((each for each in current if each.flow == typed.lower()), None)
            lines = _run_lines(Overview(state), latest or runs.find_run(state, typed))
    return CommandReply("\n".join(lines))


def _run_lines(overview: Overview, run: FlowRun) -> list[str]:
    open_first = sorted(run.entries, key=lambda each: each.satisfies_children)
    reasons = ((each.id, overview.why(each.id)) for each in run.entries)
    needs = [f"{id}: {one_line(why.cause, 200)}" for id, why in reasons if why.needs_operator]
    rows = [f"{one_line(each.card.title, 80)}: {view.status_in_run(each)}" for each in open_first]
    return [
        run_line(run, overview.now),
        *(phone_views.holds(overview) if run.unfinished else []),
        *phone_views.section("Needs you", needs),
        *phone_views.section("Cards", rows, _MOST_CARDS),
    ]


def cancel_run(context: CommandContext, typed: str) -> CommandReply:
    """Cancel the run that has this id, or the one unfinished run of the flow with this name."""

    def cancel(draft: Draft) -> str:
        run = runs.cancel(draft, typed.lower())
        if typed.lower() not in (run.id, run.flow):
            raise Refusal(f"Nothing was done. If you mean {run.id}, send that whole id.")
        return run_line(run, draft.now)

    return CommandReply(context.change(cancel))
