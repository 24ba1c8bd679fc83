"""What the writers of one import share."""

from collections import Counter
from dataclasses import dataclass, field

from hermit.importers.batch import ImportWarning, Progress
from hermit.importers.ledger import Ledger
from hermit.model.cards.events import OPERATOR
from hermit.model.fields.records import record
from hermit.store.transaction.draft import Draft


@dataclass(kw_only=True)
class ImportResult:
    tool: str
    added: Counter[str] = field(default_factory=Counter)  # by noun
    known: int = 0  # cards, proposals, pages and routines that an earlier import brought
    to_release: int = 0
    renamed: list[tuple[str, str]] = field(default_factory=list)
    gaps: list[ImportWarning] = field(default_factory=list)


@record
class ImportContext:
    draft: Draft
    ledger: Ledger
    result: ImportResult
    secrets: list[str]
    progress: Progress

    def gap(self, where: str, message: str, *, damaged: bool = False) -> None:
        self.result.gaps.append(ImportWarning(where, message, damaged))

    def note(self, noun: str, id: str) -> None:
        self.result.added[noun] += 1
        self.draft.note("imported", id, OPERATOR)
