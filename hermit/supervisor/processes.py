"""Finds every process of a session, including those that left its group or lost their parent."""

import os
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from hermit.supervisor.run_folder import Run

if TYPE_CHECKING:
    from psutil import Process

_PR_SET_CHILD_SUBREAPER = 36


class ChildProcesses:
    """Tracks and reaps this process's descendants. On Linux it also adopts their orphans."""

    def __init__(self) -> None:
        self._adopts_orphans = adopt_orphans()
        self._children: dict[int, tuple[subprocess.Popen[bytes], Callable[[int], int]]] = {}

    def add(self, child: subprocess.Popen[bytes], status_of: Callable[[int], int] = int) -> None:
        """Track a child, so that `reap` sets its `returncode`.

        For a child that only wraps another program, `status_of` turns the child's exit status into
        that program's.
        """
        self._children[child.pid] = child, status_of

    def reap(self) -> bool:
        """Collect the children that have ended, and return whether any child is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid in self._children:
                child, status_of = self._children.pop(pid)
                child.returncode = status_of(os.waitstatus_to_exitcode(status))

    def living(self, run: Run, sparing: Collection[int]) -> list["Process"]:
        """Return the session's live processes, except the children `sparing` and theirs."""
        if not self.reap() and self._adopts_orphans:
            return []
        import psutil

        found = set() if self._adopts_orphans else set(marked(run))
        for child in psutil.Process().children():
            if child.pid not in sparing:
                with suppress(psutil.Error):
                    found |= {child, *child.children(recursive=True)}
        return list(found)


def adopt_orphans() -> bool:
    """Make this process the parent of its orphaned descendants, and return whether that worked."""
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def marked(run: Run) -> list["Process"]:
    """Return the processes with the session's id in their environment, or its tether file open."""
    import psutil

    found, tether = [], os.path.realpath(run.tether)
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid == os.getpid() or process.status() == psutil.STATUS_ZOMBIE:
                continue
            named = process.environ().get("HERMIT_SESSION") == run.id
            if named or any(file.path == tether for file in process.open_files()):
                found.append(process)
    return found


def send(processes: Iterable["Process"], number: int) -> None:
    """Send a signal to each process, ignoring any that is gone or may not be signalled."""
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
