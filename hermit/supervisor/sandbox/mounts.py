"""Works out what a confined program finds at each path. bubblewrap and Landlock both follow it."""

import os
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import Path

from hermit.model.settings.sandbox import PathRules

TEMP = Path("/tmp")
_MOST_LINKS = 40


class Mount(Enum):
    """What a confined program may do at a path and below it."""

    READ = auto()
    WRITE = auto()
    HIDE = auto()
    THROWAWAY = auto()  # empty and writable, and gone afterwards


def real(paths: Iterable[str]) -> list[Path]:
    """Return the paths that exist, with their links resolved: nothing can be mounted on a link."""
    return [Path(os.path.realpath(path)) for path in paths if os.path.exists(path)]


class Mounts:
    """The mounts that carry out a set of path rules. The deepest mount above a path decides."""

    def __init__(self, rules: PathRules) -> None:
        self.by_path = {Path("/"): Mount.READ, TEMP: Mount.THROWAWAY}
        self._protected, self._granted = real(rules.protected), set[Path]()
        # At one path, a later list wins.
        lists = (rules.private, rules.throwaway, rules.readable, rules.writable, rules.hidden)
        adders = (
            self._add_private,
            self._add_throwaway,
            self._add_readable,
            self._add_writable,
            self._add_hidden,
        )
        ranked = {(path, rank) for rank, paths in enumerate(lists) for path in real(paths)}
        for path, rank in sorted(ranked):
            adders[rank](path)
        self._read_only = real(rules.read_only)
        for path in sorted((*self._protected, *self._read_only)):
            if self.at(path) is Mount.WRITE:
                self.by_path[path] = Mount.READ
        self._pin()
        on_the_way = (
            link for path in (*rules.readable, *rules.writable) for link in links_on_the_way(path)
        )
        # Each link that must be made again because its folder is hidden, with its target.
        self.links = {link: to for link, to in on_the_way if not self.shows(link.parent)}
        places = {real([path])[0]: copy for path, copy in rules.replaced.items() if real([path])}
        # Each file that appears with another file's content, with that other file.
        self.replaced = {at: Path(copy) for at, copy in places.items() if self.at(at) is Mount.READ}
        self.by_path |= dict.fromkeys(self.replaced, Mount.READ)

    def at(self, path: Path) -> Mount:
        """Return the mount that decides what a program may do at a path."""
        return next(self.by_path[each] for each in (path, *path.parents) if each in self.by_path)

    def shows(self, path: Path) -> bool:
        """Return whether a confined program sees the real content of a path."""
        return self.at(path) in (Mount.READ, Mount.WRITE)

    def protects(self, path: Path) -> bool:
        """Return whether the path stays read-only whatever is made writable."""
        return any(map(path.is_relative_to, self._protected))

    def read_only_around(self, path: Path) -> Path | None:
        """Return the read-only folder around a path, which can be made writable only as a whole."""
        return next(filter(path.is_relative_to, self._read_only), None)

    def _add_private(self, path: Path) -> None:
        """Hide a private folder, unless it lies in a folder that was explicitly allowed."""
        if self._granted.isdisjoint(path.parents) and self.at(path) is not Mount.HIDE:
            self.by_path[path] = Mount.HIDE

    def _add_throwaway(self, path: Path) -> None:
        self.by_path[path] = Mount.THROWAWAY

    def _add_readable(self, path: Path) -> None:
        if not self.shows(path):
            self._granted.add(path)
            self.by_path[path] = Mount.READ

    def _add_writable(self, path: Path) -> None:
        self._granted.add(path)
        self.by_path[path] = Mount.READ if self.protects(path) else Mount.WRITE

    def _add_hidden(self, path: Path) -> None:
        if self.shows(path):
            self.by_path[path] = Mount.HIDE

    def _pin(self) -> None:
        """Make each writable folder above a restricted path a mount of its own.

        A plain folder could be renamed, and another put in its place. A mount cannot.
        """
        for path in [path for path, mount in self.by_path.items() if mount is not Mount.WRITE]:
            for parent in path.parents:
                if self.at(parent) is Mount.WRITE:
                    self.by_path[parent] = Mount.WRITE


def links_on_the_way(typed: str) -> Iterator[tuple[Path, str]]:
    """Yield each symbolic link that resolving a path goes through, with its target."""
    reached, rest, followed = "/", typed.split("/"), 0
    while rest and followed < _MOST_LINKS:
        path = os.path.normpath(os.path.join(reached, rest.pop(0)))
        if not os.path.islink(path):
            reached = path
            continue
        target, followed = os.readlink(path), followed + 1
        yield Path(path), target
        reached, rest = "/" if target.startswith("/") else reached, [*target.split("/"), *rest]
