"""Keeping a confined CLI's copy of its login in step with the user's, in both directions.

A renewal makes the old login useless, so each side must get the other's at once.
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
    """Makes the copy. The folder that holds it is the program's to change."""

    def __init__(self, real: str, copy: str) -> None:
        self._real, self._copy = os.path.realpath(real), copy
        self._agreed: bytes | None = None
        self._lock = threading.Lock()
        self.step()

    def keep_in_step(self) -> None:
        while True:
            time.sleep(_INTERVAL)
            self.step()

    def step(self) -> None:
        """Pass on whichever side has changed. If both have, the user's holds."""
        with self._lock, suppress(OSError):  # the next step tries again
            if (real := _read(self._real)) is None:
                return  # the user has logged out, or the file is being written
            if real != self._agreed:
                _replace(self._copy, real)
                self._agreed = real
            elif (copy := _read(self._copy)) not in (None, real):
                assert copy
                _replace(self._real, copy)
                self._agreed = copy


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
