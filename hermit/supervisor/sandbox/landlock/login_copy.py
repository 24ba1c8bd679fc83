"""Keeps a confined CLI's copy of its login in sync with the user's, in both directions.

Renewing a login makes the old one useless, so each side must get the other's at once.
"""

import json
import os
import stat
import threading
import time
from contextlib import suppress

_INTERVAL = 0.2
_MOST_BYTES = 1_000_000


class LoginCopy:
    """A copy of the user's login file, in a folder that the confined program may change."""

    def __init__(self, real: str, copy: str) -> None:
        self._real, self._copy = os.path.realpath(real), copy
        self._last_synced: bytes | None = None
        self._lock = threading.Lock()
        self.sync()

    def sync_forever(self) -> None:
        """Sync the two files several times a second, for ever."""
        while True:
            time.sleep(_INTERVAL)
            self.sync()

    def sync(self) -> None:
        """Copy whichever file has changed over the other. If both have, the user's wins."""
        with self._lock, suppress(OSError):  # the next call tries again
            if (real := _read(self._real)) is None:
                return  # the user has logged out, or the file is being written
            if real != self._last_synced:
                _replace(self._copy, real)
                self._last_synced = real
            elif (copy := _read(self._copy)) not in (None, real):
                assert copy
                _replace(self._real, copy)
                self._last_synced = copy


def _read(path: str) -> bytes | None:
    """Return a login, or None unless it is a plain file with a whole JSON object."""
    with suppress(OSError, ValueError, RecursionError):
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(_MOST_BYTES) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else b""
        if isinstance(json.loads(data), dict):
            return data
    return None


def _replace(path: str, data: bytes) -> None:
    staged = f"{path}.tmp.{os.urandom(6).hex()}"
    with open(os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    os.replace(staged, path)
