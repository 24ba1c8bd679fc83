"""Stores the vectors of an index's records, and compares them with a question's.

Vectors are slow to make, so they have a file of their own, which outlasts a rebuild of the
full-text index. They are filed under the digest of a record's text, so a card that moves keeps its
vectors. The file is a cache, and is used only under the lock of its index.
"""

import sqlite3
import zlib
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from hermit.embeddings.encoder import Floats
from hermit.embeddings.installed_models import InstalledModels, ModelUnusable
from hermit.model.knowledge.meaning import HANDICAP_FOR_LENGTH, PASSAGES_VERSION
from hermit.system.sqlite_caches import DAMAGE, remove_database

_ROWS_AT_ONCE = 250

T = TypeVar("T")
# Returns how near each of some stored vectors is to a question.
Closeness = Callable[[bytes], Floats]


class VectorFile:
    """The stored vectors of one index, as the installed models made them."""

    def __init__(self, file: Path, models: InstalledModels) -> None:
        self._file = file
        self._version = zlib.crc32(f"{models.digest} {PASSAGES_VERSION}".encode()) // 2 or 1

    def add(self, vectors: Mapping[int, bytes]) -> None:
        """Store what `Embedder.records` returned."""
        self._use(lambda db: db.executemany("REPLACE INTO vectors VALUES (?, ?)", vectors.items()))

    def keep_only(self, digests: Collection[int]) -> set[int]:
        """Delete the vectors of all other texts, and return those of the digests that have none."""

        def work(database: sqlite3.Connection) -> set[int]:
            stored = {digest for (digest,) in database.execute("SELECT digest FROM vectors")}
            gone = [(digest,) for digest in stored.difference(digests)]
            database.executemany("DELETE FROM vectors WHERE digest = ?", gone)
            return set(digests) - stored

        return self._use(work)

    def closeness_of_all(self, closeness: Closeness) -> dict[int, float]:
        """Return the closeness of each record, which its nearest vector decides, by digest."""

        def work(database: sqlite3.Connection) -> dict[int, float]:
            found: dict[int, float] = {}
            rows = database.execute("SELECT digest, vectors FROM vectors")
            while some := rows.fetchmany(_ROWS_AT_ONCE):
                digests, stored = zip(*some, strict=True)
                joined = b"".join(stored)
                of_vectors = closeness(joined)
                counts = np.array([*map(len, stored)]) * len(of_vectors) // len(joined)
                best = np.maximum.reduceat(of_vectors, np.cumsum(counts) - counts)
                best -= HANDICAP_FOR_LENGTH * np.log(counts)
                found.update(zip(digests, best.tolist(), strict=True))
            return found

        return self._use(work)

    def nearest_text(self, digest: int, closeness: Closeness) -> int:
        """Return which of a record's texts is the nearest, counted from 0."""
        query = "SELECT vectors FROM vectors WHERE digest = ?"
        row = self._use(lambda database: database.execute(query, (digest,)).fetchone())
        return int(closeness(row[0]).argmax()) if row else 0

    def _use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` in a transaction. A damaged file, or another model's, starts afresh."""
        try:
            with suppress(*DAMAGE, IndexError):
                return self._transact(work)
            remove_database(self._file)
            return self._transact(work)
        except OSError as error:
            raise ModelUnusable(f"{self._file} cannot be used ({error})", "hermit doctor") from None

    def _transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("PRAGMA page_size = 32768")  # small pages would be half empty
                if database.execute("PRAGMA user_version").fetchone() != (self._version,):
                    if database.execute("SELECT * FROM sqlite_master").fetchone():
                        raise ValueError("the vectors are another model's")
                    database.execute("CREATE TABLE vectors (digest INTEGER UNIQUE, vectors BLOB)")
                    database.execute(f"PRAGMA user_version = {self._version}")
                return work(database)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_ERROR":  # its table is missing
                raise
            raise OSError(str(error)) from None  # such as a full disk, which is no damage
