"""The watcher's scanner, which uses file events to avoid a `stat` of each file in a large folder.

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
from hermit.store.layout import FileRole, classify_path, is_cold
from hermit.store.scan.cache import Cache
from hermit.store.scan.files import File
from hermit.store.scan.scan import TICK, TOPS, FolderListing, Scan, Scanner, Stamp, stamp_of

LARGE = 50  # files
_MOST_CHANGED = 200  # with more changed files than this, listing the whole folder is quicker


class _Listing(NamedTuple):
    """What the last scan found in one folder."""

    stamp: Stamp | None  # the folder's, if it can be trusted
    names: set[str] | None  # None if it is small, and so listed anew each time
    files: dict[str, File]


class HintedScanner(Scanner):
    """A scanner that, in a large folder, checks only the files that may have changed.

    `hints` returns the names of the files that had events since it was last called, or `None` if it
    cannot tell.
    """

    def __init__(self, home: Home, cache: Cache, hints: Callable[[], set[str] | None]) -> None:
        super().__init__(home, cache)
        self._hints = hints
        self._listings: dict[str, _Listing] = {}

    def scan(self, must_check: set[str] | None, *, cold: bool) -> Scan:
        hinted, earlier = self._hints(), self._listings
        self._listings, self.fresh = {}, {}  # if this scan fails, the next takes nothing on trust
        if cold or hinted is None or must_check is None:
            return Scan(self._walk(TOPS, cold, self._list_and_remember, self.left_out), None)
        maybe_changed = set(must_check)

        def list_folder(folder: str) -> FolderListing:
            if before := earlier.get(folder):
                with suppress(FileNotFoundError, NotADirectoryError):
                    if (seen := self._update(folder, before, hinted, must_check)) is not None:
                        maybe_changed.update(seen)
                        del earlier[folder]
                        return FolderListing(self._listings[folder].files, [])
            found = self._list_and_remember(folder)
            maybe_changed.update(found.files)
            return found

        files = self._walk(TOPS, cold, list_folder, self.left_out)
        maybe_changed.update(*(listing.files for listing in earlier.values()))
        return Scan(files, maybe_changed)

    def _list_and_remember(self, folder: str) -> FolderListing:
        """List a folder in full, and keep the listing for the next scan."""
        found = self._list(folder)
        if not is_cold(f"{folder}/"):
            is_large = len(found.files) >= LARGE and not found.folders
            names = {path[len(folder) + 1 :] for path in found.files} if is_large else None
            self._listings[folder] = _Listing(None, names, found.files)
        return found

    def _update(
        self, folder: str, before: _Listing, hinted: set[str], must_check: set[str]
    ) -> set[str] | None:
        """Update a large folder's listing, and return the paths that were checked.

        The result is `None` if the folder should be listed in full instead.
        """
        if before.names is None:
            return None
        location = f"{self._root}/{folder}"
        status = os.lstat(location)
        stamp, names = stamp_of(status), before.names
        is_old = time.time() - status.st_ctime > TICK
        changed_names = hinted & names
        if stamp != before.stamp:
            names = set(os.listdir(location))
            changed_names |= names ^ before.names
        paths = {f"{folder}/{name}" for name in changed_names}
        paths.update(path for path in must_check if path.rpartition("/")[0] == folder)
        if len(paths) > _MOST_CHANGED or any(
            os.path.isdir(f"{self._root}/{path}") for path in paths
        ):
            return None
        files = before.files.copy() if paths else before.files
        for path in paths:
            files.pop(path, None)
            if classify_path(path).role is not FileRole.IGNORED and (file := self.read_file(path)):
                files[path] = file
        self._listings[folder] = _Listing(stamp if is_old else None, names, files)
        return paths
