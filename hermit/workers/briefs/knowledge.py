"""What a brief says of all that the home remembers."""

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
    text = operator_notes(state, MEMORY).strip()
    if not text:
        return ""
    screened = screen(text[: LONGEST_MEMORY * 2], state.secrets.values)
    text = f"{WARNING}\n\n{screened.text}" if screened.suspects else screened.text
    if len(screened.text) <= LONGEST_MEMORY:
        return text
    return f"{head(text, LONGEST_MEMORY)}\n\n[cut here: see {MEMORY}]"


def catalog_of(state: HomeState) -> tuple[str, int]:
    """The text, and how many pages it names."""
    budget = state.board.config.knowledge.compiled_budget_chars
    pages = in_catalog_order(read_pages(state, [PageFolder.COMPILED]).readable)
    secrets = state.secrets.values if pages else []
    heading = (
        f"Pages in {state.home.root}/{KNOWLEDGE}/{PageFolder.COMPILED}/, to read when they help:"
    )
    return catalog(heading, [_entry(page, secrets) for page in pages], budget)


def _entry(page: Page, secrets: Sequence[str]) -> tuple[str, str]:
    """Quoted, since a worker may have written it."""
    file = page.path.removeprefix(f"{KNOWLEDGE}/{PageFolder.COMPILED}/")
    short = f"> {file} ({FOUNDATIONAL})" if page.is_foundational else f"> {file}"
    short += f": {page.title}" if page.title != page.name else ""
    full = f"{short} · {page.summary}" if page.summary else short
    # Keys go before the text is cut, or half of one could stay.
    full, short = (screen(one_line(line, 2000), secrets).text for line in (full, short))
    return head(full, _LONGEST_ENTRY), head(short, _LONGEST_ENTRY)
