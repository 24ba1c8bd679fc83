"""Waiting for a lock in a command, which must not look hung meanwhile."""

import sys
from contextlib import suppress
from pathlib import Path

from hermit.system import locks

_SILENT_FOR = 2.0


def acquire_aloud(path: Path, patience: float, awaited: str) -> int | None:
    """Takes a lock like `locks.acquire`, and says what it waits for once that takes a while."""
    lock = locks.acquire(path, min(patience, _SILENT_FOR))
    if lock is not None or patience <= _SILENT_FOR:
        return lock
    with suppress(OSError):
        print(f"hermit: waiting up to {patience:.0f}s for {awaited}", file=sys.stderr, flush=True)
    return locks.acquire(path, patience - _SILENT_FOR)
