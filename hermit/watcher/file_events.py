"""Waking the watcher. A file event is only a hint: the watcher then looks for itself."""

import os
import select
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

from hermit.store.home import Home
from hermit.store.layout import PAUSES, PROFILES, PROPOSALS, ROUTINES, WATCHES
from hermit.system.folders import allow_deep_walks
from hermit.watches.path_events import CHANGES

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
# The least time between two looks. It grows while a stream of events leads to nothing.
_BREATH, _LONG_BREATH = 0.01, 0.25
_STREAM = 20
_EVENTS = [*CHANGES, events.FileAttribEvent, events.EventsLostEvent]


class FileEvents(events.FileSystemEventHandler):
    def __init__(self, home: Home, say: Callable[[str], None]) -> None:
        self._say = say
        self._signals = home.runs.signals
        self._folders = {
            home.root / "board": True,
            home.root / "state": False,
            home.root / PROFILES: False,
            home.root / ROUTINES: False,
            home.root / WATCHES: False,
            home.root / PAUSES: True,
            home.root / PROPOSALS: True,
            home.runs.signals: False,
        }
        self._silent = _file_system_of(home.root).startswith(_SILENT_FILE_SYSTEMS)
        self._observer: BaseObserver | None = None
        self._watched: list[int | None] = []
        self._renew = False
        self._in_vain = 0
        self._names: deque[str] = deque()
        self._is_complete = False
        self._woken, self._waker = os.pipe()
        os.set_blocking(self._waker, False)

    def __enter__(self) -> Self:
        # A signal that one of watchdog's threads receives would not end the wait.
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        return self

    def __exit__(self, *exception: object) -> None:
        signal.set_wakeup_fd(-1)
        self._stop()
        os.close(self._woken)
        os.close(self._waker)

    @property
    def must_poll(self) -> bool:
        return self._silent or self._observer is None or None in self._watched

    def keep_watching(self) -> None:
        """A watch ends with its folder, as when a branch without the home is checked out."""
        with suppress(OSError):
            self._signals.mkdir(exist_ok=True)
        inodes = [_inode(folder) for folder in self._folders]
        if inodes == self._watched and not self._renew:
            return
        self._stop()
        self.distrust()
        self._watched, self._renew = inodes, False
        allow_deep_walks()
        observer = Observer()
        try:
            observer.start()
            for folder, recursive in self._folders.items():
                if folder.is_dir():
                    observer.schedule(self, str(folder), recursive=recursive, event_filter=_EVENTS)
        except OSError as error:
            observer.stop()
            self._renew = isinstance(error, FileNotFoundError)  # it went just now
            if not self._renew:
                self._say(f"file events are not available ({error}); polling instead")
        else:
            self._observer = observer

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if event.is_directory and event.event_type in ("deleted", "moved"):
            self._renew = True  # a folder that is made again may get the same inode
        paths = filter(None, (event.src_path, event.dest_path))
        self._names.extend(os.path.basename(os.fsdecode(path)) for path in paths)
        self.wake()

    def on_events_lost(self, event: events.EventsLostEvent) -> None:
        self._renew = True
        self.wake()

    def take_names(self) -> set[str] | None:
        """Of the files that have had events since the last call. None if some may be missing."""
        names = {self._names.popleft() for _ in range(len(self._names))}
        was_complete, self._is_complete = self._is_complete, True
        return names if was_complete and not (self.must_poll or self._renew) else None

    def distrust(self) -> None:
        """The next look asks after every file."""
        self._is_complete = False

    def wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._waker, b".")

    def wait(self, seconds: float) -> None:
        began = time.monotonic()
        breath = _LONG_BREATH if self._in_vain > _STREAM else _BREATH
        time.sleep(breath)
        if select.select([self._woken], [], [], max(seconds - breath, 0.0))[0]:
            os.read(self._woken, 65_536)
        was_quiet = time.monotonic() - began > 2 * _LONG_BREATH
        self._in_vain = 0 if was_quiet else self._in_vain + 1

    def paid_off(self) -> None:
        """The last look led to a change."""
        self._in_vain = 0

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
    by_depth = sorted(mounts, key=lambda mount: len(mount.mountpoint))
    return by_depth[-1].fstype if by_depth else ""
