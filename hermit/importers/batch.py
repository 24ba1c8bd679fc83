"""Defines the records that an import reads from another tool, in one form for every tool.

The ids in these records are still the other tool's own.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple, TypeVar

from hermit.model.cards.card import Card
from hermit.model.cards.events import EventType, Status
from hermit.model.errors import Unreadable
from hermit.model.fields.records import record
from hermit.model.knowledge.page import PageFolder
from hermit.model.money.usage import Tokens
from hermit.model.proposals.proposal import Category, ProposalStatus
from hermit.model.schedules.routine import Routine

T = TypeVar("T")

# A short hash that identifies a record, so that a later import does not add it again.
Fingerprint = bytes
# The other tool's fields that Hermit has no key for. They are kept under `x-imported`.
Facts = dict[str, str | tuple[str, ...]]
Progress = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many


def fingerprint(*parts: object) -> Fingerprint:
    """Return a short hash of the values that identify a record."""
    return sha256(ascii(parts).encode()).digest()[:8]


class ImportWarning(NamedTuple):
    """A warning that something was left out of an import, or was changed on the way."""

    where: str
    message: str
    damaged: bool = False  # the record could not be read or written, and was left out


@record
class ImportedComment:
    """A comment on a card of another tool."""

    fingerprint: Fingerprint
    at: datetime
    author: str
    text: str


@record
class ImportedRun:
    """One past run of another tool's worker, which is imported as an ended session."""

    fingerprint: Fingerprint
    worker: str
    started_at: datetime
    ended_at: datetime
    outcome: EventType
    summary: str | None = None
    error: str | None = None
    progress: tuple[str, ...] = ()
    blockers: tuple[str, ...] = ()
    lessons: tuple[str, ...] = ()
    facts: Facts = field(default_factory=dict)


@record
class ImportedAttachment:
    """A file that is attached to a card of another tool."""

    fingerprint: Fingerprint
    at: datetime
    file: Path


@record
class ImportedCard:
    """A card of another tool, with its links, comments, runs and attachments."""

    fingerprints: tuple[Fingerprint, ...]  # a match on any one identifies it; links use the first
    id: str
    card: Card  # without parents or a log
    source_status: str  # as the other tool spells it
    target_status: Status  # applied at once if the card is finished, otherwise on release
    created_at: datetime
    done_at: datetime | None = None  # absent if it was never completed
    note: str | None = None  # why it was blocked, or its result
    parents: tuple[Fingerprint, ...] = ()
    part_of: Fingerprint | None = None
    comments: tuple[ImportedComment, ...] = ()
    runs: tuple[ImportedRun, ...] = ()
    attachments: tuple[ImportedAttachment, ...] = ()
    facts: Facts = field(default_factory=dict)


@record
class ImportedCost:
    """An amount that another tool spent on a model, such as one row of its cost log."""

    fingerprint: Fingerprint
    at: datetime
    work: str  # what it was spent on; recorded in place of a card's id
    source: str | None = None
    model: str = "unknown"
    tokens: Tokens = field(default_factory=Tokens)
    cost_usd: float | None = None
    part_of: Fingerprint | None = None  # a total that includes it; skip it if that was imported


@record
class ImportedProposal:
    """A proposal of another tool. It has only text, and no exact change to apply."""

    fingerprints: tuple[Fingerprint, ...]
    id: str
    number: int | None
    title: str
    category: Category
    text: str
    status: ProposalStatus
    created_at: datetime
    decided_at: datetime
    facts: Facts = field(default_factory=dict)


@record
class ImportedPage:
    """A Markdown file of another tool, which is imported as a knowledge page."""

    fingerprints: tuple[Fingerprint, ...]
    page_folder: PageFolder
    name: str
    text: str


@record
class ImportedRoutine:
    """A scheduled job of another tool, converted to a routine."""

    fingerprints: tuple[Fingerprint, ...]
    name: str
    routine: Routine  # enabled if it was enabled in the other tool
    facts: Facts = field(default_factory=dict)


@dataclass(kw_only=True)
class ImportBatch:
    """Everything that one import read from another tool, before any of it is written."""

    tool: str
    place: Fingerprint  # identifies the path that was read
    cards: list[ImportedCard] = field(default_factory=list)
    damaged_cards: list[str] = field(default_factory=list)  # the ids of unreadable cards
    # Runs that belong to no card, each with a name to record in place of a card's id.
    runs_without_card: list[tuple[str, ImportedRun]] = field(default_factory=list)
    costs: list[ImportedCost] = field(default_factory=list)
    proposals: list[ImportedProposal] = field(default_factory=list)
    pages: list[ImportedPage] = field(default_factory=list)
    routines: list[ImportedRoutine] = field(default_factory=list)
    memory: list[str] = field(default_factory=list)
    timezone: str | None = None  # of its routines
    private_file: Path | None = None  # if git ignores this file, it is meant to get none of these
    secrets: list[str] = field(default_factory=list)
    warnings: list[ImportWarning] = field(default_factory=list)

    def warn(self, where: str, message: str) -> None:
        self.warnings.append(ImportWarning(where, message))

    @contextmanager
    def reading(self, where: str, *, card: str = "") -> Iterator[None]:
        """Turn an error in reading one record into a warning, so that the import continues."""
        try:
            yield
        except Unreadable as error:
            self.warnings.append(ImportWarning(where, str(error), damaged=True))
        except OSError as error:
            self.warnings.append(
                ImportWarning(where, f"it cannot be read ({error.strerror})", damaged=True)
            )
        else:
            return
        if card:
            self.damaged_cards.append(card)


def distinct_fingerprints(
    every: Iterable[tuple[Fingerprint, ...]],
) -> list[tuple[Fingerprint, ...]]:
    """Return each record's fingerprints, without those that another record also has.

    A shared fingerprint identifies neither record. The first fingerprint of each record is always
    kept, so the caller must make sure that it is unique.
    """
    listed = list(every)
    uses = Counter(each for fingerprints in listed for each in fingerprints)
    return [
        (fingerprints[0], *(each for each in fingerprints[1:] if uses[each] == 1))
        for fingerprints in listed
    ]


def with_progress(items: list[T], doing: str, progress: Progress) -> Iterator[T]:
    """Yield each item, and report progress after each one."""
    for number, item in enumerate(items, 1):
        yield item
        progress(doing, number, len(items))
