"""The latest events of a chat, from which code works out what a bare `yes` or `no` answers."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from hermit.model.fields.field_types import Flag, Nested, Text, Time, key
from hermit.model.fields.records import record
from hermit.model.notice import Notice, Topic
from hermit.model.sessions.chat import ChatTurn

_SAME_SITTING = timedelta(hours=1)
_LONGEST_WAIT = timedelta(days=2)  # after that, a bare word is unlikely to be an answer
_LABELS = {True: ("Accept", "Start"), False: ("Dismiss",)}


@record
class ChatEvent:
    """A message from the operator, a notice from Hermit, or a command together with its reply."""

    at: datetime = key(Time(), "When it came, or was delivered.")
    is_from_operator: bool = key(Flag(), "It is a message or a command of theirs.", False)
    command: str | None = key(Text(), "That command.", None)
    notice: Notice | None = key(Nested(Notice), "What Hermit said, without a model.", None)


def command_for(notice: Notice, *, is_yes: bool) -> str | None:
    """Return the command that a bare `yes` or `no` to a notice stands for, if it has one.

    A card's question has none, whatever its options are called: it may ask to run a command.
    """
    if notice.topic is Topic.QUESTION:
        return None
    return next((each.command for each in notice.offers if each.label in _LABELS[is_yes]), None)


class Pending(NamedTuple):
    """What a bare `yes` or `no` could be the answer to."""

    notices: list[Notice]  # oldest first
    agent_asks: bool = False  # the agent has put a question of its own beside its draft


def awaiting_answer(
    events: Sequence[ChatEvent], last_turn: ChatTurn | None, now: datetime
) -> Pending:
    """Return the notices with buttons or a question that came since the operator's last message.

    If the agent was the last to answer that message, a notice that came unprompted at about that
    time does not count. The operator is then talking to the agent.
    """
    last_heard = max((n for n, each in enumerate(events) if each.is_from_operator), default=0)
    asking = {
        each.notice.key: (each.at, each.notice)
        for each in events[last_heard:]
        if each.notice and (each.notice.offers or each.notice.on_reply)
        if now - _LONGEST_WAIT <= each.at <= now
    }.values()
    notices = [notice for _, notice in asking]
    if not (notices and last_turn and last_turn.at >= events[last_heard].at):
        return Pending(notices)
    is_unprompted = all(each.topic is not Topic.CHAT for each in notices)
    if is_unprompted:
        return Pending(
            [] if last_turn.at > max(at for at, _ in asking) - _SAME_SITTING else notices
        )
    return Pending(notices, agent_asks=bool({"?", "\uff1f"} & {*last_turn.answer}))


def was_shown(events: Sequence[ChatEvent], notice: Notice) -> bool:
    """Return whether a chat has lately had a notice's subject, as it is now, with its buttons."""
    shown = (each.notice for each in events if each.notice and each.notice.offers)
    return any((each.subject, each.stamp) == (notice.subject, notice.stamp) for each in shown)
