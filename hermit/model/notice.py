"""A notice: something that the operator is told once."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum, auto

from hermit.model.forms import Choice, Text, Time, Word, key


class Topic(StrEnum):
    ALERT = auto()
    DIGEST = auto()
    ROUTINE = auto()
    REPORT = auto()
    WATCH = auto()
    BUDGET = auto()
    BUDGET_PAUSE = auto()
    GUARD = auto()


@dataclass(frozen=True, kw_only=True)
class Notice:
    at: datetime = key(Time(), "When it arose.")
    topic: Topic = key(Choice(Topic), "What it is about.")
    text: str = key(Text(), "What happened. It may hold outside text, and no secret.")
    fix: str | None = key(Text(), "The command that helps.", None)
    card: str | None = key(Word(), "The card in question.", None)
    key: str = key(Text(), "A second notice with the same key is dropped.")
