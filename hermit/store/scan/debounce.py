"""When a change by hand may be taken. Autosave must not run half a command."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from hermit.store.layout import is_cold
from hermit.store.scan.files import File, is_being_written

# vim renames a file away in order to save it.
DELETED_AFTER = 2.0
_BACKUP_PATIENCE = 30.0
AT_ONCE = datetime.fromtimestamp(0, UTC)


class Debouncer:
    """Each answer is the moment from which to take the change, or `None` while it is written."""

    def __init__(
        self, root: Path, settle: float, missing_since: dict[str, float], *, cold: bool
    ) -> None:
        """`cold` is whether this look covers the files that the plan does not depend on."""
        self._root = root
        self._settle = settle
        self._earlier = dict(missing_since)
        self._missing_since = missing_since
        for path in self._earlier:
            if cold or not is_cold(path):
                del missing_since[path]

    def of_save(self, file: File) -> datetime | None:
        return self._once_closed(file, file.saved_at + self._settle)

    def of_twin(self, file: File) -> datetime | None:
        """A file that is moved or copied keeps an old time, but a second one needs time too."""
        return self._once_closed(file, file.placed_at + self._settle)

    def of_old_copy(self, file: File) -> datetime | None:
        """Git puts another commit's files in place a moment before it moves HEAD."""
        return self._once_closed(file, file.placed_at + DELETED_AFTER)

    def of_command(self, file: File) -> datetime | None:
        return self._once_closed(file, 0.0)

    def of_deletion(self, path: str, now: datetime) -> datetime:
        since = self._earlier.get(path) or self._went_missing(path, now)
        self._missing_since[path] = since
        wait = _BACKUP_PATIENCE if self._backup_age(path, now) < _BACKUP_PATIENCE else DELETED_AFTER
        return datetime.fromtimestamp(since + wait, UTC)

    def of_departure(self, path: str, now: datetime) -> datetime:
        """A move acts at once, unless the file may only have been renamed away to be saved."""
        saving = self._backup_age(path, now) < DELETED_AFTER
        return self.of_deletion(path, now) if saving else AT_ONCE

    def _went_missing(self, path: str, now: datetime) -> float:
        """No later than the last change to its folder, or to the nearest one that is left."""
        for folder in (self._root / path).parents:
            with suppress(OSError):
                return min(os.stat(folder).st_ctime, now.timestamp())
        return now.timestamp()

    def _backup_age(self, path: str, now: datetime) -> float:
        try:
            return now.timestamp() - os.stat(f"{self._root}/{path}~").st_ctime
        except OSError:
            return float("inf")

    @staticmethod
    def _once_closed(file: File, moment: float) -> datetime | None:
        if is_being_written(file.location):
            return None
        return datetime.fromtimestamp(max(moment, 0.0), UTC)


def is_settled(takes_at: datetime | None, now: datetime) -> bool:
    return takes_at is not None and takes_at <= now


def latest(*moments: datetime | None) -> datetime | None:
    known = [moment for moment in moments if moment]
    return max(known, default=AT_ONCE) if len(known) == len(moments) else None
