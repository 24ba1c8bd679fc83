"""Finds the watcher's process by the lock that it holds, detects whether it hangs, and ends it."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.supervisor.processes import send
from hermit.system.machine import AwakeClock

ANSWER_PATIENCE = 35.0  # longer than an idle watcher sleeps
END_PATIENCE = 20.0
_PID_PATIENCE = 3.0
_MIN_CPU_TIME = 0.05  # seconds of processor time
# A step that is still computing after this many checks, a minute apart, is in an endless loop.
MOST_BUSY_CHECKS = 30


def wait_until(condition: Callable[[], object], patience: float) -> bool:
    """Wait up to `patience` seconds for a condition, and return whether it came true.

    Time in which the machine is suspended does not count.
    """
    clock = AwakeClock()
    while not condition():
        if clock.now() > patience:
            return False
        time.sleep(0.02)
    return True


def find(presence: WatcherStatusFiles) -> psutil.Process | None:
    """Return the watcher's process, or None if no watcher is running.

    The recorded pid may have been reused, so it counts only if that process has the lock file open.
    """
    clock = AwakeClock()
    while state := presence.running():
        with suppress(psutil.Error):
            if state.pid and _has_lock_open(process := psutil.Process(state.pid), presence):
                return process
        if clock.now() > _PID_PATIENCE:
            cause = f"{presence.lock} is held by a process that cannot be reached from here"
            raise Refusal(f"{cause}; stop that watcher as the user, and in the place, that runs it")
        time.sleep(0.02)
    return None


def _has_lock_open(process: psutil.Process, presence: WatcherStatusFiles) -> bool:
    lock = os.path.realpath(presence.lock)
    return any(file.path == lock for file in process.open_files())


def is_hung(home: Home, watcher: psutil.Process) -> bool:
    """Return whether the watcher neither responds to a wake-up nor makes progress.

    An old sign of life proves nothing after the machine was suspended, so the watcher is woken and
    given time to respond.
    """
    presence = WatcherStatusFiles(home.private)
    beat, cpu_before = presence.last_beat(), _cpu_time(watcher)
    home.runs.wake_watcher()
    if wait_until(lambda: presence.last_beat() != beat or not presence.running(), ANSWER_PATIENCE):
        return False
    is_busy = _cpu_time(watcher) - cpu_before > _MIN_CPU_TIME
    return not is_busy or _count_busy_check(home, beat) > MOST_BUSY_CHECKS


def _cpu_time(watcher: psutil.Process) -> float:
    """Return the processor seconds that the watcher and its git commands have used."""
    seconds = 0.0
    for process in (watcher, *_git_children(watcher)):
        with suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds


def _git_children(watcher: psutil.Process) -> list[psutil.Process]:
    """Return the git commands that the watcher is waiting for.

    Supervisors are left out, since each of them leads a process session of its own.
    """
    found = []
    with suppress(psutil.Error):
        for child in watcher.children(recursive=True):
            with suppress(OSError):
                if os.getsid(child.pid) == os.getsid(watcher.pid):
                    found.append(child)
    return found


def _count_busy_check(home: Home, beat: float) -> int:
    """Record one more check that found the watcher busy since `beat`, and return the count."""
    file = home.private / "watcher.busy"
    earlier = file.read_text(encoding="ascii").split() if file.exists() else []
    checks = [str(beat)] * (earlier.count(str(beat)) + 1)
    file.write_text(" ".join(checks), encoding="ascii")
    return len(checks)


def end(watcher: psutil.Process) -> None:
    """Stop the watcher, and kill it if it does not finish its current step in time.

    A step that is cut short is recovered from the transaction's journal.
    """

    def is_gone() -> bool:
        try:
            return not watcher.is_running() or (
                # Its first thread is a zombie before its last has let go of the lock.
                watcher.status() == psutil.STATUS_ZOMBIE and watcher.num_threads() <= 1
            )
        except psutil.Error:
            return True

    _ask_to_end([watcher])
    if wait_until(is_gone, END_PATIENCE):
        return
    processes = _git_children(watcher)
    send([watcher], signal.SIGKILL)
    _ask_to_end(processes)  # they may hold the home's lock; on SIGTERM git removes its own locks
    if not wait_until(is_gone, 60.0):
        cause = f"the watcher (pid {watcher.pid}) does not end, even when killed"
        raise Refusal(f"{cause}; check the disk that the home is on")


def _ask_to_end(processes: list[psutil.Process]) -> None:
    send(processes, signal.SIGTERM)
    send(processes, signal.SIGCONT)  # a process suspended by Ctrl-Z would not see SIGTERM
