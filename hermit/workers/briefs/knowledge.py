"""Builds the sections of a brief that hold the memory and list the topic pages."""

from collections.abc import Sequence

from hermit.model.knowledge.memory import LONGEST_MEMORY
from hermit.model.knowledge.page import FOUNDATIONAL, Page, PageFolder, catalog, in_catalog_order
from hermit.model.secrets.screening import WARNING, screen
from hermit.model.text import head, one_line
from hermit.store.layout import MEMORY
from hermit.store.operator_notes import operator_notes
from hermit.store.pages import read_pages
from hermit.store.scan.home_state import HomeState
from hermit.store.yaml.page_text import KNOWLEDGE

_LONGEST_ENTRY = 280


def memory_text(state: HomeState) -> str:
    """Return `state/MEMORY.md` for a brief, screened and cut to its limit."""
    text = operator_notes(state, MEMORY).strip()
    if not text:
        return ""
    screened = screen(text[: LONGEST_MEMORY * 2], state.secrets.values)
    text = f"{WARNING}\n\n{screened.text}" if screened.suspects else screened.text
    if len(screened.text) <= LONGEST_MEMORY:
        return text
    return f"{head(text, LONGEST_MEMORY)}\n\n[cut here: see {MEMORY}]"


def catalog_of(state: HomeState) -> tuple[str, int]:
    """Return the brief's list of topic pages, and how many pages it names."""
    budget = state.board.config.knowledge.compiled_budget_chars
    pages = in_catalog_order(read_pages(state, [PageFolder.COMPILED]).readable)
    secrets = state.secrets.values if pages else []
    heading = (
        f"Pages in {state.home.root}/{KNOWLEDGE}/{PageFolder.COMPILED}/, to read when they help:"
    )
    return catalog(heading, [_entry(page, secrets) for page in pages], budget)


def _entry(page: Page, secrets: Sequence[str]) -> tuple[str, str]:
    """Return a topic page's line for the brief, with and without the page's summary.

    The line is quoted, since a worker may have written the page.
    """
    file = page.path.removeprefix(f"{KNOWLEDGE}/{PageFolder.COMPILED}/")
    short = f"> {file} ({FOUNDATIONAL})" if page.is_foundational else f"> {file}"
    short += f": {page.title}" if page.title != page.name else ""
    full = f"{short} · {page.summary}" if page.summary else short
    # Redact secrets before cutting the text, or half of a secret could stay.
    full, short = (screen(one_line(line, 2000), secrets).text for line in (full, short))
    return head(full, _LONGEST_ENTRY), head(short, _LONGEST_ENTRY)
