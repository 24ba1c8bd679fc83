"""What recall is asked, and what it answers."""

from datetime import datetime, tzinfo
from enum import StrEnum, auto
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.fields.time_format import zone_named

LONGEST_QUERY = 2000


class RecordType(StrEnum):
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
class RecallQuery:
    text: str
    kinds: tuple[RecordType, ...] = ()  # none is all
    since: datetime | None = None
    until: datetime | None = None
    limit: int = 10


@record
class RecallRecord:
    """What can be found."""

    kind: RecordType
    id: str
    title: str
    text: str
    at: datetime


@record
class Hit:
    kind: RecordType
    id: str
    path: str  # in the home; a chat's is absolute
    title: str
    snippet: str
    at: datetime
    terms: int  # how many of the question's it has


def read_kinds(typed: str | None) -> tuple[RecordType, ...]:
    """From words such as `cards, chat`."""
    words = (typed or "").lower().replace(",", " ").split()
    try:
        return tuple(RecordType(word.removesuffix("s")) for word in words)
    except ValueError:
        raise Refusal(f"the kinds are {', '.join(RecordType)}, not {typed!r:.60}") from None
