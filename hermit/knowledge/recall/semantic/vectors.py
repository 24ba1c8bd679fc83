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

from hermit.knowledge.recall.index import DAMAGE, VECTORS, remove_database
from hermit.knowledge.recall.semantic.encoder import Encoder, Floats
from hermit.knowledge.recall.semantic.installed_model import InstalledModel, ModelUnusable
from hermit.model.knowledge.meaning import PASSAGES_VERSION

_SCALE = 127  # each number is stored in one signed byte
_ROWS_AT_ONCE = 500

T = TypeVar("T")


def encode_records(encoder: Encoder, texts: Mapping[int, list[str]]) -> dict[int, bytes]:
    """Return the vectors of each record's texts, as they are stored, by the record's digest."""
    if not texts:
        return {}
    matrix = encoder.encode([text for each in texts.values() for text in each])
    ends = np.cumsum([len(each) for each in texts.values()])
    parts = np.split(np.rint(matrix * _SCALE).astype(np.int8), ends[:-1])
    return {digest: part.tobytes() for digest, part in zip(texts, parts, strict=True)}


class VectorFile:
    """The stored vectors of one index, as one model made them."""

    def __init__(self, folder: Path, model: InstalledModel) -> None:
        self._file = folder / VECTORS
        self._version = zlib.crc32(f"{model.digest} {PASSAGES_VERSION}".encode()) // 2 or 1

    def add(self, vectors: Mapping[int, bytes]) -> None:
        """Store what `encode_records` returned."""
        self._use(lambda db: db.executemany("REPLACE INTO vectors VALUES (?, ?)", vectors.items()))

    def keep_only(self, digests: Collection[int]) -> set[int]:
        """Delete the vectors of all other texts, and return those of the digests that have none."""

        def work(database: sqlite3.Connection) -> set[int]:
            stored = {digest for (digest,) in database.execute("SELECT digest FROM vectors")}
            gone = [(digest,) for digest in stored.difference(digests)]
            database.executemany("DELETE FROM vectors WHERE digest = ?", gone)
            return set(digests) - stored

        return self._use(work)

    def similarities(self, question: Floats) -> dict[int, float]:
        """Return the highest product of the question with each record's vectors, by digest."""

        def work(database: sqlite3.Connection) -> dict[int, float]:
            found: dict[int, float] = {}
            rows = database.execute("SELECT digest, vectors FROM vectors")
            while some := rows.fetchmany(_ROWS_AT_ONCE):
                digests, stored = zip(*some, strict=True)
                starts = np.cumsum([0, *map(len, stored[:-1])]) // len(question)
                best = np.maximum.reduceat(_products(b"".join(stored), question), starts)
                found.update(zip(digests, best.tolist(), strict=True))
            return found

        return self._use(work)

    def nearest_text(self, digest: int, question: Floats) -> int:
        """Return which of a record's texts is nearest to the question, counted from 0."""
        query = "SELECT vectors FROM vectors WHERE digest = ?"
        row = self._use(lambda database: database.execute(query, (digest,)).fetchone())
        return int(_products(row[0], question).argmax()) if row else 0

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
                if database.execute("PRAGMA user_version").fetchone() != (self._version,):
                    if database.execute("SELECT * FROM sqlite_master").fetchone():
                        raise ValueError("the vectors are another model's")
                    database.execute("CREATE TABLE vectors (digest INTEGER PRIMARY KEY, vectors)")
                    database.execute(f"PRAGMA user_version = {self._version}")
                return work(database)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_ERROR":  # its table is missing
                raise
            raise OSError(str(error)) from None  # such as a full disk, which is no damage


def _products(stored: bytes, question: Floats) -> Floats:
    matrix = np.frombuffer(stored, np.int8).reshape(-1, len(question))
    # Unlike `@`, this starts no threads, which would be slower on a busy machine.
    products: Floats = np.einsum("ij,j->i", matrix.astype(np.float32), question / _SCALE)
    return products
