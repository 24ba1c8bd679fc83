"""Opens and refreshes a home's full-text indexes.

The indexes are caches: deleting or damaging one loses nothing.
"""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from hermit.knowledge.recall import tables
from hermit.knowledge.recall.refresh import IndexedTree, refresh
from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.store.layout import ARTIFACTS, PACKS, SHIPPED, SKILLS
from hermit.system.locks import locked
from hermit.system.sqlite_caches import DAMAGE, remove_database

INDEX, VECTORS = "recall.sqlite", "recall-vectors.sqlite"
_LOCK_TIMEOUT = 120.0  # another process may be building it

T = TypeVar("T")


class RecallIndex(NamedTuple):
    """One full-text index: the folder that holds it, and the files that it covers."""

    folder: Path
    tree: IndexedTree

    @property
    def vectors(self) -> Path:
        """Return the file of its records' vectors, which recall by meaning adds."""
        return self.folder / VECTORS

    def use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Bring the index up to date, and return what `work` makes of it, under the index's lock.

        A damaged index is rebuilt, and one that cannot be written is updated in memory.
        """
        file = self.folder / INDEX
        if os.access(self.folder, os.W_OK):
            busy = Refusal("another hermit process is still building the index; try again")
            lock = file.with_suffix(".lock")
            with locked(lock, _LOCK_TIMEOUT, busy=busy, waiting_for="the index to be built"):
                for _ in ("as it is", "rebuilt"):
                    with suppress(*DAMAGE), closing(sqlite3.connect(file)) as database:
                        return work(self._refreshed(database))
                    remove_database(file)
        # In a sandbox, or on a full disk.
        with suppress(*DAMAGE), closing(sqlite3.connect(":memory:")) as database:
            with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as stored:
                stored.backup(database)
            return work(self._refreshed(database))
        try:
            with closing(sqlite3.connect(":memory:")) as database:
                return work(self._refreshed(database))
        except sqlite3.Error as error:
            raise Refusal(
                f"SQLite cannot search ({error}); use a Python whose SQLite has FTS5"
            ) from None

    def _refreshed(self, database: sqlite3.Connection) -> sqlite3.Connection:
        database.execute("PRAGMA synchronous = OFF")
        if database.execute("PRAGMA user_version").fetchone() != (tables.VERSION,):
            # This fails on the tables of another version, which are then rebuilt.
            database.executescript(tables.SCHEMA)
        with database:
            refresh(database, self.tree)
        return database


def indexes_of(home: Home, *, with_chat: bool) -> list[RecallIndex]:
    """Return the index of the home's files, and that of its chats if it is wanted and has any."""
    files = IndexedTree(str(home.root), ("board", "state"), _is_searched, home.git)
    indexes = [RecallIndex(home.private, files)]
    if with_chat and (chats := home.outside / "chats").is_dir():
        # It has an index of its own, since a sandboxed worker can read `.git`.
        logs = IndexedTree("/", (str(chats),), lambda path: Path(path).parent == chats)
        indexes.append(RecallIndex(home.outside, logs))
    return indexes


def drop_chat_index(home: Home) -> None:
    """Delete all that recall keeps of the home's chats."""
    remove_database(home.outside / INDEX)
    remove_database(home.outside / VECTORS)


def _is_searched(folder: str) -> bool:
    return folder not in (ARTIFACTS, SKILLS, PACKS, SHIPPED) and "/." not in folder
