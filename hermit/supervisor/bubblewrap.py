"""bubblewrap's command line for a set of walls, and whether it works on this machine."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.sandbox import Walls
from hermit.model.text import one_line

TEMP = Path("/tmp")
# Root would keep its capabilities, and could undo every mount.
_BASE = (
    *("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_PATIENCE = 5.0


class Mount(Enum):
    READ = auto()
    WRITE = auto()
    HIDE = auto()
    THROWAWAY = auto()


def find_working() -> str:
    """The program's path. Raises `Refusal` if it is missing, or cannot make a sandbox here."""
    if program := shutil.which("bwrap"):
        return _tried(os.path.abspath(program))
    raise Refusal("bubblewrap is not installed; install it, as with `apt install bubblewrap`")


@cache  # only a success is remembered, so a repair needs no restart
def _tried(program: str) -> str:
    command = [program, *_BASE, "/bin/sh", "-c", ":"]
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, cwd="/"
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        said = str(error)
    else:
        if result.returncode == 0:
            return program
        said = os.fsdecode(result.stderr) or f"exit {result.returncode}"
    cause = f"bubblewrap does not work here ({one_line(said, 200).replace(';', ',')})"
    raise Refusal(f"{cause}; allow it user namespaces, as docs/sandbox.md shows")


def real(paths: Iterable[str]) -> list[Path]:
    """Those that exist, without links: nothing can be mounted on a link."""
    return [Path(os.path.realpath(path)) for path in paths if os.path.exists(path)]


class Mounts:
    """For each path, the deepest mount above it decides."""

    def __init__(self, walls: Walls, needed: Iterable[str]) -> None:
        self._mounts = {Path("/"): Mount.READ, TEMP: Mount.THROWAWAY}
        self._mounts |= dict.fromkeys(real(walls.throwaway), Mount.THROWAWAY)
        self._mounts |= dict.fromkeys(_entries_of_temp(needed), Mount.READ)
        protected, hidden = real(walls.protected), real(walls.hidden)
        for path in real(walls.writable):
            is_protected = any(map(path.is_relative_to, protected))
            self._mounts[path] = Mount.READ if is_protected else Mount.WRITE
        for path in sorted(hidden):
            if self.at(path) in (Mount.READ, Mount.WRITE):
                self._mounts[path] = Mount.HIDE
        for path in filter(os.path.exists, map(Path, walls.readable)):
            place = Path(os.path.realpath(path.parent), path.name)
            if self.at(place) in (Mount.HIDE, Mount.THROWAWAY):
                self._mounts.setdefault(place, Mount.READ)
        for path in sorted(protected):
            if self.at(path) is Mount.WRITE:
                self._mounts[path] = Mount.READ
        self._pin()

    def at(self, path: Path) -> Mount:
        return next(self._mounts[each] for each in (path, *path.parents) if each in self._mounts)

    def _pin(self) -> None:
        """A folder above a mount could be renamed, and another put there. A mount cannot."""
        for path in [path for path, mount in self._mounts.items() if mount is not Mount.WRITE]:
            for parent in path.parents:
                if self.at(parent) is Mount.WRITE:
                    self._mounts[parent] = Mount.WRITE

    def arguments(self, temp: Path, empty_file: Path) -> list[str]:
        words, at_last = list(_BASE), []
        for path, mount in sorted(self._mounts.items()):
            name = str(path)
            if name == "/" and mount is Mount.READ:
                continue
            if mount is Mount.THROWAWAY:
                words += ["--bind", str(temp), name] if path == TEMP else ["--tmpfs", name]
            elif mount is Mount.HIDE and path.is_dir():
                words += ["--tmpfs", name]
                at_last += ["--remount-ro", name]  # or what is written there would vanish
            elif mount is Mount.HIDE:
                words += ["--ro-bind", str(empty_file), name]
            elif mount is Mount.READ:
                words += ["--ro-bind-try", name, name]
            else:
                words += ["--dev-bind" if path.is_relative_to("/dev") else "--bind", name, name]
        return words + at_last


def _entries_of_temp(paths: Iterable[str]) -> Iterator[Path]:
    """The whole entry, since a program finds its parts beside itself."""
    for typed in filter(os.path.exists, paths):
        for path in (Path(os.path.normpath(typed)), Path(os.path.realpath(typed))):
            if TEMP in path.parents:
                yield TEMP / path.relative_to(TEMP).parts[0]
