"""File locks. They are `flock`s, so closing another descriptor of the file does not drop one."""

import fcntl
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SILENT_FOR = 2.0  # seconds


@contextmanager
def locked(
    path: Path, patience: float = 0.0, *, busy: Exception, waiting_for: str | None = None
) -> Iterator[int]:
    """Hold a lock for the block, and yield its descriptor.

    Raises `busy` if the lock stays taken for `patience` seconds. With `waiting_for`, a wait of more
    than two seconds is announced on standard error, so that a command does not look hung.
    """
    silent = min(patience, _SILENT_FOR) if waiting_for else patience
    descriptor = acquire(path, silent)
    if descriptor is None and patience > silent:
        with suppress(OSError):
            message = f"hermit: waiting up to {patience:.0f}s for {waiting_for}"
            print(message, file=sys.stderr, flush=True)
        descriptor = acquire(path, patience - silent)
    if descriptor is None:
        raise busy
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def acquire(path: Path, patience: float = 0.0) -> int | None:
    """Return a descriptor that holds the lock until it is closed, or None if the lock stayed taken.

    Use `locked` unless the lock outlives a block, as one does that a child process inherits.
    """
    deadline = time.monotonic() + patience
    while (descriptor := _lock_file_at(path, deadline)) is not None:
        # Its last holder may have removed the file, and a lock on that would keep nobody out.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                return descriptor
        os.close(descriptor)
    return None


def remove_if_free(path: Path) -> None:
    """Remove a lock file, unless a process holds it. Whoever waits for it makes a new one."""
    if (descriptor := acquire(path)) is not None:
        try:
            path.unlink()
        finally:
            os.close(descriptor)


def _lock_file_at(path: Path, deadline: float) -> int | None:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(0.004)
        else:
            return descriptor


def is_held(path: Path) -> bool:
    """Return whether any process holds the lock now."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
