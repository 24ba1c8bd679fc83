"""Opens a copy of an SQLite database that may be in use, and leaves the original untouched.

Even a read-only connection makes `-wal` and `-shm` files beside a database, and an immutable one
misses what is still in the WAL. So the files are copied, and the copy is opened.
"""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hermit.model.errors import Refusal

_COPY_TIMEOUT = 10.0
_WAL_HEADER = 32


@contextmanager
def opened_copy(database: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection to a temporary copy of a database. Retry if it changes meanwhile."""
    with TemporaryDirectory() as folder:
        copy, deadline = Path(folder, "copy.db"), time.monotonic() + _COPY_TIMEOUT
        while not _copy_whole(database, copy):
            if time.monotonic() > deadline:
                raise Refusal(f"{database} keeps changing; stop what writes to it, and try again")
        with closing(sqlite3.connect(copy)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield connection


def _copy_whole(database: Path, copy: Path) -> bool:
    """Copy a database with its WAL and journal, and return whether the copy is consistent.

    A WAL that only grew meanwhile is fine, because SQLite ignores an incomplete transaction.
    """
    before = _stamp(database)
    shutil.copyfile(database, copy)
    for ending in ("-wal", "-journal"):
        Path(f"{copy}{ending}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{database}{ending}", f"{copy}{ending}")
    return _stamp(database) == before


def _stamp(database: Path) -> tuple[int, int, bytes]:
    """Return a value that changes when a database is written to, or its WAL starts over."""
    status, header = database.stat(), b""
    with suppress(FileNotFoundError), open(f"{database}-wal", "rb") as wal:
        header = wal.read(_WAL_HEADER)
    return status.st_mtime_ns, status.st_size, header
