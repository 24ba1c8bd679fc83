"""The process that holds a watcher's lock: finding it, telling whether it hangs, and ending it."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.store.local.watcher_status import Presence
from hermit.supervisor.processes import send
from hermit.system.machine import AwakeClock

ANSWER_PATIENCE = 35.0  # longer than an idle watcher sleeps
END_PATIENCE = 20.0
_NAME_PATIENCE = 3.0
_LEAST_WORK = 0.05  # seconds of processor time
# One step that computes through this many checks, a minute apart, is going round in circles.
MOST_BUSY_CHECKS = 30


def comes_true(condition: Callable[[], object], patience: float) -> bool:
    """Time in which the machine sleeps does not count."""
    clock = AwakeClock()
    while not condition():
        if clock.now() > patience:
            return False
        time.sleep(0.02)
    return True


def find(presence: Presence) -> psutil.Process | None:
    """The watcher, or `None` if there is none. A pid on file may be anyone's by now."""
    clock = AwakeClock()
    while state := presence.running():
        with suppress(psutil.Error):
            if state.pid and _has_open(process := psutil.Process(state.pid), presence):
                return process
        if clock.now() > _NAME_PATIENCE:
            cause = f"{presence.lock} is held by a process that cannot be reached from here"
            raise Refusal(f"{cause}; stop that watcher as the user, and in the place, that runs it")
        time.sleep(0.02)
    return None


def _has_open(process: psutil.Process, presence: Presence) -> bool:
    lock = os.path.realpath(presence.lock)
    return any(file.path == lock for file in process.open_files())


def is_hung(home: Home, watcher: psutil.Process) -> bool:
    """An old beat proves nothing after a sleep, so the watcher is woken and given time."""
    presence = Presence(home.private)
    beat, worked = presence.last_beat(), _work_of(watcher)
    home.runs.wake_watcher()
    if comes_true(lambda: presence.last_beat() != beat or not presence.running(), ANSWER_PATIENCE):
        return False
    is_busy = _work_of(watcher) - worked > _LEAST_WORK
    return not is_busy or _count_busy_check(home, beat) > MOST_BUSY_CHECKS


def _work_of(watcher: psutil.Process) -> float:
    seconds = 0.0
    for process in (watcher, *_processes(watcher)):
        with suppress(psutil.Error):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds


def _processes(watcher: psutil.Process) -> list[psutil.Process]:
    """The git commands that it waits for. Each supervisor leads a session of its own."""
    found = []
    with suppress(psutil.Error):
        for child in watcher.children(recursive=True):
            with suppress(OSError):
                if os.getsid(child.pid) == os.getsid(watcher.pid):
                    found.append(child)
    return found


def _count_busy_check(home: Home, beat: float) -> int:
    """How many checks have found the watcher busy since this beat."""
    file = home.private / "watcher.busy"
    earlier = file.read_text(encoding="ascii").split() if file.exists() else []
    checks = [str(beat)] * (earlier.count(str(beat)) + 1)
    file.write_text(" ".join(checks), encoding="ascii")
    return len(checks)


def end(watcher: psutil.Process) -> None:
    """It may finish the step in hand. A step that is cut short is mended from the journal."""

    def is_gone() -> bool:
        try:
            return not watcher.is_running() or (
                # Its first thread is a zombie before its last has let go of the lock.
                watcher.status() == psutil.STATUS_ZOMBIE and watcher.num_threads() <= 1
            )
        except psutil.Error:
            return True

    _ask_to_end([watcher])
    if comes_true(is_gone, END_PATIENCE):
        return
    processes = _processes(watcher)
    send([watcher], signal.SIGKILL)
    _ask_to_end(processes)  # they may hold the home's lock; asked, git removes its own
    if not comes_true(is_gone, 60.0):
        cause = f"the watcher (pid {watcher.pid}) does not end, even when killed"
        raise Refusal(f"{cause}; check the disk that the home is on")


def _ask_to_end(processes: list[psutil.Process]) -> None:
    send(processes, signal.SIGTERM)
    send(processes, signal.SIGCONT)  # after Ctrl-Z it would never see the first
