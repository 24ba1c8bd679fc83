"""The chat commands that show, accept, defer and dismiss proposals."""

import re
from functools import partial

from hermit.channels.chat.command_context import CommandContext, CommandReply
from hermit.model.errors import Refusal
from hermit.model.notice import Notice
from hermit.model.proposals.proposal import ProposalStatus, number_in
from hermit.model.sessions.chat_events import ChatEvent, was_shown
from hermit.model.text import one_line
from hermit.proposals import proposals
from hermit.proposals.applying import ProposalDecision
from hermit.proposals.notices import notice_of
from hermit.proposals.view import proposal_lines
from hermit.store.local import outbox
from hermit.store.local.shown_revisions import note_proposal_shown
from hermit.store.transaction.draft import Draft
from hermit.system.terminal import Terminal

FULL_NAME = r"prop[-_ ]?\d+"
_NAME_OR_NUMBER = rf"(?:{FULL_NAME}|#?\d+)"
SEVERAL = rf"all|{_NAME_OR_NUMBER}(?:(?:[ ,]+|[ ,]+and +){_NAME_OR_NUMBER}){{0,49}}"
_UNDECIDED = (ProposalStatus.PROPOSED, ProposalStatus.DEFERRED)


def names_proposals(context: CommandContext, typed: str) -> bool:
    """Return whether the words after `accept` are proposals, and not the agent's own numbering."""
    if re.search(FULL_NAME, typed, re.IGNORECASE):
        return True
    with context.reading() as state:
        numbers = {number_in(each.id) for each in state.proposals.open}
    if typed.lower() == "all":
        return bool(numbers)
    return all(number_in(each) in numbers for each in _names_in(typed))


def _names_in(typed: str) -> list[str]:
    if not re.fullmatch(SEVERAL, typed, re.IGNORECASE):
        return [typed]
    return list(dict.fromkeys(re.findall(_NAME_OR_NUMBER, typed, re.IGNORECASE)))


def accept(context: CommandContext, typed: str) -> CommandReply:
    """Accept one proposal, several, or `all`. One that is refused does not hold up the others.

    `all` and bare numbers cover only what this chat has been shown. The rest is shown first.
    """
    names, is_all = _names_in(typed), typed.lower() == "all"
    unshown: dict[str, Notice] = {}
    if is_all or not (context.is_explicit or re.search(FULL_NAME, typed, re.IGNORECASE)):
        with context.reading() as state:
            meant = state.proposals.open if is_all else map(state.proposals.get, names)
            notices = {each.id: notice_of(state, each) for each in meant}
        events = context.chat.events()
        unshown = {id: each for id, each in notices.items() if not was_shown(events, each)}
        names = [id for id in notices if id not in unshown]
    elif len(names) == 1:
        return CommandReply(_accept_one(context, names[0]))
    parts = ["\n".join(_accept_each(context, names))]
    if unshown:
        outbox.remove(context.home, unshown.values())
        for notice in unshown.values():
            context.chat.add_event(ChatEvent(at=notice.at, notice=notice))
        parts += ["This chat had not been shown:", *(each.text for each in unshown.values())]
        parts.append(f"To accept that too, send: accept {'all' if is_all else ' '.join(unshown)}")
    return CommandReply("\n\n".join(filter(None, parts)) or "No proposal is open.")


def _accept_each(context: CommandContext, names: list[str]) -> list[str]:
    lines = []
    for name in names:
        try:
            lines.append(_accept_one(context, name))
        except Refusal as refusal:
            lines.append(f"{name} is not accepted: {one_line(str(refusal))}")
    return lines


def _accept_one(context: CommandContext, typed: str) -> str:
    decided = context.change(partial(_accept_as_shown, typed, context.notice))
    if decided.asks_again:
        return f"{decided.text}\nTo see the change as it is now, send: /show {decided.filed.id}"
    return f"{decided.text} ({one_line(decided.filed.proposal.title, 100)})"


def _accept_as_shown(typed: str, notice: Notice | None, draft: Draft) -> ProposalDecision:
    filed = draft.state.proposals.get(typed)
    if notice and notice.subject == filed.path:  # the notice showed this version
        note_proposal_shown(draft.home, filed.id, filed.proposal)
    return proposals.accept(draft, typed)


def defer(context: CommandContext, typed: str, reason: str | None) -> CommandReply:
    """Leave a proposal for later."""
    return CommandReply(context.change(lambda draft: proposals.defer(draft, typed, reason)).text)


def dismiss(context: CommandContext, typed: str, reason: str | None) -> CommandReply:
    """Decline a proposal."""
    return CommandReply(context.change(lambda draft: proposals.dismiss(draft, typed, reason)).text)


def show(context: CommandContext, typed: str) -> CommandReply:
    """Reply with a proposal and its diff. If it is undecided, a `yes` then accepts it."""
    with context.reading() as state:
        filed = state.proposals.get(typed)
        note_proposal_shown(state.home, filed.id, filed.proposal)
        asks = notice_of(state, filed) if filed.status in _UNDECIDED else None
        outbox.remove(state.home, filter(None, [asks]))
        return CommandReply("\n".join(proposal_lines(state, filed, Terminal())), asks=asks)
