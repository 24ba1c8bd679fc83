"""Finds the files that a worker created, changed and deleted, going by their sizes and times."""

import os
from contextlib import suppress

from hermit.model.cards.file_changes import Changes
from hermit.model.home_names import NESTED_NAMES
from hermit.system.folders import TOO_DEEP, TOO_LONG, walk_files

_MOST_ENTRIES = 100_000
_NOT_ENTERED = {".git", *NESTED_NAMES, ".venv", "node_modules", "__pycache__"}


class DirectorySnapshot:
    """The files of a directory at one moment, each with its size and times."""

    def __init__(self, directory: str) -> None:
        self.stamps: dict[str, tuple[int, int, int]] = {}
        self._entry_count = 0
        self._has_deep_folders = False
        start = len(os.path.join(directory, ""))
        for file in walk_files(directory, skip=self._skips, unread=self._note_unread):
            self._entry_count += 1
            if self._is_cut_short:
                break
            with suppress(OSError):
                status = file.stat(follow_symlinks=False)
                stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                self.stamps[file.path[start:]] = stamp

    @property
    def is_complete(self) -> bool:
        """Return whether the listing is complete: it met no limit on file count or depth."""
        return not (self._is_cut_short or self._has_deep_folders)

    def since(self, earlier: "DirectorySnapshot") -> Changes:
        """Return what differs from an earlier listing.

        A file that lies past the end of a listing is not known to be missing from it. A folder that
        is too deep hides no other change, since both listings leave it out.
        """
        old, new = earlier.stamps, self.stamps
        return Changes(
            created=[name for name in new if name not in old and not earlier._is_cut_short],
            changed=[name for name, stamp in new.items() if old.get(name, stamp) != stamp],
            deleted=[name for name in old if name not in new and not self._is_cut_short],
        )

    @property
    def _is_cut_short(self) -> bool:
        return self._entry_count > _MOST_ENTRIES

    def _skips(self, folder: os.DirEntry[str]) -> bool:
        self._entry_count += 1
        return folder.name in _NOT_ENTERED or self._is_cut_short

    def _note_unread(self, folder: str, reason: str) -> None:
        self._has_deep_folders |= reason in (TOO_DEEP, TOO_LONG)
