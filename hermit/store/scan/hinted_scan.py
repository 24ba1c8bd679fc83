"""The watcher's scan, which does not ask after every file of a large folder at every look.

The folder's own stamp shows names that come and go, and git shows what was committed. A save under
the same name depends on a file event. If that is late or lost, a transaction still checks each file
that it replaces, and the slow rescan finds the rest.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from hermit.store.home import Home
from hermit.store.layout import FileRole, is_cold, place_of
from hermit.store.scan.cache import Cache
from hermit.store.scan.files import File
from hermit.store.scan.scan import TICK, TOPS, FolderListing, Scan, Scanner, Stamp, stamp_of

LARGE = 50  # files
_MOST_STIRRED = 200  # past this, a listing by stamps is quicker


class _Listing(NamedTuple):
    stamp: Stamp | None  # the folder's, if it can be trusted
    names: set[str] | None  # None if it is small, and so listed anew each time
    files: dict[str, File]


class HintedScanner(Scanner):
    """`hints` gives the names of files that had events since it was last called, if it can tell."""

    def __init__(self, home: Home, cache: Cache, hints: Callable[[], set[str] | None]) -> None:
        super().__init__(home, cache)
        self._hints = hints
        self._listings: dict[str, _Listing] = {}

    def scan(self, doubted: set[str] | None, *, cold: bool) -> Scan:
        hinted, earlier = self._hints(), self._listings
        self._listings, self.fresh = {}, {}  # if this scan fails, the next takes nothing on trust
        if cold or hinted is None or doubted is None:
            return Scan(self._walk(TOPS, cold, self._remembered), None)
        suspects = set(doubted)

        def list_folder(folder: str) -> FolderListing:
            if before := earlier.get(folder):
                with suppress(FileNotFoundError, NotADirectoryError):
                    if (seen := self._update(folder, before, hinted, doubted)) is not None:
                        suspects.update(seen)
                        del earlier[folder]
                        return FolderListing(self._listings[folder].files, [])
            found = self._remembered(folder)
            suspects.update(found.files)
            return found

        files = self._walk(TOPS, cold, list_folder)
        suspects.update(*(listing.files for listing in earlier.values()))
        return Scan(files, suspects)

    def _remembered(self, folder: str) -> FolderListing:
        found = self._list(folder)
        if not is_cold(f"{folder}/"):
            is_large = len(found.files) >= LARGE and not found.folders
            names = {path[len(folder) + 1 :] for path in found.files} if is_large else None
            self._listings[folder] = _Listing(None, names, found.files)
        return found

    def _update(
        self, folder: str, before: _Listing, hinted: set[str], doubted: set[str]
    ) -> set[str] | None:
        """Returns the paths that it looked at, or None if the folder is better listed anew."""
        if before.names is None:
            return None
        location = f"{self._root}/{folder}"
        status = os.lstat(location)
        stamp, names = stamp_of(status), before.names
        is_old = time.time() - status.st_ctime > TICK
        stirred = hinted & names
        if stamp != before.stamp:
            names = set(os.listdir(location))
            stirred |= names ^ before.names
        paths = {f"{folder}/{name}" for name in stirred}
        paths.update(path for path in doubted if path.rpartition("/")[0] == folder)
        if len(paths) > _MOST_STIRRED or any(
            os.path.isdir(f"{self._root}/{path}") for path in paths
        ):
            return None
        files = before.files.copy() if paths else before.files
        for path in paths:
            files.pop(path, None)
            if place_of(path).role is not FileRole.IGNORED and (file := self.look(path)):
                files[path] = file
        self._listings[folder] = _Listing(stamp if is_old else None, names, files)
        return paths
