"""What the home remembers: its settings, its pages, and the catalog of them."""

from collections.abc import Iterable, Sequence
from dataclasses import field
from datetime import datetime
from enum import StrEnum, auto

from hermit.model.fields.field_types import Flag, Integer, ListOf, Text, Time, Word, key
from hermit.model.fields.records import record
from hermit.model.text import counted

FOUNDATIONAL = "foundational"


@record
class KnowledgeSettings:
    """What the home remembers."""

    compiled_budget_chars: int = key(
        Integer(), "The room for the catalog of topic pages in a brief.", 2500, minimum=0
    )
    raw_retention_days: int = key(
        Integer(), "How long a raw note that nothing cites stays.", 14, minimum=1, maximum=36500
    )
    working_set_warn: int = key(
        Integer(), "More topic pages than this get a warning.", 20, minimum=0
    )
    channel_log: bool = key(Flag(), "Keep chat text, outside git, for recall.", True)


class PageFolder(StrEnum):
    COMPILED = auto()
    RAW = auto()
    ARCHIVE = auto()


@record
class FrontMatter:
    """What a page says about itself. Other keys are its author's."""

    title: str | None = key(Text(), "Default: its first heading, else its name.", None)
    summary: str | None = key(Text(), "For the catalog. Default: its first paragraph.", None)
    tags: tuple[str, ...] = key(ListOf(Word()), "`foundational` comes first in a brief.", ())
    created: datetime | None = key(Time(), "When it was written.", None)
    updated: datetime | None = key(Time(), "When it was last changed.", None)

    own: dict[str, str] = field(default_factory=dict)


@record
class Page:
    """All but a page's text."""

    name: str  # its path on its shelf, without the ending
    shelf: PageFolder
    path: str
    title: str
    summary: str
    tags: tuple[str, ...]
    at: datetime  # by its front matter, else when it was saved

    @property
    def is_foundational(self) -> bool:
        return FOUNDATIONAL in self.tags


def in_catalog_order(pages: Iterable[Page]) -> list[Page]:
    return sorted(
        pages, key=lambda page: (not page.is_foundational, -page.at.timestamp(), page.name)
    )


def catalog(heading: str, entries: Sequence[tuple[str, str]], budget: int) -> tuple[str, int]:
    """The text, and how many pages it names. Each entry is a line in full, and a short one.

    Naming every page comes before describing any, since what is not named is not looked for.
    """
    room = budget - len(heading)
    if sum(len(short) + 1 for _, short in entries) > room:
        room -= len(_left_out(len(entries))) + 1
    lines = []
    for _, short in entries:
        if len(short) + 1 > room:
            break
        lines.append(short)
        room -= len(short) + 1
    named = len(lines)
    for place, (full, short) in enumerate(entries[:named]):
        if len(full) - len(short) <= room:
            lines[place] = full
            room -= len(full) - len(short)
    if named < len(entries):
        lines.append(_left_out(len(entries) - named))
    return ("\n".join([heading, *lines]) if named else ""), named


def _left_out(count: int) -> str:
    return f"[and {counted(count, 'more page')}; `recall` finds them]"
