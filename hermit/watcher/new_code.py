"""Detects that Hermit was upgraded, and tests the new code before the watcher restarts on it.

An earlier version of Hermit runs this module's `main`, so its name and its argument must not
change.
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

QUIET = 10.0  # an install counts as finished once no file has changed for this many seconds
_CHECK_EVERY, _TRY_EVERY = 1.0, 60.0
_TRIAL_PATIENCE = 45.0  # well under the time after which a silent watcher is replaced
_PACKAGE = os.path.dirname(os.path.abspath(hermit.__file__))
# The packages with which a watcher changes a home's files.
WRITING_PACKAGES = (
    *("store", "actions", "agents", "dispatch"),
    *("budget", "proposals", "reflection", "knowledge"),
)
# What a watcher or a supervisor needs. None of it imports an extra.
_ESSENTIAL_PACKAGES = (
    *WRITING_PACKAGES,
    "model",
    "system",
    "projects",
    "supervisor",
    "workers",
    "watcher",
)


class NewCode:
    """Tracks whether Hermit's source files differ from those that this process started with."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._running = self._seen = _fingerprint()
        self._check_at = self._try_at = 0.0
        self.trouble: str | None = None  # why the new code cannot be used

    @property
    def has_changed(self) -> bool:
        """Return whether Hermit's source files had changed at the last `check`."""
        return self._seen != self._running

    def check(self) -> None:
        """Check Hermit's source files for changes now."""
        fingerprint, now = _fingerprint(), time.monotonic()
        self._check_at = now + _CHECK_EVERY
        if fingerprint != self._seen:
            self._seen, self._try_at = fingerprint, now + QUIET
        if not self.has_changed:
            self.trouble = None

    def is_ready(self) -> bool:
        """Return whether there is new code that is fully installed and passes a trial import."""
        if time.monotonic() < self._check_at:
            return False
        self.check()
        if not self.has_changed or time.monotonic() < self._try_at:
            return False
        tried, self._try_at = self._seen, time.monotonic() + _TRY_EVERY
        fault = _fault_of_new_code(self._root)
        self.check()
        if self._seen != tried:
            return False
        cause = f"Hermit's files have changed and cannot be used ({fault}), so no card starts"
        self.trouble = fault and f"{cause}; install Hermit again"
        return fault is None


def _fingerprint() -> int:
    """Return a hash of the path, time, size and inode of each of Hermit's source files."""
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
    """Try the new code in a child process, and return why it failed, or None if it works."""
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
    error_line = last_line(trial.stderr.decode(errors="replace"))
    return one_line(error_line, 200) or f"exit {trial.returncode}"


def import_all(*packages: str) -> None:
    """Import every module of these sub-packages of `hermit`."""
    for package in packages:
        paths = import_module(f"hermit.{package}").__path__
        for module in pkgutil.walk_packages(paths, f"hermit.{package}."):
            import_module(module.name)


def main() -> None:
    """Exit with an error unless this code imports, and supports the home in the first argument."""
    import_all(*_ESSENTIAL_PACKAGES)
    import_module("hermit.__main__")
    try:
        require_known(Path(sys.argv[1]))
    except Refusal as refusal:
        sys.exit(str(refusal))
