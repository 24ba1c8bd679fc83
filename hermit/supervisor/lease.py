"""The home's side of a lease: until when a worker on a node may still be running.

A node asks with the time on its own clock, and may run for the lease's length from that time. The
home counts from the moment when it agrees, which is later. So no two clocks need to match.
"""

import os
import threading
import time

from hermit.supervisor.run_folder import Run
from hermit.system.atomic_writes import replace_synced

_DRIFT, _TO_KILL = 1.05, 1.0


def left_of(run: Run) -> float:
    """Seconds. The monotonic clock starts again at a boot, and the lease is then counted anew."""
    try:
        until, length = map(float, run.lease.read_bytes().split())
    except FileNotFoundError:
        return 0.0
    now = time.monotonic()
    return max(0.0, until - now if until - now <= length else length - now)


def awaited(node: str | None) -> str:
    return f"the lease of {node} to run out, since its worker can no longer be seen"


class Lease:
    def __init__(self, run: Run, length: float) -> None:
        self._run, self._length = run, length * _DRIFT + _TO_KILL
        self._lock = threading.Lock()
        self._is_held = self._is_revoked = False

    def _record(self) -> bytes:
        return b"%20.3f %20.3f" % (time.monotonic() + self._length, self._length + 0.01)

    def hold(self) -> None:
        """Before a program starts."""
        with self._lock:
            replace_synced(self._run.lease, self._record())
            self._is_held = True

    def renew(self) -> bool:
        """Whether the node may be told so."""
        with self._lock:
            if self._is_held and not self._is_revoked:
                try:
                    # In place, which works on a full disk.
                    with open(self._run.lease, "r+b", buffering=0) as file:
                        file.write(self._record())
                        os.fsync(file.fileno())
                except OSError:
                    return False
            return not self._is_revoked

    def release(self) -> None:
        """The node has said that every process is gone."""
        with self._lock:
            self._run.lease.unlink(missing_ok=True)
            self._is_held = False

    def revoke(self) -> None:
        with self._lock:
            self._is_revoked = True
