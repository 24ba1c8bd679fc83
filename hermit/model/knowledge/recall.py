"""The queries and results of recall, the search of a home."""

from datetime import datetime, tzinfo
from enum import StrEnum, auto
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.fields.time_format import zone_named

LONGEST_QUERY = 2000


class RecordType(StrEnum):
    """The kinds of thing that recall can find."""

    CARD = auto()
    SESSION = auto()
    PROPOSAL = auto()
    KNOWLEDGE = auto()
    CHAT = auto()


class RecallSettings(NamedTuple):
    """The two settings of the config that recall needs."""

    timezone: str | None
    channel_log: bool

    @property
    def zone(self) -> tzinfo | None:
        return zone_named(self.timezone)


@record
class RecallQuery:
    """A search: its text, the kinds and dates to search in, and how many results to return."""

    text: str
    kinds: tuple[RecordType, ...] = ()  # empty for all kinds
    since: datetime | None = None
    until: datetime | None = None
    limit: int = 10


@record
class RecallRecord:
    """One searchable item, such as a card or a page, as it goes into the index."""

    kind: RecordType
    id: str
    title: str
    text: str
    at: datetime


@record
class Hit:
    """One result of a search."""

    kind: RecordType
    id: str
    path: str  # relative to the home, or absolute for a chat
    title: str
    snippet: str
    at: datetime
    terms: int  # how many of the query's terms it contains; none if only its meaning matched


class Results(NamedTuple):
    """The answer to a search."""

    hits: list[Hit]  # best first
    note: str | None = None  # why records may be missing, and what helps


def read_kinds(typed: str | None) -> tuple[RecordType, ...]:
    """Parse a list of kinds to search, such as `cards, chat`."""
    words = (typed or "").lower().replace(",", " ").split()
    try:
        return tuple(RecordType(word.removesuffix("s")) for word in words)
    except ValueError:
        raise Refusal(f"the kinds are {', '.join(RecordType)}, not {typed!r:.60}") from None
