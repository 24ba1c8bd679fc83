"""The background process that makes the vectors which a home's records lack, and then ends.

A search or the watcher starts it. It may be killed at any time, and the next one carries on.
"""

import os
import sqlite3
import subprocess
import sys
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from hermit.embeddings.installed_models import InstalledModels, installed_models
from hermit.knowledge.recall import tables
from hermit.knowledge.recall.index import RecallIndex, indexes_of
from hermit.knowledge.recall.settings import recall_settings
from hermit.model.knowledge.meaning import texts_to_encode
from hermit.model.text import last_line, one_line
from hermit.store.home import Home
from hermit.system.background_process import BackgroundProcess
from hermit.system.locks import acquire, is_held
from hermit.system.programs import python_command

LOCK, _ERRORS = "recall-indexer.lock", "recall-indexer.log"
_RECORDS_AT_ONCE = 100
_NICENESS = 10


def start_indexer(home: Home) -> BackgroundProcess | None:
    """Start the indexer, which may outlive this process. Return None if one is running already."""
    if is_held(home.private / LOCK):
        return None
    with open(home.outside / _ERRORS, "wb") as errors:
        return BackgroundProcess(
            [*python_command(__name__), str(home.root)],
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd="/",
            start_new_session=True,
        )


def last_failure(home: Home) -> str | None:
    """Return the error with which the last indexer ended, if it failed."""
    with suppress(OSError):
        line = last_line((home.outside / _ERRORS).read_text(errors="replace"))
        if not line.startswith("hermit: waiting"):
            return one_line(line, 300) or None
    return None


def main() -> None:
    """Index the home that the first argument names, unless another process is doing so."""
    os.nice(_NICENESS)
    home = Home.at(Path(sys.argv[1]))
    if acquire(home.private / LOCK, patience=1.0) is not None:
        index_all(home)


def index_all(home: Home) -> None:
    """Make all the missing vectors. A new model or config applies from the next batch."""
    while models := installed_models():
        indexes = indexes_of(home, with_chat=recall_settings(home).channel_log)
        if not sum(_index_batch(index, models) for index in indexes):
            return


def _index_batch(index: RecallIndex, models: InstalledModels) -> int:
    """Make the vectors of some records, and return of how many. Searches go on in the meantime."""
    from hermit.embeddings.embedder import Embedder
    from hermit.embeddings.vectors import VectorFile

    file = VectorFile(index.vectors, models)

    def next_texts(database: sqlite3.Connection) -> dict[int, list[str]]:
        digests = tables.digests(database)
        return newest_texts(database, digests, file.keep_only(digests.values()), _RECORDS_AT_ONCE)

    if texts := index.use(next_texts):
        vectors = Embedder(models).records(texts)
        if installed_models() == models:
            index.use(lambda _: file.add(vectors))
    return len(texts)


def newest_texts(
    database: sqlite3.Connection, digests: Mapping[int, int], missing: Collection[int], limit: int
) -> dict[int, list[str]]:
    """Return the texts to encode for the newest records whose digests are `missing`, by digest."""
    numbers = (number for number, digest in digests.items() if digest in missing)
    return {
        digests[number]: texts_to_encode(tables.record_of(database, number))
        for number in tables.newest(database, numbers, limit)
    }
