"""Has the actions that create, accept, defer and dismiss a proposal.

A proposal changes nothing in the home until the operator accepts it.
"""

from dataclasses import replace

from hermit.actions.settings import require_no_secret
from hermit.model.cards.events import OPERATOR
from hermit.model.errors import Refusal, Unreadable
from hermit.model.proposals.proposal import (
    Proposal,
    ProposalEntry,
    ProposalEvent,
    ProposalEventType,
    ProposalStatus,
)
from hermit.proposals import intake
from hermit.proposals.applying import ProposalDecision, apply, ask_again, asked_again, why_ask_again
from hermit.proposals.edits import edits_of
from hermit.proposals.log import file_new, log, was_just_logged
from hermit.store.layout import PROPOSED
from hermit.store.scan.files import Content, Raced
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.proposal_text import read_proposal, render_values, typed_values
from hermit.store.yaml.schemas import editor_hint

MOST_OPEN = 10


def propose(draft: Draft, proposal: Proposal, by: str, most_open: int = MOST_OPEN) -> str:
    """Create a proposal and return its id. A `Refusal` leaves the draft as it was."""
    if (count := len(draft.state.proposals.open)) >= most_open:
        fix = "answer some first; `hermit proposal.list` shows them"
        raise Refusal(f"there are as many open proposals as there may be ({count}); {fix}")
    hint = editor_hint("proposal", f"{PROPOSED}/")
    data = render_values(typed_values(proposal, without=["log"]), hint)
    require_no_secret(draft.state, data.decode())
    try:
        read = read_proposal(data, draft.board.config.zone)
    except Unreadable as error:
        raise Refusal(f"that is not a whole proposal: {error}") from None
    if read.change and not edits_of(draft, read):
        raise Refusal("that would change nothing: the home already is as it asks")
    return file_new(draft, Content(data), read, by).id


def take_proposal(draft: Draft, typed: str) -> ProposalEntry:
    """Return the proposal that a command names, after committing any save or move of it."""
    proposals = draft.state.proposals
    id = proposals.find(typed)
    if change := proposals.changes.get(id):
        if change.takes_at is None:
            raise Raced(change.file.path if change.file else id)
        intake.take(draft, [change])
    return proposals.get(id)


def accept(draft: Draft, typed: str, by: str = OPERATOR) -> ProposalDecision:
    """Accept a proposal and apply its change.

    If the proposal or what it would change differs from what the operator saw, nothing is applied
    and the result has `asks_again`. The caller must commit the draft in that case too.
    """
    filed = take_proposal(draft, typed)
    if was_just_logged(draft, filed, ProposalEventType.ASKED_AGAIN):
        # The operator has not seen that question yet, so this cannot be the answer to it.
        earlier = replace(filed.proposal, log=filed.proposal.log[:-1])
        if why := why_ask_again(draft, replace(filed, proposal=earlier)):
            return asked_again(filed, why)
    if yes := filed.proposal.yes:
        if filed.status not in (ProposalStatus.ACCEPTED, ProposalStatus.RESOLVED):
            moved = ProposalEvent(
                at=draft.now, event=ProposalEventType.MOVED, by=by, to=ProposalStatus.ACCEPTED
            )
            filed = log(draft, filed, moved)
        text = f"{filed.id} is accepted already, and is not applied again"
        return ProposalDecision(filed=filed, text=text, card=yes.card)
    edits_of(draft, filed.proposal)
    draft.seal()
    why = why_ask_again(draft, filed)
    decided = ask_again(draft, filed, why) if why else apply(draft, filed, by)
    draft.seal()
    return decided


def defer(
    draft: Draft, typed: str, reason: str | None = None, by: str = OPERATOR
) -> ProposalDecision:
    return _set_aside(draft, typed, ProposalStatus.DEFERRED, reason, by)


def dismiss(
    draft: Draft, typed: str, reason: str | None = None, by: str = OPERATOR
) -> ProposalDecision:
    return _set_aside(draft, typed, ProposalStatus.DISMISSED, reason, by)


def _set_aside(
    draft: Draft, typed: str, to: ProposalStatus, reason: str | None, by: str
) -> ProposalDecision:
    filed = take_proposal(draft, typed)
    if filed.status is not to:
        if filed.proposal.yes:
            fix = f"undo it first with `hermit proposal.revert {filed.id}`"
            raise Refusal(f"{filed.id} was accepted, and its change is in force; {fix}")
        filed = log(
            draft,
            filed,
            ProposalEvent(at=draft.now, event=ProposalEventType(to), by=by, to=to, text=reason),
        )
    return ProposalDecision(filed=filed, text=f"{filed.id} is {to}")
