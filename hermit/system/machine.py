"""What the machine can tell about time and about deaths."""

import re
import signal
import time
from pathlib import Path

# The supervisor looks ten times a second, so a longer gap means that the machine was asleep.
_LONGEST_TICK = 2.0
_DEATHS = (signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL)


class AwakeClock:
    """Counts the seconds in which the worker could have worked."""

    def __init__(self) -> None:
        self._last = time.monotonic()
        self._awake = 0.0

    def now(self) -> float:
        moment = time.monotonic()
        self._awake += min(moment - self._last, _LONGEST_TICK)
        self._last = moment
        return self._awake

    def restart(self) -> None:
        self._last, self._awake = time.monotonic(), 0.0


def _kernel_says(path: str) -> str:
    try:
        return Path(path).read_text(encoding="ascii").strip()
    except OSError:
        return ""


def boot_id() -> str:
    """Changes at each boot. It is empty where the system has none."""
    return _kernel_says("/proc/sys/kernel/random/boot_id")


def out_of_memory_kills() -> int:
    count = re.search(r"^oom_kill (\d+)", _kernel_says("/proc/vmstat"), re.MULTILINE)
    return int(count[1]) if count else 0


def fatal_signal(status: int) -> int | None:
    """A shell outlives a program that is killed, and exits with 128 more than the signal."""
    if status < 0:
        return -status
    return status - 128 if status - 128 in _DEATHS else None


def death_by(number: int, *, memory_ran_out: bool) -> str:
    try:
        name = signal.Signals(number).name
    except ValueError:
        name = f"signal {number}"
    if number == signal.SIGKILL and memory_ran_out:
        return f"killed by {name} while the machine was out of memory"
    return f"killed by {name}"
