"""A part of Hermit that runs in a process of its own, so that the watcher never waits for it."""

import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hermit.model.text import last_line, one_line
from hermit.system.programs import python_command


class BackgroundProcess:
    def __init__(
        self, module: str, arguments: list[str], wake: Callable[[], None], **options: Any
    ) -> None:
        self._child = subprocess.Popen(
            [*python_command(module), *arguments],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            **options,
        )
        self.over = threading.Event()
        self.trouble: str | None = None
        threading.Thread(target=self._await, args=(wake,), daemon=True).start()

    def _await(self, wake: Callable[[], None]) -> None:
        said = self._child.communicate()[1]
        if self._child.returncode:
            self.trouble = one_line(last_line(said)) or f"exit {self._child.returncode}"
        self.over.set()
        with suppress(OSError):
            wake()
