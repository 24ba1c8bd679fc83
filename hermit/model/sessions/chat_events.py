"""The latest events of a chat, from which code works out what a bare `yes` or `no` answers."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from hermit.model.fields.field_types import Nested, Text, Time, key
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
    said: str | None = key(Text(), "The command. It is empty for a message to the agent.", None)
    notice: Notice | None = key(Nested(Notice), "What Hermit said, without a model.", None)


def command_for(notice: Notice, *, is_yes: bool) -> str | None:
    """Return the command that a bare `yes` or `no` to a notice stands for, if it has one."""
    if notice.topic is Topic.QUESTION:
        return f"{notice.on_reply} {'yes' if is_yes else 'no'}"
    return next((each.command for each in notice.offers if each.label in _LABELS[is_yes]), None)


def awaiting_answer(
    events: Sequence[ChatEvent], last_turn: ChatTurn | None, now: datetime
) -> list[Notice]:
    """Return the notices that a bare `yes` or `no` could answer, oldest first.

    Those are the ones with buttons or a question since the operator's last message. If the agent
    has asked something at about the same time as an unprompted notice came, the word is the
    agent's, which can ask what is meant.
    """
    last_heard = max((n for n, each in enumerate(events) if each.said is not None), default=0)
    asking = [
        (each.at, each.notice)
        for each in events[last_heard:]
        if each.notice and (each.notice.offers or each.notice.on_reply)
        if now - _LONGEST_WAIT <= each.at <= now
    ]
    unprompted = [at for at, notice in asking if notice.topic is not Topic.CHAT]
    if unprompted and last_turn and {"?", "\uff1f"} & {*last_turn.answer}:
        is_open = last_turn.at >= events[last_heard].at or events[last_heard].said is None
        if is_open and last_turn.at > unprompted[-1] - _SAME_SITTING:
            return []
    return list({notice.key: notice for _, notice in asking}.values())
