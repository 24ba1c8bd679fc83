"""Holds the state that the writers of one import share, and the import's result."""

from collections import Counter
from dataclasses import dataclass, field

from hermit.importers.batch import ImportWarning, Progress
from hermit.importers.ledger import Ledger
from hermit.model.cards.events import OPERATOR
from hermit.model.fields.records import record
from hermit.store.transaction.draft import Draft


@dataclass(kw_only=True)
class ImportResult:
    """What an import added, renamed and warned about, for the summary that it prints."""

    tool: str
    added: Counter[str] = field(default_factory=Counter)  # by noun
    known: int = 0  # cards, proposals, pages and routines that an earlier import brought
    to_release: int = 0
    renamed: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[ImportWarning] = field(default_factory=list)


@record
class ImportContext:
    """The draft, ledger, result and secrets that every writer of one import uses."""

    draft: Draft
    ledger: Ledger
    result: ImportResult
    secrets: list[str]
    progress: Progress

    def warn(self, where: str, message: str, *, damaged: bool = False) -> None:
        self.result.warnings.append(ImportWarning(where, message, damaged))

    def note(self, noun: str, id: str) -> None:
        """Count an added record in the result, and name it in the commit message."""
        self.result.added[noun] += 1
        self.draft.note("imported", id, OPERATOR)
