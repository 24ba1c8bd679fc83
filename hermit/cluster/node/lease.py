"""The node's side of a lease. The server keeps it, and the enforcer reads it from shared memory."""

import mmap
import threading
import time


def now() -> float:
    """It goes on while the machine sleeps, as the home's clock may."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class NodeLease:
    def __init__(self) -> None:
        self._deadline = memoryview(mmap.mmap(-1, 8)).cast("d")  # 0 while nothing runs
        self._granted_until = 0.0
        self._lock = threading.Lock()

    @property
    def has_lapsed(self) -> bool:
        return 0 < self._deadline[0] < now()

    @property
    def left(self) -> float:
        return self._granted_until - now()

    def extend(self, until: float) -> None:
        """A lapse stands until its processes have been cleared."""
        with self._lock:
            self._granted_until = until
            if self._deadline[0] and not self.has_lapsed:
                self._deadline[0] = until

    def begin(self) -> None:
        with self._lock:
            self._deadline[0] = self._granted_until

    def end(self) -> None:
        with self._lock:
            self._deadline[0] = 0.0
