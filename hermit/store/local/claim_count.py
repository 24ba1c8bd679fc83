"""Counts a clone's claims twice: in the home, and in its state directory.

A backup of the home has only the first count. So a home whose count is the lower one was restored
from a backup, and lacks work that has run since.
"""

import os
from pathlib import Path

from hermit.system.atomic_writes import replace_link, sync_folder

_LINK = "claim-count"


def is_behind(private: Path, outside: Path) -> bool:
    """Return whether cards were claimed that the home does not know of.

    `private` is the home's folder in `.git`, and `outside` is its state directory.
    """
    # The outer count is read first and written last, so a claim in between raises no alarm.
    return read(outside) > read(private)


def add_one(private: Path, outside: Path) -> None:
    """Count one more claim, first in the home and then in its state directory."""
    count = read(private) + 1
    _write(private, count)
    replace_link(outside / _LINK, str(count))


def catch_up(private: Path, outside: Path) -> None:
    """Give a copy the count of its original, whose state directory it has taken over."""
    _write(private, read(outside))


def read(folder: Path) -> int:
    """Return the count that is stored in a folder, or 0 if there is none."""
    try:
        return int(os.readlink(folder / _LINK))
    except (OSError, ValueError):
        return 0


def _write(private: Path, count: int) -> None:
    replace_link(private / _LINK, str(count))
    sync_folder(private)
