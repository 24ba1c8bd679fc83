"""Restarts this process in place, so that it runs new code with the same pid, lock and children."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

_LOCK_VARIABLE = "HERMIT_WATCHER_LOCK"  # a later version reads it, so never rename it


def restart_in_place(lock: int | None = None) -> NoReturn:
    """Replace this process by a new run of its command, passing on the descriptor `lock`."""
    env = dict(os.environ)
    if lock is not None:
        os.set_inheritable(lock, True)
        env[_LOCK_VARIABLE] = str(lock)
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], env)


def inherited_lock(path: Path) -> int | None:
    """Return the descriptor of the lock on `path` that was held before a restart, if any."""
    with suppress(OSError, ValueError):
        lock = int(os.environ.pop(_LOCK_VARIABLE, ""))
        if os.path.samestat(os.fstat(lock), path.stat()):
            os.set_inheritable(lock, False)
            return lock
    return None


def reap_inherited_children() -> None:
    """Wait, on threads, for the child processes that were started before a restart.

    Nothing else knows of them, so they would stay as zombies. Call this before starting any new
    child.
    """
    for child in psutil.Process().children():
        threading.Thread(target=_reap, args=(child.pid,), daemon=True).start()


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(pid, 0)
