"""Reads the pages in `state/knowledge/` from the disk. Only a page that has changed is parsed."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import field
from datetime import tzinfo

from hermit.model.errors import Problem, Unreadable
from hermit.model.fields.records import record
from hermit.model.knowledge.page import Page, PageFolder
from hermit.store.layout import KEEP, MAX_RECORD_BYTES, TOO_LARGE, FileRole, classify_path
from hermit.store.scan.conflict_copies import is_conflict_copy
from hermit.store.scan.files import fault_of, read_content
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.scan import TICK, stamp_of
from hermit.store.yaml.page_text import KNOWLEDGE, place_of_page, read_page
from hermit.system.folders import MAX_DEPTH

IN_USE = (PageFolder.COMPILED, PageFolder.RAW)
_ATTACHMENTS = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".pdf", ".csv", ".json")

_Known = dict[str, tuple[object, Page | Problem]]


@record
class Pages:
    """The knowledge pages that could be read, and the problems of those that could not."""

    readable: list[Page] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def on(self, folder: PageFolder) -> list[Page]:
        """Return the readable pages in one folder."""
        return [page for page in self.readable if page.shelf is folder]

    def paths(self, folder: PageFolder) -> dict[str, str]:
        """Return the paths of one folder's pages by name, including the unreadable ones."""
        paths = [*(each.path for each in self.problems), *(each.path for each in self.readable)]
        places = ((place_of_page(path), path) for path in paths)
        return {place[1]: path for place, path in places if place and place[0] is folder}


def read_pages(state: HomeState, folders: Iterable[PageFolder] = IN_USE) -> Pages:
    """Read the pages in these folders, which by default are `compiled/` and `raw/`."""
    pages = Pages()
    for folder in folders:
        for reading in _readings(state, folder):
            if isinstance(reading, Page):
                pages.readable.append(reading)
            else:
                pages.problems.append(reading)
    return pages


def problems_in_pages(state: HomeState) -> list[Problem]:
    """Return the problems of unreadable and misplaced pages that the board does not have yet."""
    message = f"pages are not read here; move it to {KNOWLEDGE}/compiled/ or raw/"
    astray = (path for path, _ in _files(state, KNOWLEDGE, skipping=tuple(PageFolder)))
    found = [*read_pages(state).problems, *(Problem(path=p, message=message) for p in astray)]
    reported = {problem.path for problem in state.board.other_problems}
    return [problem for problem in found if problem.path not in reported]


def _readings(state: HomeState, folder: PageFolder) -> list[Page | Problem]:
    cache, zone = state.index.cache, state.board.config.zone
    key = f"pages {folder} {zone or time.tzname[0]}"
    known: _Known = cache.get(key) or {}
    settled: _Known = {}
    readings = []
    for path, status in sorted(_files(state, f"{KNOWLEDGE}/{folder}")):
        stamp = stamp_of(status)
        known_stamp, reading = known.get(path, (None, None))
        if reading is None or known_stamp != stamp:
            reading = _read(f"{state.home.root}/{path}", path, status, zone)
        if reading is not None:
            readings.append(reading)
            if time.time() - status.st_ctime > TICK:
                settled[path] = (stamp, reading)
    if settled != known:
        cache.put(key, settled)
    return readings


def _files(
    state: HomeState, folder: str, skipping: tuple[str, ...] = ()
) -> Iterator[tuple[str, os.stat_result]]:
    try:
        with os.scandir(f"{state.home.root}/{folder}") as listing:
            entries = [each for each in listing if each.name not in (KEEP, *skipping)]
    except (FileNotFoundError, NotADirectoryError):
        return
    for entry in entries:
        path = f"{folder}/{entry.name}"
        is_no_page = classify_path(path).role is FileRole.IGNORED or is_conflict_copy(path)
        if is_no_page or entry.name.lower().endswith(_ATTACHMENTS):
            continue
        try:
            is_folder = entry.is_dir(follow_symlinks=False) and path.count("/") <= MAX_DEPTH
            if is_folder and os.access(entry, os.R_OK | os.X_OK):
                yield from _files(state, path)
            else:
                yield path, entry.stat(follow_symlinks=False)
        except FileNotFoundError:
            continue


def _read(
    location: str, path: str, status: os.stat_result, zone: tzinfo | None
) -> Page | Problem | None:
    if fault := fault_of(status) or (status.st_size > MAX_RECORD_BYTES and TOO_LARGE):
        return Problem(path=path, message=fault)
    try:
        return read_page(path, read_content(location).data, status.st_mtime, zone)
    except FileNotFoundError:
        return None
    except OSError as error:
        message = f"it cannot be read ({error.strerror}); check its owner and mode"
        return Problem(path=path, message=message)
    except Unreadable as error:
        return Problem(path=path, line=error.line, message=str(error))
