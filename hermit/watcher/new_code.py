"""Noticing that Hermit's own files have changed, and trying them before anything runs on them.

An earlier version runs this module's `main`, so its name and its argument stay.
"""

import os
import pkgutil
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import hermit
from hermit.model.errors import Refusal
from hermit.model.text import last_line, one_line
from hermit.store.home_version import require_known
from hermit.system.programs import python_command

QUIET = 10.0  # an install that has changed no file for this long is over
_LOOK_EVERY, _TRY_EVERY = 1.0, 60.0
_TRIAL_PATIENCE = 45.0  # well under the silence for which a watcher is replaced
_PACKAGE = os.path.dirname(os.path.abspath(hermit.__file__))
# The packages with which a watcher changes a home's files.
CHANGING_FILES = (
    *("store", "actions", "agents", "dispatch"),
    *("budget", "proposals", "reflection", "knowledge"),
)
# What a watcher or a supervisor needs. None of it imports an extra.
_ESSENTIAL = (*CHANGING_FILES, "model", "system", "projects", "supervisor", "workers", "watcher")


class NewCode:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._running = self._seen = _stamp()
        self._look_at = self._try_at = 0.0
        self.trouble: str | None = None  # why it cannot be used

    @property
    def has_come(self) -> bool:
        """As of the last look."""
        return self._seen != self._running

    def look(self) -> None:
        stamp, now = _stamp(), time.monotonic()
        self._look_at = now + _LOOK_EVERY
        if stamp != self._seen:
            self._seen, self._try_at = stamp, now + QUIET
        if not self.has_come:
            self.trouble = None

    def is_ready(self) -> bool:
        """Whether there is new code that has gone quiet, and that works."""
        if time.monotonic() < self._look_at:
            return False
        self.look()
        if not self.has_come or time.monotonic() < self._try_at:
            return False
        tried, self._try_at = self._seen, time.monotonic() + _TRY_EVERY
        fault = _fault_of_new_code(self._root)
        self.look()
        if self._seen != tried:
            return False
        cause = f"Hermit's files have changed and cannot be used ({fault}), so no card starts"
        self.trouble = fault and f"{cause}; install Hermit again"
        return fault is None


def _stamp() -> int:
    files = []
    for folder, folders, names in os.walk(_PACKAGE):
        folders[:] = [each for each in folders if each != "__pycache__"]
        for path in (f"{folder}/{name}" for name in names if name.endswith(".py")):
            try:
                status = os.stat(path)
            except OSError:
                continue  # an install has just removed it
            files.append((path, status.st_mtime_ns, status.st_size, status.st_ino))
    return hash(frozenset(files))


def _fault_of_new_code(root: Path) -> str | None:
    command = [*python_command(__name__), str(root)]
    try:
        trial = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TRIAL_PATIENCE
        )
    except subprocess.TimeoutExpired:
        return f"importing them takes over {_TRIAL_PATIENCE:.0f}s"
    except OSError as error:
        return str(error)
    if trial.returncode == 0:
        return None
    said = last_line(trial.stderr.decode(errors="replace"))
    return one_line(said, 200) or f"exit {trial.returncode}"


def import_all(*packages: str) -> None:
    for package in packages:
        paths = import_module(f"hermit.{package}").__path__
        for module in pkgutil.walk_packages(paths, f"hermit.{package}."):
            import_module(module.name)


def main() -> None:
    """The trial. Its argument is the home."""
    import_all(*_ESSENTIAL)
    import_module("hermit.__main__")
    try:
        require_known(Path(sys.argv[1]))
    except Refusal as refusal:
        sys.exit(str(refusal))
