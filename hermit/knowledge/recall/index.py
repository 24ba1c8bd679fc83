"""Opens, refreshes and searches a home's full-text indexes.

The indexes are caches: deleting or damaging one loses nothing.
"""

import heapq
import os
import sqlite3
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from hermit.knowledge.recall import tables
from hermit.knowledge.recall.refresh import IndexedTree, refresh
from hermit.model.errors import Refusal
from hermit.model.knowledge.recall import LONGEST_QUERY, Hit, RecallQuery
from hermit.model.knowledge.search_words import Terms, terms_of
from hermit.store.home import Home
from hermit.store.layout import ARTIFACTS, PACKS, SHIPPED, SKILLS
from hermit.system.locks import locked

INDEX = "recall.sqlite"
_LOCK_TIMEOUT = 120.0  # another process may be building it
# Damaged bytes can also come back as a row that makes no sense.
_DAMAGE = (sqlite3.DatabaseError, ValueError, TypeError, OverflowError, MemoryError)


def search(home: Home, question: RecallQuery, *, with_chat: bool) -> list[Hit]:
    """Return the records that match a query, best first."""
    if len(question.text) > LONGEST_QUERY:
        raise Refusal(f"a query may have {LONGEST_QUERY:,} characters; ask with fewer words")
    terms = terms_of(question.text)
    if not terms.subject:
        return []
    files = IndexedTree(str(home.root), ("board", "state"), _is_searched, home.git)
    found = [_search(home.private / INDEX, files, question, terms)]
    if with_chat and (chats := home.outside / "chats").is_dir():
        # It has an index of its own, since a sandboxed worker can read `.git`.
        logs = IndexedTree("/", (str(chats),), lambda path: Path(path).parent == chats)
        found.append(_search(home.outside / INDEX, logs, question, terms))
    # Scores from two indexes cannot be compared, so rank by matched terms and alternate on ties.
    ranked = heapq.merge(*map(enumerate, found), key=lambda each: (-each[1].terms, each[0]))
    return [hit for _, hit in islice(ranked, question.limit)]


def drop_chat_index(home: Home) -> None:
    _remove(home.outside / INDEX)


def _is_searched(folder: str) -> bool:
    return folder not in (ARTIFACTS, SKILLS, PACKS, SHIPPED) and "/." not in folder


def _search(file: Path, tree: IndexedTree, question: RecallQuery, terms: Terms) -> list[Hit]:
    """Search one index. Rebuild it if it is damaged, and work in memory if it is unwritable."""
    if os.access(file.parent, os.W_OK):
        busy = Refusal("another hermit process is still building the index; try again")
        with locked(
            file.with_suffix(".lock"), _LOCK_TIMEOUT, busy=busy, waiting_for="the index to be built"
        ):
            for _ in ("as it is", "rebuilt"):
                with suppress(*_DAMAGE), closing(sqlite3.connect(file)) as database:
                    return _answer(database, tree, question, terms)
                _remove(file)
    # In a sandbox, or on a full disk, it is brought up to date in memory.
    with suppress(*_DAMAGE), closing(sqlite3.connect(":memory:")) as database:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as stored:
            stored.backup(database)
        return _answer(database, tree, question, terms)
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            return _answer(database, tree, question, terms)
    except sqlite3.Error as error:
        raise Refusal(
            f"SQLite cannot search ({error}); use a Python whose SQLite has FTS5"
        ) from None


def _answer(
    database: sqlite3.Connection, tree: IndexedTree, question: RecallQuery, terms: Terms
) -> list[Hit]:
    database.execute("PRAGMA synchronous = OFF")
    if database.execute("PRAGMA user_version").fetchone() != (tables.VERSION,):
        # This fails on the tables of another version, which are then rebuilt.
        database.executescript(tables.SCHEMA)
    with database:
        refresh(database, tree)
    return tables.find(database, question, terms)


def _remove(file: Path) -> None:
    file.unlink(missing_ok=True)
    Path(f"{file}-journal").unlink(missing_ok=True)
