"""Commands that show proposed changes to the home, and accept or decline them."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from invoke.context import Context

from hermit.model.errors import Refusal, Unreadable
from hermit.tasks.cli.command import changing, choice, command, print_json, print_lines, reading

if TYPE_CHECKING:
    from hermit.proposals.applying import ProposalDecision

_ID_HELP = "The proposal: PROP-001, prop-1 or 1."
_REASON_HELP = "Why. It is kept in the proposal's log."


@command("list", status="Only proposed, accepted, deferred, dismissed or resolved.")
def list_proposals(c: Context, status: str | None = None, json: bool = False) -> None:
    """List the proposals, the open ones first."""
    from hermit.model.proposals.proposal import ProposalStatus
    from hermit.proposals.view import list_json, list_lines
    from hermit.system.terminal import Terminal

    only = choice("--status", status, ProposalStatus) if status else None
    with reading() as state:
        if json:
            print_json(list_json(state, only))
        else:
            print_lines(list_lines(state, only, Terminal.current()))


@command(id=_ID_HELP)
def show(c: Context, id: str, json: bool = False) -> None:
    """Show a proposal, its signal, and the diff that accepting would make."""
    _show(id, json)


def _show(id: str, json: bool) -> None:
    from hermit.proposals.view import proposal_json, proposal_lines
    from hermit.store.local.shown_revisions import note_proposal_shown
    from hermit.system.terminal import Terminal

    with reading() as state:
        filed = state.proposals.get(id)
        note_proposal_shown(state.home, filed.id, filed.proposal)
        if json:
            print_json(proposal_json(state, filed))
        else:
            print_lines(proposal_lines(state, filed, Terminal.current()))


@command(file="A YAML file that holds the proposal, or - for standard input.")
def add(c: Context, file: str, json: bool = False) -> None:
    """Add a proposal, under the next number."""
    from hermit.actions.commands import require_operator
    from hermit.model.cards.events import OPERATOR
    from hermit.proposals.proposals import propose
    from hermit.store.layout import MAX_RECORD_BYTES
    from hermit.store.yaml.proposal_text import read_proposal

    require_operator()
    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
        data = source.read(MAX_RECORD_BYTES + 1)
    with reading() as state:
        try:
            proposal = read_proposal(data, state.board.config.zone)
        except Unreadable as error:
            raise Refusal(f"{file}:{error.line}: {error}") from None
    _show(changing(lambda draft: propose(draft, proposal, OPERATOR)), json)


def _print_decision(decided: "ProposalDecision", json: bool) -> None:
    from hermit.proposals.view import summary_json

    if decided.asks_again:
        fix = f"see `hermit proposal.show {decided.filed.id}`, and accept it again"
        raise Refusal(f"{decided.text}; {fix}")
    if json:
        print_json(summary_json(decided.filed) | {"files": decided.files, "card": decided.card})
    else:
        print_lines([decided.text])


@command(id=_ID_HELP)
def accept(c: Context, id: str, json: bool = False) -> None:
    """Apply a proposal's exact change, in one commit. One with none becomes a card."""
    from hermit.proposals import proposals

    _print_decision(changing(lambda draft: proposals.accept(draft, id)), json)


@command(id=_ID_HELP, reason=_REASON_HELP)
def defer(c: Context, id: str, reason: str | None = None, json: bool = False) -> None:
    """Put a proposal aside for later."""
    from hermit.proposals import proposals

    _print_decision(changing(lambda draft: proposals.defer(draft, id, reason)), json)


@command(id=_ID_HELP, reason=_REASON_HELP)
def dismiss(c: Context, id: str, reason: str | None = None, json: bool = False) -> None:
    """Say no to a proposal."""
    from hermit.proposals import proposals

    _print_decision(changing(lambda draft: proposals.dismiss(draft, id, reason)), json)


@command(id=_ID_HELP)
def revert(c: Context, id: str, json: bool = False) -> None:
    """Undo an accepted proposal in a new commit, and put it back in proposed/."""
    from hermit.proposals import reverting

    _print_decision(changing(lambda draft: reverting.revert(draft, id)), json)


@command()
def stopped(c: Context, json: bool = False) -> None:
    """List the candidates that a gate of reflection stopped, and why."""
    from hermit.model.fields.time_format import format_time, local_time
    from hermit.reflection import candidate_review
    from hermit.system.terminal import Terminal

    with reading() as state:
        stops, zone = candidate_review.stopped(state), state.board.config.zone
    if json:
        print_json([each._asdict() | {"at": format_time(each.at)} for each in stops])
        return
    terminal, lines = Terminal.current(), []
    for each in stops:
        lines += terminal.wrap(f"{local_time(each.at, zone)}  {each.title}")
        lines += terminal.wrap(f"{each.gate}: {each.why} ({each.card})", "  ")
    print_lines(lines or ["No candidate has been stopped."])
