"""Finds and cleans up the locks of a repository that keeps its refs in git's reftable format.

All refs are in a stack of tables, which `tables.list` names. Git never changes a table: to move
any ref it locks the list, adds a table, and replaces the list. A linked worktree has a second
stack for its own HEAD.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hermit.store.scan.files import is_being_written

# A living git holds a lock for milliseconds.
_ABANDONED_AFTER = 2.0


def list_locks(folders: Sequence[Path]) -> tuple[Path, ...]:
    """Return the path of the lock on `tables.list` in each of these folders."""
    return tuple(folder / "tables.list.lock" for folder in folders)


def remove_abandoned_locks(folders: Sequence[Path]) -> None:
    """Remove the locks that a killed git left, on the lists and on tables that it was merging.

    A lock names no owner, and a git that moves any other ref takes the same one. So a lock is
    removed only if it stays for two seconds, and no process has a list's lock open.
    """
    found = {lock: _identity(lock) for folder in folders for lock in folder.glob("*.lock")}
    deadline = time.monotonic() + _ABANDONED_AFTER
    while found and time.monotonic() < deadline:
        time.sleep(0.02)
        found = {lock: was for lock, was in found.items() if was and _identity(lock) == was}
    if not any(map(is_being_written, list_locks(folders))):
        for lock in found:
            lock.unlink(missing_ok=True)


def _identity(lock: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = os.stat(lock)
        return status.st_ino, status.st_mtime_ns
    return None
