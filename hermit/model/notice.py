"""The notice: a message from Hermit to the operator, which is delivered once."""

from datetime import datetime
from enum import StrEnum, auto
from hashlib import sha256

from hermit.model.fields.field_types import Choice, Flag, ListOf, Nested, Text, Time, Word, key
from hermit.model.fields.records import record


class Topic(StrEnum):
    """What a notice is about."""

    QUESTION = auto()
    REVIEW = auto()
    APPROVAL = auto()
    STUCK = auto()
    HALT = auto()
    PROBLEM = auto()
    PROPOSAL = auto()
    RESULT = auto()  # of a routine's card
    ALERT = auto()
    DIGEST = auto()
    ROUTINE = auto()
    REPORT = auto()
    REMINDER = auto()
    WATCH = auto()
    BUDGET = auto()
    BUDGET_PAUSE = auto()
    GUARD = auto()
    CLEANUP = auto()
    AGENT = auto()
    CHAT = auto()

    @property
    def is_urgent(self) -> bool:
        """Return whether such a notice is sent outside the active hours too."""
        return self in _URGENT

    @property
    def is_about_board_state(self) -> bool:
        """Return whether such a notice reports a state of the board, and expires when that ends."""
        return self in _ABOUT_BOARD_STATE


_URGENT = {
    *(Topic.QUESTION, Topic.HALT, Topic.BUDGET_PAUSE),
    *(Topic.RESULT, Topic.REPORT, Topic.REMINDER, Topic.CHAT),
}
_ABOUT_BOARD_STATE = {
    *(Topic.QUESTION, Topic.REVIEW, Topic.APPROVAL, Topic.STUCK),
    *(Topic.HALT, Topic.PROBLEM, Topic.PROPOSAL),
}


@record
class NoticeAction:
    """A button on a notice, which runs a chat command."""

    label: str = key(Text(), "What it says.")
    command: str = key(Text(), "The chat command that it stands for.")


@record
class Notice:
    """A message from Hermit to the operator, with its buttons and what a reply to it does."""

    at: datetime = key(Time(), "When it arose.")
    topic: Topic = key(Choice(Topic), "What it is about.")
    text: str = key(Text(), "What happened. It may hold outside text, and no secret.")
    fix: str | None = key(Text(), "The command that helps.", None)
    card: str | None = key(Word(), "The card in question.", None)
    offers: tuple[NoticeAction, ...] = key(ListOf(Nested(NoticeAction)), "Its buttons.", ())
    on_reply: str | None = key(Text(), "The chat command that a reply to it completes.", None)
    subject: str | None = key(
        Text(), "The card, file or `budget` that its buttons and replies act on.", None
    )
    stamp: str | None = key(
        Word(), "That subject's state. They are refused once it has changed.", None
    )
    with_diff: bool = key(Flag(), "The card's diff goes with it.", False)
    to: str | None = key(Text(), "The chat that it answers. It goes nowhere else.", None)
    key: str = key(Text(), "A second notice with the same key is dropped.")

    @property
    def id(self) -> str:
        return id_of(self.key)


def id_of(key: str) -> str:
    """Return the id of the notice with this key."""
    return sha256(key.encode(errors="replace")).hexdigest()[:24]
