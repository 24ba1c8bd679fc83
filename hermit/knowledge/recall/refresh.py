"""Updates the full-text index from the files, without checking every file of a large home."""

import json
import os
import sqlite3
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from hermit.knowledge.recall import tables
from hermit.store.git.git import Git
from hermit.store.layout import SESSIONS
from hermit.store.scan.files import fault_of, read_content
from hermit.store.scan.scan import TICK, stamp_of
from hermit.system.git_calls import GitFailed

# A save in place does not change its folder's stamp (times, size and inode), so up to this many
# files are checked even in folders that seem unchanged.
ALWAYS_CHECKED = 3000
_SHARE_IN_A_LARGE_HOME = 10
_HISTORY = ("board/archived", SESSIONS, "state/knowledge/archive")
_UNSETTLED = "new"


class IndexedTree(NamedTuple):
    """The files that one index covers. Its paths start with one of `tops`."""

    root: str
    tops: tuple[str, ...]
    enters: Callable[[str], bool]  # whether to index a subfolder
    git: Git | None = None


class _IndexedFolder(NamedTuple):
    path: str
    stamp: str
    size: int
    folders: str  # their names, as JSON


def refresh(database: sqlite3.Connection, tree: IndexedTree) -> None:
    """Index the files that are new or changed, and drop those that are gone."""
    known = {row[0]: _IndexedFolder(*row) for row in database.execute("SELECT * FROM folders")}
    committed = _folders_committed_to(database, tree.git) if tree.git else set()
    waiting, unchanged = list(tree.tops), []
    while waiting:
        path = waiting.pop()
        folder = known.pop(path, None)
        stamp = _stamp_of_folder(tree, path)
        is_trusted = committed is not None and path not in committed and stamp != _UNSETTLED
        if folder and folder.stamp == stamp and is_trusted:
            unchanged.append(folder)
        else:
            folder = _check(database, tree, path, folder)
        waiting += (f"{path}/{name}" for name in json.loads(folder.folders))
    for path in known:
        _match_files(database, tree, path, {})
        database.execute("DELETE FROM folders WHERE path = ?", (path,))

    for folder in _worth_checking(unchanged):
        _check(database, tree, folder.path, folder)


def _worth_checking(unchanged: list[_IndexedFolder]) -> Iterator[_IndexedFolder]:
    """Yield the seemingly unchanged folders whose files are checked anyway, smallest first.

    In a large home fewer files are checked, and only in the folders that people edit.
    """
    is_large = sum(folder.size for folder in unchanged) > ALWAYS_CHECKED
    remaining = ALWAYS_CHECKED // _SHARE_IN_A_LARGE_HOME if is_large else ALWAYS_CHECKED
    for folder in sorted(unchanged, key=lambda each: each.size):
        if folder.size <= remaining and not (is_large and folder.path.startswith(_HISTORY)):
            remaining -= folder.size
            yield folder


def _folders_committed_to(database: sqlite3.Connection, git: Git) -> set[str] | None:
    """Return the folders that commits changed since the last refresh, or None if unknown."""
    head = git.head().commit
    (last,) = database.execute("SELECT max(value) FROM marks WHERE name = 'head'").fetchone()
    if head == last:
        return set()
    database.execute("REPLACE INTO marks VALUES ('head', ?)", (head,))
    if not (head and last):
        return None
    try:
        names = git.run("diff-tree", "-r", "-z", "--name-only", "--end-of-options", last, head)
    except GitFailed:
        return None
    paths = os.fsdecode(names).split("\0")
    return {path.removeprefix(git.prefix).rpartition("/")[0] for path in paths}


def _stamp(status: os.stat_result) -> str:
    """Return a value that changes when a file does, or `_UNSETTLED` if it changed just now."""
    if time.time() - status.st_ctime < TICK:
        return _UNSETTLED
    return " ".join(map(str, stamp_of(status)))


def _stamp_of_folder(tree: IndexedTree, path: str) -> str:
    try:
        return _stamp(os.stat(os.path.join(tree.root, path)))
    except OSError:
        return "gone"


def _check(
    database: sqlite3.Connection, tree: IndexedTree, path: str, old: _IndexedFolder | None
) -> _IndexedFolder:
    stamp = _stamp_of_folder(tree, path)
    stamps, folders = {}, []
    with suppress(OSError), os.scandir(os.path.join(tree.root, path)) as listing:
        for entry in listing:
            with suppress(FileNotFoundError):
                if not entry.name.isprintable():
                    continue
                status = entry.stat(follow_symlinks=False)
                if not stat.S_ISDIR(status.st_mode):
                    stamps[entry.name] = _stamp(status)
                elif tree.enters(f"{path}/{entry.name}"):
                    folders.append(entry.name)
    _match_files(database, tree, path, stamps)
    stamp = _UNSETTLED if _UNSETTLED in stamps.values() else stamp
    folder = _IndexedFolder(path, stamp, len(stamps), json.dumps(sorted(folders)))
    if folder != old:
        database.execute("REPLACE INTO folders VALUES (?, ?, ?, ?)", folder)
    return folder


def _match_files(
    database: sqlite3.Connection, tree: IndexedTree, folder: str, stamps: dict[str, str]
) -> None:
    known = dict(database.execute("SELECT name, stamp FROM files WHERE folder = ?", (folder,)))
    for name in known.keys() - stamps.keys():
        tables.put(database, f"{folder}/{name}", ())
        database.execute("DELETE FROM files WHERE folder = ? AND name = ?", (folder, name))
    for name, stamp in stamps.items():
        if stamp == _UNSETTLED or known.get(name) != stamp:
            _index_file(database, tree, f"{folder}/{name}")
            database.execute("REPLACE INTO files VALUES (?, ?, ?)", (folder, name, stamp))


def _index_file(database: sqlite3.Connection, tree: IndexedTree, path: str) -> None:
    from hermit.knowledge.recall.records import records_in, source_of

    location, records = os.path.join(tree.root, path), []
    if kind := source_of(path):
        # A file that cannot be opened is a problem on the board.
        with suppress(OSError):
            status = os.lstat(location)
            if not fault_of(status):
                saved_at = datetime.fromtimestamp(status.st_mtime, UTC)
                records = list(records_in(kind, path, read_content(location).data, saved_at))
    tables.put(database, path, records)
