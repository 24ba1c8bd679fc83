"""Listens for file system events on a watched path, as hints that it is worth scanning."""

import glob
import os
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from pathlib import Path
from threading import Lock

from watchdog import events
from watchdog.observers.api import BaseObserver

from hermit.system.file_observer import new_observer

CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.FileClosedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
]
_MOST_FOLDERS = 16  # each may take one of the user's few inotify instances


class PathEvents(events.FileSystemEventHandler):
    """A listener that sets `hinted` and wakes the watcher when a watched file may have changed."""

    def __init__(self, wake: Callable[[], None], is_ignored: Callable[[str], bool]) -> None:
        self.hinted = False
        self._wake, self._is_ignored = wake, is_ignored
        self._pattern = ""
        self._observer: BaseObserver | None = None
        self._armed: set[tuple[str, bool, int]] = set()
        self._lock, self._closed = Lock(), False

    def arm(self, pattern: str) -> None:
        """Listen to the folders that can hold a glob's files.

        Call this before each scan, since folders come and go. If listening fails, the periodic scan
        still finds the changes.
        """
        pattern = os.path.realpath(pattern)  # a link to a folder sends no events of its own
        self._pattern = pattern.replace("**/", "*")  # it fits all that the glob does, and more
        with suppress(OSError):
            wanted = {(path, deep, os.stat(path).st_ino) for path, deep in _folders(pattern)}
            if wanted == self._armed:
                return
            observer = new_observer()
            observer.start()
            for path, deep, _ in wanted:
                with suppress(OSError):
                    observer.schedule(self, path, recursive=deep, event_filter=CHANGES)
            self._armed = wanted
            self._replace(observer)

    def close(self) -> None:
        self._closed = True
        self._replace(None)

    def _replace(self, observer: BaseObserver | None) -> None:
        with self._lock:
            old, self._observer = self._observer, observer
            for each in filter(None, (old, observer if self._closed else None)):
                each.stop()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        paths = (os.fsdecode(each) for each in (event.src_path, event.dest_path) if each)
        relevant = [each for each in paths if not self._is_ignored(each)]
        if relevant and event.is_directory and event.event_type in ("deleted", "moved"):
            self._armed = set()  # a folder that is made again may get the same inode
        fits = any(event.is_directory or fnmatchcase(each, self._pattern) for each in relevant)
        if fits and not self.hinted:
            self.hinted = True
            self._wake()


def _folders(pattern: str) -> list[tuple[str, bool]]:
    """Return the folders to listen to for a glob, each with whether to include its subfolders.

    These are the folders that hold the files or, if they do not exist, the nearest that does.
    """
    parts = Path(pattern).parts
    above = list(takewhile(lambda part: part != "**", parts[:-1]))
    is_deep = "**" in parts
    found: list[tuple[str, bool]] = []
    for depth in range(len(above), 0, -1):
        level = glob.iglob(os.path.join(*above[:depth], ""))
        folders = [os.path.normpath(each) for each in islice(level, _MOST_FOLDERS)]
        found += [(each, is_deep and depth == len(above)) for each in folders]
        if folders and not glob.has_magic(above[depth - 1]):
            break
    return found
