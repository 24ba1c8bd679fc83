"""Waking the watcher. A file event is only a hint: the watcher then looks for itself."""

import os
import select
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from hermit.store.home import Home
from hermit.store.layout import PAUSES, PROFILES

# These send no events for changes that are made from the other side.
_SILENT_FILE_SYSTEMS = (
    "9p",
    "drvfs",
    "nfs",
    "cifs",
    "smb",
    "fuse",
    "vboxsf",
    "virtiofs",
    "macfuse",
)
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.FileClosedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
]


class Hints(events.FileSystemEventHandler):
    def __init__(self, home: Home) -> None:
        home.runs.signals.mkdir(exist_ok=True)
        self._folders = {
            home.root / "board": True,
            home.root / "state": False,
            home.root / PROFILES: False,
            home.root / PAUSES: True,
            home.runs.signals: False,
        }
        self._silent = _file_system_of(home.root).startswith(_SILENT_FILE_SYSTEMS)
        self._observer: BaseObserver | None = None
        self._watched: list[int | None] = []
        self._renew = False
        self._woken, self._waker = os.pipe()
        os.set_blocking(self._waker, False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()
        os.close(self._woken)
        os.close(self._waker)

    @property
    def must_poll(self) -> bool:
        return self._silent or self._observer is None

    def keep_watching(self) -> None:
        """A watch ends with its folder, as when a branch without the home is checked out."""
        inodes = [_inode(folder) for folder in self._folders]
        if inodes == self._watched and not self._renew:
            return
        self._stop()
        self._watched, self._renew = inodes, False
        observer = Observer()
        try:
            observer.start()
            for folder, recursive in self._folders.items():
                observer.schedule(self, str(folder), recursive=recursive, event_filter=_CHANGES)
        except OSError as error:
            observer.stop()
            print(f"file events are not available ({error}); polling instead", file=sys.stderr)
        else:
            self._observer = observer

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if event.is_directory and event.event_type in ("deleted", "moved"):
            self._renew = True  # a folder that is made again may get the same inode
        self.wake()

    def wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b".")

    def wait(self, seconds: float) -> None:
        if select.select([self._woken], [], [], max(seconds, 0.0))[0]:
            os.read(self._woken, 65_536)

    def _stop(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer.join()
            self._observer = None


def _inode(folder: Path) -> int | None:
    try:
        return folder.stat().st_ino
    except OSError:
        return None


def _file_system_of(folder: Path) -> str:
    mounts = (m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint))
    deepest = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    return deepest.fstype if deepest else ""
