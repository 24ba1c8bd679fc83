"""Counting a clone's claims twice: in the home, and in its folder of workspaces.

A backup of the home has only the first count. So a home whose count is the lower one was restored
from a backup, and lacks work that has run since.
"""

import os
from pathlib import Path

from hermit.system.atomic_writes import replace_link, sync_folder

_LINK = "claim-count"


def is_behind(private: Path, outside: Path) -> bool:
    """Whether cards have been claimed that the home with this folder in `.git` does not know of."""
    # The outer count is read first and written last, so a claim in between raises no alarm.
    return read(outside) > read(private)


def add_one(private: Path, outside: Path) -> None:
    count = read(private) + 1
    _write(private, count)
    replace_link(outside / _LINK, str(count))


def catch_up(private: Path, outside: Path) -> None:
    """Count on from the claims of the original, whose folder of workspaces a copy has taken."""
    _write(private, read(outside))


def read(folder: Path) -> int:
    try:
        return int(os.readlink(folder / _LINK))
    except (OSError, ValueError):
        return 0


def _write(private: Path, count: int) -> None:
    replace_link(private / _LINK, str(count))
    sync_folder(private)
