"""Listing a home's files with their versions. Only a file whose stamp has changed is read."""

import os
import time
from collections.abc import Iterator

from hermit.store.cache import Cache
from hermit.store.files import Content, File, fault_of, read_content
from hermit.store.git import Version
from hermit.store.home import Home
from hermit.store.layout import COLD, HOT_WITHIN, Role, is_cold, place_of

# A file can change again within its file system's clock tick without changing its stamp.
_TICK = 2.0

_Stamp = tuple[int, int, int, int]
_Known = dict[str, tuple[_Stamp, Version]]


class Scanner:
    def __init__(self, home: Home, cache: Cache) -> None:
        self._root = str(home.root)
        self._hash_name = home.git.hash_name
        self._cache = cache
        self._noticed: dict[str, tuple[_Stamp, float]] = {}
        # What the last scan read. A file that is being typed in may have changed again since.
        self.fresh: dict[Version, Content] = {}

    def scan(self, *, cold: bool) -> dict[str, File]:
        self.fresh = {}
        return self.under(["board", "state"], cold=cold)

    def under(self, tops: list[str], *, cold: bool = True) -> dict[str, File]:
        files: dict[str, File] = {}
        for folder, entries in self._folders(tops, cold):
            key = f"stamps {folder!a}"
            known: _Known = self._cache.get(key) or {}
            settled: _Known = {}
            for entry in entries:
                path = f"{folder}/{entry.name}"
                ignored = place_of(path).role is Role.IGNORED
                if not ignored and (file := self._file(path, entry.path, known, settled)):
                    files[path] = file
            if settled != known:
                self._cache.put(key, settled)
        return files

    def look(self, path: str, location: str | None = None) -> File | None:
        """One file, as it is now."""
        return self._file(path, location or f"{self._root}/{path}", {}, {})

    def _folders(self, tops: list[str], cold: bool) -> Iterator[tuple[str, list[os.DirEntry[str]]]]:
        waiting = list(tops)
        while waiting:
            folder = waiting.pop()
            try:
                with os.scandir(f"{self._root}/{folder}") as listing:
                    entries = list(listing)
            except (FileNotFoundError, NotADirectoryError):
                continue
            files = []
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    files.append(entry)
                    continue
                path = f"{folder}/{entry.name}"
                if entry.name != ".git" and (cold or path not in COLD):
                    waiting.append(path)
                elif path in HOT_WITHIN:
                    waiting.append(HOT_WITHIN[path])
            yield folder, files

    def _file(self, path: str, location: str, known: _Known, settled: _Known) -> File | None:
        try:
            status = os.lstat(location)
        except (FileNotFoundError, NotADirectoryError):
            return None
        now = time.time()
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)
        placed_at = status.st_ctime
        if placed_at > now:
            placed_at = self._first_noticed(path, stamp, now)
        saved_at = min(status.st_mtime, placed_at)

        known_stamp, version = known.get(path, (None, ""))
        if known_stamp != stamp:
            try:
                fault = fault_of(status)
                version = "" if fault else self._read(path, location)
            except FileNotFoundError:
                return None
            except OSError as error:
                fault = f"it cannot be read ({error.strerror}); check its owner and mode"
            if fault:
                return File(path, location, "", saved_at, placed_at, fault)
            if self._changed_since(location, status):
                saved_at = placed_at = now
        if now - placed_at > _TICK:
            settled[path] = (stamp, version)
        return File(path, location, version, saved_at, placed_at)

    def _read(self, path: str, location: str) -> Version:
        content = read_content(location)
        version = content.version(self._hash_name)
        if not is_cold(path):
            self.fresh[version] = content
        return version

    @staticmethod
    def _changed_since(location: str, status: os.stat_result) -> bool:
        """Text that was saved after the stamp was taken must not pass as old."""
        try:
            return os.lstat(location).st_ctime_ns != status.st_ctime_ns
        except FileNotFoundError:
            return True

    def _first_noticed(self, path: str, stamp: _Stamp, now: float) -> float:
        """Stands in for a time in the future, as after the clock was set back."""
        if self._noticed.get(path, (None,))[0] != stamp:
            self._noticed[path] = (stamp, now)
        return self._noticed[path][1]
