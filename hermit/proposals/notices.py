"""Builds the notice that asks the operator to decide on an open proposal."""

from hermit.model.errors import Refusal
from hermit.model.notice import Notice, NoticeAction, Topic
from hermit.model.proposals.proposal import ProposalEntry, ProposalEventType
from hermit.model.text import head, one_line
from hermit.proposals.in_words import change_in_words
from hermit.store import action_tokens
from hermit.store.local.shown_revisions import note_proposal_offered
from hermit.store.scan.home_state import HomeState

_ANSWERS = {"Accept": "accept", "Defer": "defer", "Dismiss": "dismiss"}


def notice_of(state: HomeState, filed: ProposalEntry) -> Notice:
    """Return the notice with a proposal's change in words, and record that it was offered."""
    proposal, id = filed.proposal, filed.id
    try:
        effect = change_in_words(state, proposal)
    except Refusal as refusal:
        effect = f"It cannot be applied: {refusal}"
    parts = [f"{id}: {one_line(proposal.title, 200)}", head(proposal.problem.strip(), 600), effect]
    slash = "" if id.startswith("PROP-") and id[5:].isdigit() else "/"  # or it reads as a sentence
    words = _ANSWERS | ({"Diff": "show"} if proposal.change else {})
    offers = (NoticeAction(label=x, command=f"{slash}{word} {id}") for x, word in words.items())
    notice = Notice(
        at=state.now,
        topic=Topic.PROPOSAL,
        text="\n\n".join(parts).strip(),
        fix=f"hermit proposal.show {id}",
        offers=tuple(offers),
        key=key_of(filed),
    )
    note_proposal_offered(state.home, filed.id, filed.proposal)
    return action_tokens.with_token(state, notice, filed.path)


def key_of(filed: ProposalEntry) -> str:
    """Return the key that keeps a proposal's notice from being sent twice.

    The key changes when the proposal is asked about again or returns to proposed/, so that it is
    then sent again.
    """
    asked = [each.at for each in filed.proposal.log if each.event is not ProposalEventType.EDITED]
    return f"proposal {filed.id} {asked[-1].timestamp() if asked else ''}"
