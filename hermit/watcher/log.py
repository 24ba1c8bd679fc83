"""The watcher's log: lines with timestamps, on the terminal or in a file of limited size."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from hermit.model.text import last_line
from hermit.store.home import Home

_MAX_BYTES = 1_000_000


def print_with_time(text: str) -> None:
    # A closed terminal or a full disk must not stop the work.
    with suppress(OSError, UnicodeError):
        print(_with_time(text), flush=True)


def _with_time(text: str) -> str:
    return f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text}"


class Log:
    """The log file of a watcher that runs in the background. It is rotated at 1 MB."""

    def __init__(self, home: Home) -> None:
        self.path = home.outside / "watcher.log"

    def open(self) -> int:
        """Open the log for appending, and return its file descriptor."""
        return os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def write(self, text: str) -> None:
        """Append a line with a timestamp. A failure to write is ignored."""
        self.trim()
        with suppress(OSError), open(self.open(), "wb") as file:
            file.write(f"{_with_time(text)}\n".encode(errors="backslashreplace"))

    def trim(self) -> None:
        """Copy the log to `watcher.log.1` and empty it, if it has grown too large.

        It is emptied in place, since the watcher and its git commands have it open as standard
        error.
        """
        with suppress(OSError):
            if self.path.stat().st_size > _MAX_BYTES:
                with suppress(OSError):
                    shutil.copy(self.path, Path(f"{self.path}.1"))
                os.truncate(self.path, 0)

    def last_line_after(self, since: int) -> str:
        """Return the log's last line, ignoring the first `since` bytes."""
        return last_line(self.path.read_bytes()[since:].decode(errors="replace"))
