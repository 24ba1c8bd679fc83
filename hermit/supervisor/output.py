"""A worker's output. However much it prints, this takes bounded memory and bounded disk."""

import os
from contextlib import suppress

from hermit.model.redaction import Redactor

LOG_PART_BYTES = 8_000_000  # the log is this part and the one before it
_TAIL_BYTES = 65_536
_LONGEST_SECRET = 8_000


class Output:
    def __init__(self, path: str) -> None:
        self._path = path
        self._size = 0
        self._tail = b""
        self._descriptor: int | None = None

    def write(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-_TAIL_BYTES:]
        # A full disk costs a part of the log, not the session.
        with suppress(OSError):
            if self._descriptor is not None and self._size >= LOG_PART_BYTES:
                os.replace(self._path, self._path + ".1")
                os.close(self._descriptor)
                self._descriptor, self._size = None, 0
            if self._descriptor is None:
                self._descriptor = os.open(
                    self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600
                )
            self._size += os.write(self._descriptor, data)

    def say(self, text: str) -> None:
        self.write(text.rstrip().encode(errors="replace") + b"\n")

    def take_tail(self, redactor: Redactor) -> str:
        """The end of what was written since this was last asked."""
        tail, self._tail = self._tail, b""
        text = tail.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
        # The cut may have gone through a secret, whose rest cannot be recognised.
        return redactor.clean(text)[_LONGEST_SECRET:] if len(tail) == _TAIL_BYTES else text
