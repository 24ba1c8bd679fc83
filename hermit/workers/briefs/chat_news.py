"""Tells a conversation's agent what has happened in the chat without it."""

from datetime import datetime, timedelta

from hermit.model.fields.time_format import local_time
from hermit.model.notice import Topic
from hermit.model.proposals.proposal import ProposalEventType
from hermit.model.text import head, one_line, quoted
from hermit.store.local import outbox
from hermit.store.local.chats import Chat
from hermit.store.scan.home_state import HomeState

_AT_THE_START = timedelta(days=1)
_MOST, _LONGEST = 10, 1500
_TOLD = "Hermit has told the operator this, without you, and they may be speaking of it:"
_NOT_DECISIONS = (ProposalEventType.PROPOSED, ProposalEventType.EDITED, ProposalEventType.MOVED)


def news_text(state: HomeState, chat: Chat, since: datetime | None) -> str:
    """Return the notices, command replies and decisions since the agent's last turn.

    A new conversation has no such turn, and gets those of the last day, and the open proposals.
    """
    start = since or state.now - _AT_THE_START
    told, proposals = _told(state, chat, start), _proposals(state, start, with_open=since is None)
    parts = [
        "\n\n".join([_TOLD, *told[-_MOST:]]) if told else "",
        "Proposals:\n" + quoted("\n".join(proposals[-2 * _MOST :])) if proposals else "",
    ]
    return "\n\n".join(filter(None, parts))


def _told(state: HomeState, chat: Chat, since: datetime) -> list[str]:
    """Return what the chat was sent and, for a home without a channel, what the board shows."""
    said = [(each.at, each.command, each.notice) for each in chat.events() if each.notice]
    if not ((channels := state.board.config.channels) and channels.bots):
        waiting = (each for each in outbox.notices(state.home) if each.topic is not Topic.CHAT)
        said += [(each.at, None, each) for each in waiting]
    return [
        f"At {local_time(at, state.board.config.zone)}"
        + (f", about the card {notice.card}" if notice.card else "")
        + (f", in reply to their command `{one_line(command, 100)}`" if command else "")
        + f":\n{quoted(head(notice.text, _LONGEST))}"
        for at, command, notice in sorted(said, key=lambda each: each[0])
        if at > since and notice.text
    ]


def _proposals(state: HomeState, since: datetime, *, with_open: bool) -> list[str]:
    rows, still_open = [], {each.id for each in state.proposals.open}
    for filed in state.proposals.all():
        title = one_line(filed.proposal.title, 100)
        decisions = [
            x for x in filed.proposal.log if x.event not in _NOT_DECISIONS and x.at > since
        ]
        if decisions:
            why = f": {one_line(decisions[-1].text, 200)}" if decisions[-1].text else ""
            rows.append(f"{filed.id} ({title}): {decisions[-1].event.replace('_', ' ')}{why}")
        elif with_open and filed.id in still_open:
            rows.append(f"{filed.id} ({title}): it waits for their decision")
    return rows
