"""Which files a worker created, changed and deleted in a directory, going by their times."""

import os
from contextlib import suppress

from hermit.model.changes import Changes

_MOST_LOOKED_AT = 100_000
_NOT_ENTERED = {".git", ".hermit", ".venv", "node_modules", "__pycache__"}


class Listing:
    def __init__(self, directory: str) -> None:
        self.stamps: dict[str, tuple[int, int, int]] = {}
        self.is_whole = True
        for looked_at, (folder, folders, names) in enumerate(os.walk(directory)):
            if looked_at + len(self.stamps) > _MOST_LOOKED_AT:
                self.is_whole = False
                return
            folders[:] = sorted(set(folders) - _NOT_ENTERED)
            within = folder[len(directory) :].strip("/")
            for name in sorted(names):
                with suppress(OSError):
                    status = os.lstat(os.path.join(folder, name))
                    stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                    self.stamps[os.path.join(within, name)] = stamp

    def since(self, earlier: "Listing") -> Changes:
        """A file that lies past the end of a listing is not known to be missing from it."""
        old, new = earlier.stamps, self.stamps
        return Changes(
            created=[name for name in new if name not in old and earlier.is_whole],
            changed=[name for name, stamp in new.items() if old.get(name, stamp) != stamp],
            deleted=[name for name in old if name not in new and self.is_whole],
        )
