"""Lists and shows a home's knowledge pages, and reports their problems and warnings."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from hermit.model.errors import Problem, Refusal
from hermit.model.fields.field_types import Json
from hermit.model.fields.time_format import format_time
from hermit.model.ids import resolve
from hermit.model.knowledge.memory import LONGEST_MEMORY
from hermit.model.knowledge.page import Page, PageFolder, in_catalog_order
from hermit.model.secrets.screening import screen
from hermit.model.text import counted
from hermit.store.layout import MEMORY
from hermit.store.operator_notes import operator_notes, problems_in_notes
from hermit.store.pages import Pages, problems_in_pages, read_pages
from hermit.store.scan.files import read_content
from hermit.store.scan.home_state import HomeState
from hermit.store.yaml.page_text import KNOWLEDGE, decoded, short_summary, split
from hermit.system.terminal import Terminal
from hermit.workers.briefs.knowledge import catalog_of


def in_order(pages: Pages) -> list[Page]:
    return [page for folder in PageFolder for page in in_catalog_order(pages.on(folder))]


def page_json(page: Page) -> Json:
    return {
        "id": page.name,
        "kind": page.shelf,
        "path": page.path,
        "title": page.title,
        "summary": short_summary(page),
        "tags": list(page.tags),
        "at": format_time(page.at),
    }


def page_table(pages: Sequence[Page], zone: tzinfo | None, terminal: Terminal) -> list[str]:
    if not pages:
        return [f"No pages. Save Markdown in {KNOWLEDGE}/compiled/ or raw/."]
    rows = [
        (page.name, page.shelf, f"{page.at.astimezone(zone):%Y-%m-%d}", _with_tags(page))
        for page in pages
    ]
    return terminal.table([("PAGE", "IN", "DATE", "TITLE"), *rows], header=True)


def _with_tags(page: Page) -> str:
    return f"{page.title} [{', '.join(page.tags)}]" if page.tags else page.title


def find_page(state: HomeState, typed: str) -> Page:
    """Return the page with this name or path, or a part of either.

    A topic page is preferred to a raw note of the same name.
    """
    pages = read_pages(state, PageFolder)
    paths = {f"{s}/{name}": path for s in PageFolder for name, path in pages.paths(s).items()}
    wanted = typed.removeprefix(f"{KNOWLEDGE}/").removesuffix(".md")
    exact = (name for name in paths if name.partition("/")[2].lower() == wanted.lower())
    path = paths[next(exact, None) or resolve(wanted, paths, "page", "knowledge.list --all")]
    for problem in pages.problems:
        if problem.path == path:
            raise Refusal(str(problem))
    return next(page for page in pages.readable if page.path == path)


def text_of(state: HomeState, page: Page) -> str:
    text = decoded(read_content(state.home.root / page.path).data)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def body_of(state: HomeState, page: Page) -> str:
    """Return a page's text without its front matter."""
    return split(text_of(state, page)).body.strip()


def problems_of(state: HomeState) -> list[Problem]:
    in_memory = (each for each in problems_in_notes(state) if each.path == MEMORY)
    return [*in_memory, *problems_in_pages(state)]


def size_warning(state: HomeState, pages: Pages) -> str | None:
    """Return a warning if there are more topic pages than the config recommends."""
    count, most = len(pages.on(PageFolder.COMPILED)), state.board.config.knowledge.working_set_warn
    if count <= most:
        return None
    cause = f"there are {counted(count, 'topic page')}, over knowledge.working_set_warn ({most})"
    return f"{cause}; merge some, or move them to {KNOWLEDGE}/archive/"


def warnings_of(state: HomeState) -> Iterator[str]:
    pages = read_pages(state)
    if warning := size_warning(state, pages):
        yield warning
    if unnamed := len(pages.on(PageFolder.COMPILED)) - catalog_of(state)[1]:
        fix = "merge some, or raise knowledge.compiled_budget_chars"
        yield f"the catalog in a brief has no room for {counted(unnamed, 'topic page')}; {fix}"
    if len(operator_notes(state, MEMORY).strip()) > LONGEST_MEMORY:
        yield f"{MEMORY}: a brief has only its first {LONGEST_MEMORY:,} characters; shorten it"
    secrets = state.secrets.values
    titled: dict[str, Page] = {}
    for page in pages.readable:
        screened = screen(text_of(state, page), secrets)
        if screened.keys:
            yield f"{page.path}: it seems to hold a key; remove that, and replace the key"
        if screened.suspects:
            yield f"{page.path}: a line reads like a planted order; look at who wrote it"
        if not body_of(state, page):
            yield f"{page.path}: it has no text; write some, or remove it"
        if page.shelf is PageFolder.COMPILED:
            first = titled.setdefault(page.title.casefold(), page)
            if first is not page:
                yield f"{page.path}: {first.path} has the same title; merge them"
