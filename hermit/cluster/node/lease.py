"""The node's side of the lease, which limits how long a worker runs without its supervisor.

The server renews the lease, and the enforcer reads it from shared memory.
"""

import mmap
import threading
import time


def now() -> float:
    """Return the seconds on a clock that keeps running while this machine sleeps.

    The home's clock may keep running during that time too.
    """
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class NodeLease:
    """The deadline after which the enforcer kills a session's processes."""

    def __init__(self) -> None:
        self._deadline = memoryview(mmap.mmap(-1, 8)).cast("d")  # 0 while nothing runs
        self._granted_until = 0.0
        self._lock = threading.Lock()

    @property
    def has_lapsed(self) -> bool:
        return 0 < self._deadline[0] < now()

    @property
    def left(self) -> float:
        """Return the seconds until the last renewal runs out."""
        return self._granted_until - now()

    def extend(self, until: float) -> None:
        """Renew the lease. One that has lapsed stays lapsed until its processes are cleared."""
        with self._lock:
            self._granted_until = until
            if self._deadline[0] and not self.has_lapsed:
                self._deadline[0] = until

    def begin(self) -> None:
        """Start enforcing the lease, because a program is about to run."""
        with self._lock:
            self._deadline[0] = self._granted_until

    def end(self) -> None:
        """Stop enforcing the lease, because no program runs any more."""
        with self._lock:
            self._deadline[0] = 0.0
