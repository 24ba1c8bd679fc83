"""What a confined program finds at each path: the one description that a sandbox carries out."""

import os
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import Path

from hermit.model.settings.sandbox import PathRules

TEMP = Path("/tmp")
_MOST_LINKS = 40


class Mount(Enum):
    READ = auto()
    WRITE = auto()
    HIDE = auto()
    THROWAWAY = auto()  # empty and writable, and gone afterwards


def real(paths: Iterable[str]) -> list[Path]:
    """Return the paths that exist, with their links resolved: nothing can be mounted on a link."""
    return [Path(os.path.realpath(path)) for path in paths if os.path.exists(path)]


class Mounts:
    """The mounts for a set of walls. For each path, the deepest mount above it decides."""

    def __init__(self, walls: PathRules) -> None:
        self.by_path = {Path("/"): Mount.READ, TEMP: Mount.THROWAWAY}
        self._protected, self._granted = real(walls.protected), set[Path]()
        # At one path, a later list wins.
        lists = (walls.private, walls.throwaway, walls.readable, walls.writable, walls.hidden)
        rules = (self._close, self._empty, self._show, self._open, self._hide)
        ranked = {(path, rank) for rank, paths in enumerate(lists) for path in real(paths)}
        for path, rank in sorted(ranked):
            rules[rank](path)
        self._read_only = real(walls.read_only)
        for path in sorted((*self._protected, *self._read_only)):
            if self.at(path) is Mount.WRITE:
                self.by_path[path] = Mount.READ
        self._pin()
        on_the_way = (
            link for path in (*walls.readable, *walls.writable) for link in links_on_the_way(path)
        )
        # The links that must be made again, by their targets, since their folders are not shown.
        self.links = {link: to for link, to in on_the_way if not self.shows(link.parent)}
        places = {real([path])[0]: copy for path, copy in walls.replaced.items() if real([path])}
        # The files that show another's content, with that other file.
        self.replaced = {at: Path(copy) for at, copy in places.items() if self.at(at) is Mount.READ}
        self.by_path |= dict.fromkeys(self.replaced, Mount.READ)

    def at(self, path: Path) -> Mount:
        return next(self.by_path[each] for each in (path, *path.parents) if each in self.by_path)

    def shows(self, path: Path) -> bool:
        return self.at(path) in (Mount.READ, Mount.WRITE)

    def protects(self, path: Path) -> bool:
        """Return whether the path stays read-only whatever is made writable."""
        return any(map(path.is_relative_to, self._protected))

    def read_only_around(self, path: Path) -> Path | None:
        """Return the folder around the path that can be opened only as a whole, if there is one."""
        return next(filter(path.is_relative_to, self._read_only), None)

    def _close(self, path: Path) -> None:
        if self._granted.isdisjoint(path.parents) and self.at(path) is not Mount.HIDE:
            self.by_path[path] = Mount.HIDE

    def _empty(self, path: Path) -> None:
        self.by_path[path] = Mount.THROWAWAY

    def _show(self, path: Path) -> None:
        if not self.shows(path):
            self._granted.add(path)
            self.by_path[path] = Mount.READ

    def _open(self, path: Path) -> None:
        self._granted.add(path)
        self.by_path[path] = Mount.READ if self.protects(path) else Mount.WRITE

    def _hide(self, path: Path) -> None:
        if self.shows(path):
            self.by_path[path] = Mount.HIDE

    def _pin(self) -> None:
        """A folder above a mount could be renamed, and another put there. A mount cannot."""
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
