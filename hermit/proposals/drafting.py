"""Implements the `draft` tool, with which the agent in a conversation makes a proposal.

The proposal is shown at once, in the chat or terminal where the operator asked for it.
"""

from dataclasses import replace
from functools import partial

from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal
from hermit.model.notice import Topic
from hermit.model.proposals.proposal import Category
from hermit.model.sessions import tools
from hermit.proposals import proposals
from hermit.proposals.from_models import proposal_from
from hermit.proposals.notices import notice_of
from hermit.store.home import Home
from hermit.store.local import outbox
from hermit.store.local.chats import turn_of
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock


def propose(draft: Draft, caller: Entry, profile: str, call: tools.Draft) -> str:
    """Create the proposal that a `draft` call describes, and return the reply to the agent."""
    if not caller.is_chat:
        raise Refusal("only a conversation with the operator may draft; `note` a lesson instead")
    category = Category.ROUTINE if call.routine or call.watch else Category.IMPROVEMENT
    config = draft.board.config
    proposal = proposal_from(call, draft.state, category=category)
    if not proposal.change:
        raise Refusal("give the `routine`, `watch`, `config` or `dashboard` that you propose")
    id = proposals.propose(draft, proposal, profile, config.reflection.max_open)
    draft.afterwards.append(partial(_show, draft.home, caller.first_id, id))
    return f"It is {id}. The operator is being shown it, and nothing changes before their yes."


def _show(home: Home, turn_id: str, proposal_id: str) -> None:
    """Send a new proposal to the chat or terminal that the conversation's turn came from."""
    found = turn_of(home, turn_id)
    if found is None:
        return
    chat, message = found
    with Index(home) as index:
        state = HomeState(index, index.snapshot(), clock())
        notice = notice_of(state, state.proposals.get(proposal_id))
    outbox.remove(home, [notice])  # or the watcher would send it again, within the active hours
    if message.is_local:
        text = f"{notice.text}\n\nTo confirm it, send: accept {proposal_id}"
        chat.leave_answer(message, proposal_id, text)
    else:
        key = f"draft {notice.key}"
        outbox.post(home, replace(notice, topic=Topic.CHAT, to=message.origin, key=key))
