"""Topic pages and raw notes, their settings, and the catalog that lists them in a brief."""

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
    """The settings for topic pages, raw notes and the chat log."""

    compiled_budget_chars: int = key(
        Integer(),
        "How many characters the list of topic pages may take in a brief.",
        2500,
        minimum=0,
    )
    raw_retention_days: int = key(
        Integer(), "How long a raw note that nothing cites stays.", 14, minimum=1, maximum=36500
    )
    working_set_warn: int = key(
        Integer(), "More topic pages than this get a warning.", 20, minimum=0
    )
    channel_log: bool = key(Flag(), "Keep chat text, outside git, for recall.", True)


class PageFolder(StrEnum):
    """The folders of state/knowledge/: topic pages, raw notes and the archive."""

    COMPILED = auto()
    RAW = auto()
    ARCHIVE = auto()


@record
class FrontMatter:
    """The YAML header of a page. Keys that Hermit does not know are left to the author."""

    title: str | None = key(Text(), "Default: its first heading, else its name.", None)
    summary: str | None = key(Text(), "For the catalog. Default: its first paragraph.", None)
    tags: tuple[str, ...] = key(ListOf(Word()), "`foundational` comes first in a brief.", ())
    created: datetime | None = key(Time(), "When it was written.", None)
    updated: datetime | None = key(Time(), "When it was last changed.", None)

    own: dict[str, str] = field(default_factory=dict)


@record
class Page:
    """The metadata of a topic page or a raw note, without its text."""

    name: str  # its path within its folder, without the file extension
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
    """Sort pages with those tagged `foundational` first, and then the newest first."""
    return sorted(
        pages, key=lambda page: (not page.is_foundational, -page.at.timestamp(), page.name)
    )


def catalog(heading: str, entries: Sequence[tuple[str, str]], budget: int) -> tuple[str, int]:
    """Return a list of pages that fits `budget` characters, and how many pages it names.

    Each entry is a page's full line and a shorter line to fall back on. Naming every page comes
    before describing any, since an agent does not search for a page that it has not heard of.
    """
    chars_left = budget - len(heading)
    if sum(len(short) + 1 for _, short in entries) > chars_left:
        chars_left -= len(_left_out(len(entries))) + 1
    lines = []
    for _, short in entries:
        if len(short) + 1 > chars_left:
            break
        lines.append(short)
        chars_left -= len(short) + 1
    named = len(lines)
    for index, (full, short) in enumerate(entries[:named]):
        if len(full) - len(short) <= chars_left:
            lines[index] = full
            chars_left -= len(full) - len(short)
    if named < len(entries):
        lines.append(_left_out(len(entries) - named))
    return ("\n".join([heading, *lines]) if named else ""), named


def _left_out(count: int) -> str:
    return f"[and {counted(count, 'more page')}; `recall` finds them]"
