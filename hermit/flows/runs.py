"""Finds the runs of flows on the board and in the archive, and cancels one."""

from hermit.actions.cards import moves
from hermit.actions.intake.intake import take_cards
from hermit.model.cards.card import Entry
from hermit.model.cards.events import OPERATOR, EventType, Status
from hermit.model.errors import Refusal
from hermit.model.flows.runs import FlowRun, runs_among
from hermit.model.ids import resolve
from hermit.store.git.commits import CommitNote
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft


def all_runs(state: HomeState) -> list[FlowRun]:
    """Return every run, newest first. This reads the whole archive."""
    state.cards.load(state.cards.ids)
    return runs_among(state.board, state.board.cards.values())


def find_run(state: HomeState, typed: str) -> FlowRun:
    """Return the run whose id is or contains `typed`. A run outside the archive is preferred."""
    runs = {run.id: run for run in state.current_runs()}
    if typed not in runs and not any(typed.lower() in id for id in runs):
        state.cards.load(id for id in state.cards.ids if typed.lower() in id)
        state.cards.load(
            state.cards.made_as(filter(None, {e.flow_run for e in state.board.cards.values()}))
        )
        runs = {run.id: run for run in runs_among(state.board, state.board.cards.values())}
    return runs[resolve(typed, runs, "run", "flow.runs --all")]


def other_steps(state: HomeState, entry: Entry) -> list[Entry]:
    """Return the other cards of the run that a card belongs to, if it belongs to one."""
    if entry.flow_run is None:
        return []
    state.cards.load(state.cards.made_as([entry.flow_run]))
    cards = state.board.cards.values()
    return [each for each in cards if each.flow_run == entry.flow_run and each.id != entry.id]


def cancel(draft: Draft, typed: str) -> FlowRun:
    """Archive a run's unfinished cards, which ends their workers, and return the run as it then is.

    The name of a flow will do if only one of its runs is unfinished.
    """
    unfinished = [run for run in draft.state.current_runs() if run.unfinished]
    fitting = [run for run in unfinished if typed.lower() in run.id or typed == run.flow]
    run = fitting[0] if len(fitting) == 1 else find_run(draft.state, typed)
    take_cards(draft, [each.id for each in run.entries])
    run = find_run(draft.state, run.id)
    if not run.unfinished:
        raise Refusal(f"{run.id} is {run.state} already, so there is nothing to cancel")
    for entry in run.unfinished:
        moves.move(draft, entry.id, Status.ARCHIVED, text=f"with its run, {run.id}")
    draft.lead(CommitNote(EventType.CANCELLED, run.id, OPERATOR, "with all its open cards"))
    return find_run(draft.state, run.id)
