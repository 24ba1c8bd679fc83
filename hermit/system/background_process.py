"""A child process that the watcher starts, and never waits for."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from hermit.model.text import last_line, one_line


class BackgroundProcess:
    """A running program, which a thread waits for so that the watcher need not.

    When the program ends, the thread calls `wake` to start the watcher's next step. `options` are
    those of `Popen`. By default the program has no input, and its standard error is read for
    `trouble`.
    """

    def __init__(
        self, command: Sequence[str], wake: Callable[[], None] | None = None, **options: Any
    ) -> None:
        options = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
        self.started = time.monotonic()
        self.trouble: str | None = None  # after a failure: its last error line or exit status
        self._child = subprocess.Popen(command, errors="replace", **options)
        if self._child.stdin:
            os.set_blocking(self._child.stdin.fileno(), False)
        self._over = threading.Event()
        threading.Thread(target=self._reap, args=(wake,), daemon=True).start()

    @property
    def is_over(self) -> bool:
        """Return whether the program has ended."""
        return self._over.is_set()

    def wait(self) -> int:
        """Return the program's exit status, once it has ended."""
        self._over.wait()
        return self._child.returncode

    def nudge(self) -> None:
        """Write one byte to a program that was started with `stdin=PIPE`, to wake it."""
        if self._child.stdin:
            with suppress(OSError, ValueError):
                os.write(self._child.stdin.fileno(), b".")

    def end(self, patience: float) -> None:
        """Close the program's input, and kill it if it is still there after `patience` seconds."""
        if self._child.stdin:
            self._child.stdin.close()
        timer = threading.Timer(patience, self._child.kill)
        timer.daemon = True
        timer.start()

    def _reap(self, wake: Callable[[], None] | None) -> None:
        error_output = ""
        if self._child.stderr:
            with self._child.stderr as errors:
                error_output = errors.read()
        if status := self._child.wait():
            self.trouble = one_line(last_line(error_output)) or f"exit {status}"
        self._over.set()
        if wake:
            with suppress(OSError):
                wake()
