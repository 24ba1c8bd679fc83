"""What a source holds, in one form for every tool. Ids are still the source's own."""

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

Mark = bytes  # what a record is known by when it is met again
Facts = dict[str, str | tuple[str, ...]]  # what has no key here, and is kept under `x-imported`
Progress = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many


def mark(*parts: object) -> Mark:
    return sha256(ascii(parts).encode()).digest()[:8]


class ImportWarning(NamedTuple):
    """Something that did not arrive as it was."""

    where: str
    message: str
    damaged: bool = False


@record
class ImportedComment:
    mark: Mark
    at: datetime
    author: str
    text: str


@record
class ImportedRun:
    mark: Mark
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
    mark: Mark
    at: datetime
    file: Path


@record
class ImportedCard:
    marks: tuple[Mark, ...]  # any one will do, and links use the first
    id: str
    card: Card  # without parents or a log
    was: str  # its status, in the source's word
    goes_to: Status  # at once if it is finished, else when it is released
    created_at: datetime
    done_at: datetime | None = None  # absent if it was never completed
    note: str | None = None  # why it was blocked, or its result
    parents: tuple[Mark, ...] = ()
    part_of: Mark | None = None
    comments: tuple[ImportedComment, ...] = ()
    runs: tuple[ImportedRun, ...] = ()
    enclosures: tuple[ImportedAttachment, ...] = ()
    facts: Facts = field(default_factory=dict)


@record
class ImportedCost:
    mark: Mark
    at: datetime
    work: str  # what it was spent on, which stands where a card's id would
    source: str | None = None
    model: str = "unknown"
    tokens: Tokens = field(default_factory=Tokens)
    cost_usd: float | None = None
    part_of: Mark | None = None  # a total that includes it, if that was ever imported


@record
class ImportedProposal:
    marks: tuple[Mark, ...]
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
    marks: tuple[Mark, ...]
    shelf: PageFolder
    name: str
    text: str


@record
class ImportedRoutine:
    marks: tuple[Mark, ...]
    name: str
    routine: Routine  # enabled if it was there
    facts: Facts = field(default_factory=dict)


@dataclass(kw_only=True)
class ImportBatch:
    tool: str
    place: Mark  # of the path that it was read from
    cards: list[ImportedCard] = field(default_factory=list)
    damaged_cards: list[str] = field(default_factory=list)  # the ids that could still be told
    loose_runs: list[tuple[str, ImportedRun]] = field(
        default_factory=list
    )  # each with its work's name
    spends: list[ImportedCost] = field(default_factory=list)
    proposals: list[ImportedProposal] = field(default_factory=list)
    pages: list[ImportedPage] = field(default_factory=list)
    routines: list[ImportedRoutine] = field(default_factory=list)
    memory: list[str] = field(default_factory=list)
    timezone: str | None = None  # of its routines
    secrets: list[str] = field(default_factory=list)
    gaps: list[ImportWarning] = field(default_factory=list)

    def gap(self, where: str, message: str) -> None:
        self.gaps.append(ImportWarning(where, message))

    @contextmanager
    def reading(self, where: str, *, card: str = "") -> Iterator[None]:
        """A record that cannot be read is named, and the rest go on."""
        try:
            yield
        except Unreadable as error:
            self.gaps.append(ImportWarning(where, str(error), damaged=True))
        except OSError as error:
            self.gaps.append(
                ImportWarning(where, f"it cannot be read ({error.strerror})", damaged=True)
            )
        else:
            return
        if card:
            self.damaged_cards.append(card)


def distinct_marks(every: Iterable[tuple[Mark, ...]]) -> list[tuple[Mark, ...]]:
    """A mark that two records share tells neither. The first of each must be its own already."""
    listed = list(every)
    uses = Counter(each for marks in listed for each in marks)
    return [(marks[0], *(each for each in marks[1:] if uses[each] == 1)) for marks in listed]


def counting(items: list[T], doing: str, progress: Progress) -> Iterator[T]:
    for number, item in enumerate(items, 1):
        yield item
        progress(doing, number, len(items))
