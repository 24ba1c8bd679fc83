"""The event loop of a process that runs workers: a supervisor, or Hermit on a cluster's node."""

import os
import selectors
import signal
from collections.abc import Callable
from functools import partial

from hermit.supervisor.processes import ChildProcesses
from hermit.system.machine import AwakeClock

TICK = 0.1
CHUNK = 65_536


class Loop:
    """An event loop that reads from pipes and sockets, and reaps child processes."""

    def __init__(self) -> None:
        self.children = ChildProcesses()
        self.clock = AwakeClock()
        self.each_tick: list[Callable[[], None]] = []
        self._selector = selectors.DefaultSelector()
        # A signal writes to this pipe, so a child's end is seen at once and not at the next tick.
        woken, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        self.watch(woken, partial(os.read, woken, CHUNK))
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def watch(self, descriptor: int, when_readable: Callable[[], object]) -> None:
        self._selector.register(descriptor, selectors.EVENT_READ, when_readable)

    def unwatch(self, descriptor: int) -> None:
        self._selector.unregister(descriptor)

    def tick(self, longest: float = TICK) -> None:
        """Wait up to `longest` seconds for input, handle it, reap children and run `each_tick`."""
        for key, _ in self._selector.select(longest):
            key.data()
        self.children.reap()
        for callback in self.each_tick:
            callback()
