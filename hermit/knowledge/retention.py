"""Archives the raw notes that are old and that nothing cites, as a periodic job."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from json import detect_encoding

from hermit.model.cards.events import WATCHER, EventType
from hermit.model.errors import Unreadable
from hermit.model.knowledge.page import Page, PageFolder
from hermit.periodic_job import NextRun, Transact
from hermit.store.layout import MEMORY, OPERATOR_NOTES
from hermit.store.pages import read_pages
from hermit.store.scan.files import read_content
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.page_text import KNOWLEDGE, split

_EVERY = timedelta(hours=1)
_OTHER_CITERS = ("state/proposals/*/*.y*ml", "state/skills/**/*.md", MEMORY, OPERATOR_NOTES)


class RetentionJob:
    """The periodic job that archives expired raw notes, at most once an hour.

    It never asks to be woken: an hour's delay does no harm, and the watcher wakes regularly anyway.
    """

    def __init__(self) -> None:
        self._checked_at: datetime | None = None

    def close(self) -> None:
        self._checked_at = None

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        is_recent = self._checked_at and timedelta() <= state.now - self._checked_at < _EVERY
        if not (is_recent or state.board.config_edit):
            if expired_notes(state):
                transact(_archive)
            self._checked_at = state.now
        return NextRun()


def expired_notes(state: HomeState) -> list[Page]:
    """Return the raw notes past their retention time, except foundational or cited ones."""
    kept_for = timedelta(days=state.board.config.knowledge.raw_retention_days)
    notes = read_pages(state, [PageFolder.RAW]).readable
    old = [each for each in notes if state.now - each.at > kept_for and not each.is_foundational]
    if not old:
        return []
    texts = list(_texts(state, leaving_out={note.path for note in old}))
    everything, front_matter = "\n".join(texts), "\n".join(map(_front_of, texts))
    return [note for note in old if not _is_cited(note, everything, front_matter)]


def _texts(state: HomeState, leaving_out: set[str]) -> Iterator[str]:
    """Yield the lower-case text of each file that could cite a note.

    Broken files are included, because what they cite is needed once they are mended.
    """
    root, pages = state.home.root, read_pages(state)
    paths = {*pages.paths(PageFolder.COMPILED).values(), *pages.paths(PageFolder.RAW).values()}
    paths |= {
        path
        for path in state.snapshot.files
        if path.startswith(("board/", "state/routines/")) and "/archived/" not in path
    }
    others = (file for pattern in _OTHER_CITERS for file in root.glob(pattern))
    for file in (*(root / path for path in paths - leaving_out), *others):
        with suppress(OSError):
            data = read_content(file).data
            yield data.decode(detect_encoding(data), errors="replace").lower().replace("%20", " ")


def _front_of(text: str) -> str:
    try:
        return re.sub(r"(?m)^(?:title|summary|tags):.*", "", split(text).front)
    except Unreadable:
        return text


def _is_cited(note: Page, everything: str, front_matter: str) -> bool:
    """Return whether a note is linked to in any text, or named in any front matter.

    A bare name in prose does not count, since it may be an ordinary word. In front matter, as under
    `sources`, it does.
    """
    file = note.path.rpartition("/")[2].lower()
    stem = file.rpartition(".")[0]
    if stem not in everything:
        return False
    name = re.escape(stem)
    link = rf"(?<![\w-]){re.escape(file)}|(?:\[\[|raw/(?:\S*/)?){name}(?![\w-])"
    bare = rf"(?<![\w-]){name}(?![\w-])"
    return bool(re.search(link, everything) or re.search(bare, front_matter))


def _archive(draft: Draft) -> None:
    git, head = draft.home.git, draft.state.snapshot.head.commit
    committed = git.tree(head, [f"{KNOWLEDGE}/{PageFolder.RAW}"]) if head else {}
    for note in expired_notes(draft.state):
        file = draft.on_disk(note.path)
        # Skip a note with an uncommitted save, since someone is editing it.
        if file and file.version == committed.get(note.path):
            draft.write(_free_path(draft, note), draft.content(note.path))
            draft.write(note.path, None)
            draft.note(EventType.ARCHIVED, note.path, WATCHER)


def _free_path(draft: Draft, note: Page) -> str:
    start = f"{KNOWLEDGE}/{PageFolder.ARCHIVE}/{draft.now:%Y-%m}/{note.name}"
    ending = note.path.rpartition(".")[2]
    path, number = f"{start}.{ending}", 1
    while draft.on_disk(path) or draft.content(path):
        number += 1
        path = f"{start}-{number}.{ending}"
    return path
