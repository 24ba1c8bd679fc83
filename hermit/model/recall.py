"""What recall is asked, and what it answers."""

from datetime import datetime, tzinfo
from enum import StrEnum, auto
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.records import record
from hermit.model.spelling import zone_named

LONGEST_QUERY = 2000


class Source(StrEnum):
    CARD = auto()
    SESSION = auto()
    PROPOSAL = auto()
    KNOWLEDGE = auto()
    CHAT = auto()


class RecallSettings(NamedTuple):
    timezone: str | None
    channel_log: bool

    @property
    def zone(self) -> tzinfo | None:
        return zone_named(self.timezone)


@record
class Question:
    text: str
    kinds: tuple[Source, ...] = ()  # none is all
    since: datetime | None = None
    until: datetime | None = None
    limit: int = 10


@record
class Record:
    """What can be found."""

    kind: Source
    id: str
    title: str
    text: str
    at: datetime


@record
class Hit:
    kind: Source
    id: str
    path: str  # in the home; a chat's is absolute
    title: str
    snippet: str
    at: datetime
    terms: int  # how many of the question's it has


def read_kinds(typed: str | None) -> tuple[Source, ...]:
    """From words such as `cards, chat`."""
    words = (typed or "").lower().replace(",", " ").split()
    try:
        return tuple(Source(word.removesuffix("s")) for word in words)
    except ValueError:
        raise Refusal(f"the kinds are {', '.join(Source)}, not {typed!r:.60}") from None
