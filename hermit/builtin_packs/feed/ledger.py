"""What has been seen, what waits for a brief, and how each source has answered."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from enum import StrEnum, auto
from pathlib import Path

from hermit.pack_api import Refusal

from .entries import Entry
from .health import Health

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


class Stage(StrEnum):
    """An item leaves `IN_BRIEF` or `IN_WEEK` only when that is filed, so a failure loses none."""

    WAITING = auto()
    IN_BRIEF = auto()
    KEPT = auto()
    IN_WEEK = auto()


@dataclass(frozen=True)
class Item:
    id: int
    source: str
    title: str
    link: str
    summary: str
    score: int | None


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._sql = database.execute
        self.commit = database.commit

    def health(self, url: str) -> Health:
        row = self._sql("select * from sources where url = ?", [url]).fetchone()
        return Health(*row) if row else Health(url)

    def save(self, health: Health) -> None:
        self._sql("replace into sources values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", astuple(health))

    def see(self, url: str, entry: Entry) -> bool:
        """Remember it, and say whether it is new.

        A shared link counts only between sources: some give all their entries the same one.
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

    def add(self, url: str, newest_first: list[Entry]) -> int:
        """Returns how many of the source's oldest had to make room."""
        for entry in reversed(newest_first):
            values = [url, entry.title, entry.link, entry.summary, Stage.WAITING]
            self._sql("insert into items values (null, ?, ?, ?, ?, null, ?)", values)
        oldest = "select id from items where source = ? and stage = ? order by id desc"
        drop = f"delete from items where id in ({oldest} limit -1 offset ?)"
        return self._sql(drop, [url, Stage.WAITING, MOST_WAITING]).rowcount

    def items(self, stage: Stage) -> list[Item]:
        """The best first. Among equals the sources take turns, each with its newest."""
        turn = "row_number() over (partition by source order by id desc)"
        columns = "id, source, title, link, summary, score"
        query = f"select {columns} from items where stage = ? order by score desc, {turn}, id"
        return [Item(*row) for row in self._sql(query, [stage])]

    def move(self, items: Iterable[Item], stage: Stage) -> None:
        for item in items:
            values = [stage, item.score, item.id]
            self._sql("update items set stage = ?, score = ? where id = ?", values)

    def finish(self, items: Iterable[Item]) -> None:
        for item in items:
            self._sql("delete from items where id = ?", [item.id])

    def forget(self, url: str) -> None:
        """If it is added again, it starts as a new source."""
        self._sql("delete from sources where url = ?", [url])
        unscored = [url, Stage.WAITING, Stage.IN_BRIEF]
        self._sql("delete from items where source = ? and stage in (?, ?)", unscored)


@contextmanager
def opened(folder: Path) -> Iterator[Ledger]:
    file = folder / "ledger.sqlite"
    try:
        with closing(sqlite3.connect(file, timeout=30)) as database, database:
            database.executescript(_TABLES)
            yield Ledger(database)
    except sqlite3.DatabaseError as error:
        raise Refusal(f"{file}: {error}; if that lasts, delete it to start afresh") from None


def _mark(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()[:16]
