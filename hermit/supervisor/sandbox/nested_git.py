"""Sets aside the git config and hooks that a confined program has left in its folders.

A worker can make a repository wherever it can write, and the user's git would later run what that
names. Git itself is only asked to parse a config file, since any other git command could run it
too.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.supervisor.sandbox.mounts import Mount, Mounts, links_on_the_way
from hermit.system.folders import walk_files

_CONFIGS = ("config", "config.worktree")
_LINKS = (".git", "commondir")
_LONGEST_FILE = 1_000_000


class NestedGit:
    """A snapshot of the git configs and hooks in the folders `tops`, taken before a program runs.

    `passable` is one more folder that a `.git` link may lead through. The first of `tops` is the
    workspace. If Hermit made that workspace (`is_hermits`), a repository in it is an earlier
    worker's, whose supervisor may have been killed, so it counts as new.
    """

    def __init__(
        self, tops: Sequence[Path], mounts: Mounts, passable: Path | None, is_hermits: bool
    ) -> None:
        self._tops, self._mounts, self._passable = tops, mounts, passable
        self._closed = {str(path) for path, at in mounts.by_path.items() if at is not Mount.WRITE}
        workers = [tops[0], *([passable.parent] if passable else [])] if is_hermits else []
        found = (
            path
            for path in self._git_control_files()
            if not (".git" in path.parts and any(map(path.is_relative_to, workers)))
        )
        before = {path: _identity(path) for path in found}
        self._known = set(before.values())
        self._configs = {path: _read(path) for path in before if path.name in _CONFIGS}

    def set_aside_changes(self) -> list[str]:
        """Rename each new config or hook that could start a program, and return remarks on that.

        Every process must be gone.
        """
        remarks = []
        for path in dict.fromkeys(self._git_control_files()):
            try:
                if _identity(path) not in self._known and (aside := self._set_aside(path)):
                    remarks.append(f"git would have obeyed {path}, so that is now in {aside}")
            except OSError as error:
                remarks.append(f"git obeys {path}, which could not be set aside ({error})")
        return remarks

    def _git_control_files(self) -> Iterator[Path]:
        """Yield each config, hook and link to a git folder that the program could change."""
        waiting, seen = list[Path](), set[Path]()
        for top in self._tops:
            if self._is_skipped(top):
                continue
            entries = walk_files(top, skip=self._is_skipped)
            for path in (Path(each) for each in entries if each.name in (".git", "HEAD")):
                parts = (os.path.lexists(path.parent / name) for name in ("objects", "refs"))
                if path.name == ".git":
                    waiting.append(path)
                elif all(parts) or os.path.lexists(path.parent / "commondir"):
                    waiting.append(path.parent)
        while waiting:
            path = waiting.pop()
            if path in seen or not os.path.lexists(path) or not self._is_writable(path):
                continue
            seen.add(path)
            if os.path.islink(path) or not os.path.isdir(path):
                yield path
                if path.name in _LINKS and self._stays_inside(path):
                    waiting.append(Path(os.path.realpath(_target(path))))
                continue
            hooks = path / "hooks"
            files = [path / name for name in _CONFIGS]
            if os.path.islink(hooks):
                files.append(hooks)
            else:
                files += (each for each in _listed(hooks) if each.suffix != ".sample")
            yield from (each for each in files if os.path.lexists(each) and self._is_writable(each))
            waiting.append(path / "commondir")

    def _is_writable(self, path: Path) -> bool:
        """Return whether a path lies in the searched folders, and the program could write to it."""
        return self._mounts.at(path) is Mount.WRITE and any(map(path.is_relative_to, self._tops))

    def _is_skipped(self, folder: os.DirEntry[str] | Path) -> bool:
        """Return whether a folder is closed to the program, or is a git folder of the user's."""
        path = os.fspath(folder)
        if path in self._closed or f"{path}/config" in self._closed:
            return True
        if not os.access(path, os.R_OK) and os.access(path, os.X_OK):
            _unlock(Path(path))  # git could enter it, and this search could not
        return False

    def _stays_inside(self, link: Path) -> bool:
        """Return whether a link leads to a searched folder, without passing a link outside them."""
        target = _target(link)
        allowed = [*self._tops, *filter(None, [self._passable])]
        is_direct = all(
            any(map(each.is_relative_to, allowed)) for each, _ in links_on_the_way(target)
        )
        return is_direct and any(map(Path(os.path.realpath(target)).is_relative_to, self._tops))

    def _set_aside(self, path: Path) -> Path | None:
        """Rename a file unless it is harmless. A config's harmless settings stay in its place."""
        from hermit.projects.git.config_files import config_text, is_harmless, settings_in_text

        kept = None
        if path.name in _LINKS and self._stays_inside(path):
            return None
        if path.name in _CONFIGS and not path.is_symlink():
            with suppress(Refusal):  # it cannot be parsed
                before = settings_in_text(self._configs.get(path, b""))
                now = settings_in_text(text := _read(path))
                kept = [each for each in now if each in before or is_harmless(each[0])]
                if kept == now and len(text) == path.stat().st_size:
                    return None
        _unlock(path.parent)
        aside = path.rename(f"{path}.set-aside-{os.urandom(3).hex()}")
        if kept:
            with open(path, "xb") as file:
                file.write(config_text(kept))
        return aside


def _identity(path: Path) -> tuple[object, ...]:
    """Return a value that changes when a file does, but not when the folder around it is moved."""
    with suppress(OSError):
        status = path.lstat()
        target = os.path.realpath(_target(path)) if path.name in _LINKS else None
        return path.name, status.st_ino, status.st_ctime_ns, target
    return ()


def _target(link: Path) -> str:
    """Return the git folder that a `.git` or a `commondir` names."""
    if os.path.isdir(link):
        return str(link)
    named = _read(link).removeprefix(b"gitdir: " if link.name == ".git" else b"")
    return os.path.join(link.parent, os.fsdecode(named.rstrip(b"\r\n").partition(b"\0")[0]))


def _read(path: Path) -> bytes:
    """Return the first megabyte of a regular file, or no bytes for anything else."""
    with suppress(OSError):
        if path.is_file():
            with open(path, "rb") as file:
                return file.read(_LONGEST_FILE)
    return b""


def _listed(folder: Path) -> list[Path]:
    """Return a folder's entries, except those that were set aside."""
    with suppress(OSError):
        return [each for each in folder.iterdir() if ".set-aside-" not in each.name]
    return []


def _unlock(folder: Path) -> None:
    with suppress(OSError):
        folder.chmod(folder.stat().st_mode | 0o700)
