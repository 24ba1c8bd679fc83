"""What a watcher prints, and the bounded file that a detached one prints to."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from hermit.model.text import last_line
from hermit.store.home import Home

_LARGEST = 1_000_000


def print_with_time(text: str) -> None:
    # A closed terminal or a full disk must not stop the work.
    with suppress(OSError, UnicodeError):
        print(_stamped(text), flush=True)


def _stamped(text: str) -> str:
    return f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {text}"


class Log:
    def __init__(self, home: Home) -> None:
        self.path = home.outside / "watcher.log"

    def open(self) -> int:
        return os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def say(self, text: str) -> None:
        self.trim()
        with suppress(OSError), open(self.open(), "wb") as file:
            file.write(f"{_stamped(text)}\n".encode(errors="backslashreplace"))

    def trim(self) -> None:
        """Emptied in place, since the watcher and its git have it open as standard error."""
        with suppress(OSError):
            if self.path.stat().st_size > _LARGEST:
                with suppress(OSError):
                    shutil.copy(self.path, Path(f"{self.path}.1"))
                os.truncate(self.path, 0)

    def last_words(self, since: int) -> str:
        """The last line after the first `since` bytes."""
        return last_line(self.path.read_bytes()[since:].decode(errors="replace"))
