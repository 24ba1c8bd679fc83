"""Lists a home's files with their versions. Only a file whose stamp has changed is read.

A stamp is a file's modification time, change time, size and inode.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from hermit.store.git.git import Version
from hermit.store.home import Home
from hermit.store.layout import COLD, HOT_WITHIN, FileRole, classify_path, is_cold
from hermit.store.scan.cache import Cache
from hermit.store.scan.files import Content, File, fault_of, read_content

# A file can change again within its file system's clock tick without changing its stamp.
TICK = 2.0
TOPS = ("board", "state")

Stamp = tuple[int, int, int, int]
_Known = dict[str, tuple[Stamp, Version]]


class FolderListing(NamedTuple):
    """The files, by path, and the subfolders that are directly in one folder."""

    files: dict[str, File]
    folders: list[str]  # their names


class Scan(NamedTuple):
    """The files that one scan found, by path."""

    files: dict[str, File]
    maybe_changed: set[str] | None  # paths that may differ from the last scan, if that is known


def stamp_of(status: os.stat_result) -> Stamp:
    """Return the parts of a file's status that change when the file does."""
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


class Scanner:
    """Lists the files under `board/` and `state/`, and caches their versions by stamp."""

    def __init__(self, home: Home, cache: Cache) -> None:
        self._root = str(home.root)
        self._hash_name = home.git.hash_name
        self._cache = cache
        self._noticed: dict[str, tuple[Stamp, float]] = {}
        # What the last scan read. A file that is being typed in may have changed again since.
        self.fresh: dict[Version, Content] = {}
        self.left_out: Collection[str] = ()  # the folders that `scan` does not enter

    def scan(self, must_check: set[str] | None, *, cold: bool) -> Scan:
        """List the home's files. `cold` includes the folders that only grow.

        A subclass may reuse what its last scan found, except for the paths in `must_check`. `None`
        stands for all paths.
        """
        self.fresh = {}
        return Scan(self._walk(TOPS, cold, self._list, self.left_out), None)

    def under(self, tops: list[str]) -> dict[str, File]:
        """List all the files under these folders."""
        return self._walk(tops, True, self._list, ())

    def read_file(self, path: str, location: str | None = None) -> File | None:
        """Read one file as it is now, or return `None` if it is not there."""
        location = location or f"{self._root}/{path}"
        try:
            return self._file(path, location, os.lstat(location), {})
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _walk(
        self,
        tops: Iterable[str],
        cold: bool,
        list_folder: Callable[[str], FolderListing],
        left_out: Collection[str],
    ) -> dict[str, File]:
        files: dict[str, File] = {}
        waiting = list(tops)
        while waiting:
            folder = waiting.pop()
            found = list_folder(folder)
            files |= found.files
            for name in found.folders:
                path = f"{folder}/{name}"
                if name != ".git" and path not in left_out and (cold or path not in COLD):
                    waiting.append(path)
                elif path in HOT_WITHIN:
                    waiting.append(HOT_WITHIN[path])
        return files

    def _list(self, folder: str) -> FolderListing:
        found, key = FolderListing({}, []), f"stamps {folder!a}"
        try:
            with os.scandir(f"{self._root}/{folder}") as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            return found
        known: _Known = self._cache.get(key) or {}
        settled: _Known = {}
        files, now = found.files, time.time()
        for entry in entries:
            path = f"{folder}/{entry.name}"
            if entry.is_dir(follow_symlinks=False):
                found.folders.append(entry.name)
            elif (before := known.get(path)) or classify_path(path).role is not FileRole.IGNORED:
                try:
                    status = os.lstat(location := entry.path)
                    placed_at = status.st_ctime
                    if before and before[0] == stamp_of(status) and placed_at < now:
                        saved_at = min(status.st_mtime, placed_at)
                        files[path] = File(path, location, before[1], saved_at, placed_at)
                        settled[path] = before
                    else:
                        files[path] = self._file(path, location, status, settled)
                except (FileNotFoundError, NotADirectoryError):
                    continue
        if settled != known:
            self._cache.put(key, settled)
        return found

    def _file(self, path: str, location: str, status: os.stat_result, settled: _Known) -> File:
        """Read and hash a file, and add it to `settled` if its stamp is old enough to trust."""
        now, stamp, placed_at = time.time(), stamp_of(status), status.st_ctime
        if placed_at > now:
            placed_at = self._first_noticed(path, stamp, now)
        saved_at = min(status.st_mtime, placed_at)
        try:
            fault = fault_of(status)
            version = "" if fault else self._read(path, location)
        except FileNotFoundError:
            raise
        except OSError as error:
            fault = f"it cannot be read ({error.strerror}); check its owner and mode"
        if fault:
            return File(path, location, "", saved_at, placed_at, fault)
        if self._changed_since(location, status):
            saved_at = placed_at = now
        if now - placed_at > TICK:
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
        """Return whether a file was saved after `status` was taken, and so must not pass as old."""
        try:
            return os.lstat(location).st_ctime_ns != status.st_ctime_ns
        except FileNotFoundError:
            return True

    def _first_noticed(self, path: str, stamp: Stamp, now: float) -> float:
        """Return when this stamp was first seen, to use in place of a time in the future.

        A file has such a time after the clock was set back.
        """
        if self._noticed.get(path, (None,))[0] != stamp:
            self._noticed[path] = (stamp, now)
        return self._noticed[path][1]
