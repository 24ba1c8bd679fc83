"""Implements the `draft` tool, with which the agent in a conversation makes a proposal.

The proposal is shown at once, in the chat or terminal where the operator asked for it.
"""

from dataclasses import replace
from functools import partial

from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal, did_you_mean
from hermit.model.proposals.proposal import Category, Proposal, ProposalEntry
from hermit.model.sessions import tools
from hermit.model.text import quoted
from hermit.proposals import proposals
from hermit.proposals.edits import changed_targets, target_digests
from hermit.proposals.from_models import proposal_from
from hermit.proposals.in_words import change_in_words
from hermit.proposals.notices import notice_of
from hermit.store.home import Home
from hermit.store.local import outbox
from hermit.store.local.chats import turn_of
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock

_SHOWN = """\
It is {id}, and nothing changes before the operator's yes. They are being shown the text below, so
do not repeat it, and ask nothing else that a `yes` could answer. If it is not what they want, draft
again, and that takes this one's place."""
_REPLACED = "It takes the place of {ids}, so only the above is proposed now."


def propose(draft: Draft, caller: Entry, profile: str, call: tools.Draft) -> str:
    """Create the proposal that a `draft` call describes, and return the reply to the agent."""
    if not caller.is_chat:
        raise Refusal("only a conversation with the operator may draft; `note` a lesson instead")
    category = Category.ROUTINE if call.routine or call.watch else Category.IMPROVEMENT
    config = draft.board.config
    earlier = _open_drafts(draft, profile)
    drafted = [x.proposal for x in earlier if not changed_targets(draft, x.proposal)]
    proposal = proposal_from(call, draft.state, drafted, category=category)
    if not proposal.change:
        raise Refusal("give the `routine`, `watch`, `config` or other change that you propose")
    _refuse_unknown_removal(draft.state, proposal)
    words = change_in_words(draft.state, proposal)
    id = proposals.propose(draft, proposal, profile, config.reflection.max_open)
    targets = _targets(draft, proposal)
    replaced = [x.id for x in earlier if not targets.isdisjoint(_targets(draft, x.proposal))]
    for old_id in replaced:
        proposals.dismiss(draft, old_id, f"{id} takes its place", profile)
    draft.afterwards.append(partial(_show, draft.home, caller.first_id, id, replaced))
    reply = f"{_SHOWN.format(id=id)}\n{quoted(words)}"
    return f"{reply}\n{_REPLACED.format(ids=', '.join(replaced))}" if replaced else reply


def _open_drafts(draft: Draft, profile: str) -> list[ProposalEntry]:
    """Return the undecided proposals that a chat's agent has drafted, and nobody has edited.

    Reflection may use the same profile, but its proposals have evidence.
    """
    settled = (x for x in draft.state.proposals.open if x.id not in draft.state.proposals.changes)
    own = (x for x in settled if [each.by for each in x.proposal.log] == [profile])
    return [each for each in own if each.proposal.change and not each.proposal.evidence]


def _targets(draft: Draft, proposal: Proposal) -> set[str]:
    return set(target_digests(draft, proposal))


def _refuse_unknown_removal(state: HomeState, proposal: Proposal) -> None:
    removals = ((proposal.remove_routine, state.routines), (proposal.remove_watch, state.watches))
    for name, known in removals:
        if name and name not in known:
            raise Refusal(f"there is no {name}{did_you_mean(name, known)}; `schedules` lists them")


def _show(home: Home, turn_id: str, proposal_id: str, replaced: list[str]) -> None:
    """Send a new proposal to the chat or terminal that the conversation's turn came from."""
    found = turn_of(home, turn_id)
    if found is None:
        return
    chat, message = found
    with Index(home) as index:
        state = HomeState(index, index.snapshot(), clock())
        notice = notice_of(state, state.proposals.get(proposal_id))
    outbox.remove(home, [notice])  # or the watcher would send it again, within the active hours
    text = "\n\n".join([notice.text, *(f"This takes the place of {id}." for id in replaced)])
    chat.ask(message, replace(notice, text=text, key=f"draft {notice.key}"))
