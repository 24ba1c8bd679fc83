"""Running this process's command again in its place, with the same pid, lock and children."""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

_LOCK = "HERMIT_WATCHER_LOCK"  # a later version reads it, so its name stays


def start_over(lock: int | None = None) -> NoReturn:
    env = dict(os.environ)
    if lock is not None:
        os.set_inheritable(lock, True)
        env[_LOCK] = str(lock)
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], env)


def inherited_lock(path: Path) -> int | None:
    with suppress(OSError, ValueError):
        lock = int(os.environ.pop(_LOCK, ""))
        if os.path.samestat(os.fstat(lock), path.stat()):
            os.set_inheritable(lock, False)
            return lock
    return None


def reap_inherited_children() -> None:
    """Call it before starting any. Nothing else knows of them, and they would stay as zombies."""
    for child in psutil.Process().children():
        threading.Thread(target=_reap, args=(child.pid,), daemon=True).start()


def _reap(pid: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(pid, 0)
