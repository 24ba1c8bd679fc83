"""A SQLite cache of results that are slow to compute. Deleting or damaging it loses nothing."""

import os
import pickle
import sqlite3
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import hermit
from hermit.system.folders import walk_files

_KEYS_A_QUERY = 500
_WORTH_BUNDLING = 50


def _code_stamp() -> str:
    """Return a name that changes with the code whose objects are cached.

    What other code has cached may have another shape or meaning.
    """
    package = os.path.dirname(hermit.__file__)
    files = (
        file
        for part in ("model", "store")
        for file in walk_files(f"{package}/{part}", skip=lambda each: each.name == "__pycache__")
    )
    # Paths count too, since a module that was only moved keeps its time.
    stamps = "".join(f"{file.path[len(package) :]}{file.stat().st_mtime_ns}" for file in files)
    return f"{hermit.__version__}-{zlib.crc32(os.fsencode(stamps)):x}"


class _Shared(dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return shared, (tuple(self.items()),)


@lru_cache(maxsize=1000)
def shared(items: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    """Return one dictionary for these items, which all records share, even once unpickled."""
    return _Shared(items)


class Cache:
    """A dictionary that processes share through SQLite.

    If the database cannot be used, values are kept in memory only.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / "cache" / f"{_code_stamp()}.sqlite"
        self._known: dict[str, Any] = {}
        self._unsaved: dict[str, Any] = {}
        self._connection: sqlite3.Connection | None = None

    def get(self, key: str) -> Any:
        """Return the value of a key, or `None` if it is not cached."""
        if key not in self._known:
            self.preload([key])
        return self._known.get(key)

    def preload(self, keys: Iterable[str]) -> None:
        """Load these keys into memory, in as few queries as possible."""
        wanted = [key for key in keys if key not in self._known]
        try:
            for start in range(0, len(wanted), _KEYS_A_QUERY):
                batch = wanted[start : start + _KEYS_A_QUERY]
                query = f"SELECT key, value FROM cache WHERE key IN ({','.join('?' * len(batch))})"
                for key, value in self._connect().execute(query, batch):
                    self._known[key] = pickle.loads(value)
        except Exception as error:  # damaged bytes can make pickle raise anything
            self._give_up(error)

    def preload_together(self, name: str, keys: list[str]) -> None:
        """Load keys whose values never change from one bundle, which is stored as `name`.

        One large pickle loads far faster than many small ones.
        """
        wanted = [key for key in keys if key not in self._known]
        if len(wanted) < _WORTH_BUNDLING:
            self.preload(wanted)
            return
        bundle = self.get(name) or {}
        self._known |= {key: bundle[key] for key in wanted if key in bundle}
        missing = [key for key in wanted if key not in self._known]
        self.preload(missing)
        if sum(key in self._known for key in missing) >= _WORTH_BUNDLING:
            self.put(name, {key: self._known[key] for key in keys if key in self._known})

    def put(self, key: str, value: Any) -> None:
        """Set a value in memory. `save` writes it to the database."""
        self._known[key] = self._unsaved[key] = value

    def save(self) -> None:
        """Write the values that were set since the last save."""
        rows = [(key, pickle.dumps(value)) for key, value in self._unsaved.items()]
        self._unsaved.clear()
        if not rows:
            return
        try:
            with self._connect() as connection:
                connection.executemany("REPLACE INTO cache VALUES (?, ?)", rows)
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)

    def prune(self, prefix: str, is_wanted: Callable[[str], bool]) -> None:
        """Forget every key that starts with `prefix` and is not wanted."""
        known = self._known.items()
        self._known = {k: v for k, v in known if not k.startswith(prefix) or is_wanted(k)}
        try:
            with self._connect() as connection:
                rows = connection.execute("SELECT key FROM cache")
                old = [row for row in rows if row[0].startswith(prefix) and not is_wanted(row[0])]
                connection.executemany("DELETE FROM cache WHERE key = ?", old)
        except (sqlite3.Error, OSError) as error:
            self._give_up(error)

    def close(self) -> None:
        """Close the database. It is opened again when it is next needed."""
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            if not self._path.exists():
                self._path.parent.mkdir(exist_ok=True)
                for outdated in self._path.parent.iterdir():
                    if not outdated.name.startswith(self._path.name):
                        outdated.unlink(missing_ok=True)
            # A state finds its secrets on first use, which may be in the thread that shows a page.
            self._connection = sqlite3.connect(self._path, timeout=0.2, check_same_thread=False)
            self._connection.execute("PRAGMA synchronous = OFF")
            self._connection.execute("CREATE TABLE IF NOT EXISTS cache (key PRIMARY KEY, value)")
        return self._connection

    def _give_up(self, error: Exception) -> None:
        """Close the database after an error, and delete it unless it was only locked."""
        self.close()
        if "locked" not in str(error):
            with suppress(OSError):
                self._path.unlink()
