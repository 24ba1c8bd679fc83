"""Logs a worker's output, in bounded memory and disk space however much the worker prints."""

import os
from contextlib import suppress

from hermit.model.secrets.redaction import Redactor, StreamRedactor

LOG_PART_BYTES = 8_000_000  # the log is this part and the one before it
_TAIL_BYTES = 65_536


class Output:
    """A session's output log, with its last part kept in memory. Secrets are redacted in both."""

    def __init__(self, path: str, redactor: Redactor) -> None:
        self._path, self._redactor = path, redactor
        self._stream = StreamRedactor(redactor)
        self._size = 0
        self._tail = b""
        self._descriptor: int | None = None

    def write(self, data: bytes) -> None:
        """Log a chunk of output. What may be the start of a secret is held until more comes."""
        self._append(self._stream.feed(data))

    def flush(self) -> None:
        """Log the text that `write` has held back. Call this once the programs have ended."""
        if rest := self._stream.flush():
            self._append(rest)

    def _append(self, data: bytes) -> None:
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
        """Log a whole line of text."""
        self._append(self._redactor.clean(text.rstrip()).encode(errors="replace") + b"\n")

    def take_tail(self) -> str:
        """Return the end of the output that was logged since the last call."""
        self.flush()
        tail, self._tail = self._tail, b""
        return tail.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
