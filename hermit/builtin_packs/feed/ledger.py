"""The pack's SQLite database: the entries seen, the items that wait, and each source's health."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from enum import StrEnum, auto
from pathlib import Path

from hermit.pack_api import Refusal

from .entries import FeedEntry
from .health import SourceHealth

MOST_WAITING = 200  # of one source
_TABLES = """
create table if not exists sources (
    url primary key, etag, modified, tried_at, read_at, new_at, rest_until,
    failures, error, dropped
);
create table if not exists seen (mark, source, primary key (mark, source)) without rowid;
create table if not exists items (
    id integer primary key autoincrement, source, title, link, summary, score, stage
);
"""
# An earlier version of the pack made the table `sources` without these.
_LATER_COLUMNS = ("moved_to", "is_gone")


class ItemStage(StrEnum):
    """How far an item has got: waiting, in a brief, kept for the week, or in the synthesis.

    An item leaves `IN_BRIEF` or `IN_WEEK` only when that text is filed, so a failed run loses none.
    """

    WAITING = auto()
    IN_BRIEF = auto()
    KEPT = auto()
    IN_WEEK = auto()


@dataclass(frozen=True)
class Item:
    """A stored entry of a feed, with its score once an agent has given one."""

    id: int
    source: str
    title: str
    link: str
    summary: str
    score: int | None


class FeedDatabase:
    """The queries on the pack's database."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database.execute
        self.commit = database.commit

    def health(self, url: str) -> SourceHealth:
        """Return a source's health, which is blank for a new source."""
        row = self._sql("select * from sources where url = ?", [url]).fetchone()
        return SourceHealth(*row) if row else SourceHealth(url)

    def save(self, health: SourceHealth) -> None:
        """Store a source's health."""
        values = astuple(health)
        self._sql(f"replace into sources values ({', '.join('?' * len(values))})", values)

    def see(self, url: str, entry: FeedEntry) -> bool:
        """Record an entry as seen, and return whether it is new.

        The same link counts as a repeat only between sources, since some feeds give all their
        entries one link.
        """
        is_new = True
        for name in entry.names:
            added = self._sql("insert or ignore into seen values (?, ?)", [_mark(name), url])
            is_new &= added.rowcount == 1
        if entry.page:
            values = [_mark(entry.page), url]
            elsewhere = self._sql("select 1 from seen where mark = ? and source != ?", values)
            is_new &= elsewhere.fetchone() is None
            self._sql("insert or ignore into seen values (?, ?)", values)
        return is_new

    def add(self, url: str, newest_first: list[FeedEntry]) -> int:
        """Store a source's new items, and return how many old ones were dropped to make space."""
        for entry in reversed(newest_first):
            values = [url, entry.title, entry.link, entry.summary, ItemStage.WAITING]
            self._sql("insert into items values (null, ?, ?, ?, ?, null, ?)", values)
        oldest = "select id from items where source = ? and stage = ? order by id desc"
        drop = f"delete from items where id in ({oldest} limit -1 offset ?)"
        return self._sql(drop, [url, ItemStage.WAITING, MOST_WAITING]).rowcount

    def items(self, stage: ItemStage) -> list[Item]:
        """Return the items at a stage, with the highest score first.

        Among equal scores the sources take turns, each with its newest item.
        """
        turn = "row_number() over (partition by source order by id desc)"
        columns = "id, source, title, link, summary, score"
        query = f"select {columns} from items where stage = ? order by score desc, {turn}, id"
        return [Item(*row) for row in self._sql(query, [stage])]

    def move(self, items: Iterable[Item], stage: ItemStage) -> None:
        """Move items to a stage, and store their scores."""
        for item in items:
            values = [stage, item.score, item.id]
            self._sql("update items set stage = ?, score = ? where id = ?", values)

    def finish(self, items: Iterable[Item]) -> None:
        """Delete items that are no longer needed."""
        for item in items:
            self._sql("delete from items where id = ?", [item.id])

    def forget(self, url: str) -> None:
        """Delete a source's health and unscored items, so that it is new if it is added again."""
        self._sql("delete from sources where url = ?", [url])
        unscored = [url, ItemStage.WAITING, ItemStage.IN_BRIEF]
        self._sql("delete from items where source = ? and stage in (?, ?)", unscored)


@contextmanager
def opened(folder: Path) -> Iterator[FeedDatabase]:
    """Open the database in `folder`, and commit it if the block succeeds."""
    file = folder / "ledger.sqlite"
    try:
        with closing(sqlite3.connect(file, timeout=30)) as database, database:
            database.executescript(_TABLES)
            _add_later_columns(database)
            yield FeedDatabase(database)
    except sqlite3.DatabaseError as error:
        raise Refusal(f"{file}: {error}; if that lasts, delete it to start afresh") from None


def _add_later_columns(database: sqlite3.Connection) -> None:
    def missing() -> list[str]:
        present = {row[1] for row in database.execute("pragma table_info(sources)")}
        return [name for name in _LATER_COLUMNS if name not in present]

    if missing():
        database.execute("begin immediate")  # another command may be adding them too
        for name in missing():
            database.execute(f"alter table sources add column {name}")
        database.commit()


def _mark(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()[:16]
