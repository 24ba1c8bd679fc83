"""Wakes the watcher when a file of the home changes.

A file event is only a hint. The watcher then scans the home to see what has really changed.
"""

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
from watchdog.observers.api import BaseObserver

from hermit.store.home import Home
from hermit.store.layout import FLOWS, PAUSES, PROFILES, PROPOSALS, REMINDERS, ROUTINES, WATCHES
from hermit.system.file_observer import new_observer
from hermit.watches.path_events import CHANGES

# These file systems send no events for changes that another machine, or a VM's host, makes.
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
# The least time between two scans, in seconds. The longer one applies while a stream of events
# leads to no change.
_MIN_DELAY, _BACKOFF_DELAY = 0.01, 0.25
_WAKEUPS_BEFORE_BACKOFF = 20
_EVENTS = [*CHANGES, events.FileAttribEvent, events.EventsLostEvent]


class FileEvents(events.FileSystemEventHandler):
    """Watches a home's folders for changes, and lets the watcher sleep until there is one."""

    def __init__(self, home: Home, log: Callable[[str], None]) -> None:
        self._log = log
        self._signals = home.runs.signals
        # The folders to watch, each with whether to watch its sub-folders too.
        self._folders = {
            home.root / "board": True,
            home.root / "state": False,
            home.root / PROFILES: False,
            home.root / ROUTINES: False,
            home.root / WATCHES: False,
            home.root / REMINDERS: False,
            home.root / FLOWS: False,
            home.root / PAUSES: True,
            home.root / PROPOSALS: True,
            home.runs.signals: False,
        }
        self._sends_no_events = _file_system_of(home.root).startswith(_SILENT_FILE_SYSTEMS)
        self._observer: BaseObserver | None = None
        self._watched_inodes: list[int | None] = []
        self._must_renew = False
        self._idle_wakeups = 0
        self._names: deque[str] = deque()
        self._is_complete = False
        self._wake_reader, self._wake_writer = os.pipe()
        os.set_blocking(self._wake_writer, False)

    def __enter__(self) -> Self:
        # A signal that one of watchdog's threads receives would not end the wait.
        signal.set_wakeup_fd(self._wake_writer, warn_on_full_buffer=False)
        return self

    def __exit__(self, *exception: object) -> None:
        signal.set_wakeup_fd(-1)
        self._stop()
        os.close(self._wake_reader)
        os.close(self._wake_writer)

    @property
    def must_poll(self) -> bool:
        """Return whether some changes may send no event, so that the watcher has to poll."""
        inodes = zip(self._folders, self._watched_inodes, strict=False)
        # A home may be older than these two folders. The watch on state/ sees them appear.
        missing = (folder for folder, inode in inodes if inode is None)
        is_missing = any(not (each.match(FLOWS) or each.match(REMINDERS)) for each in missing)
        return self._sends_no_events or self._observer is None or is_missing

    def keep_watching(self) -> None:
        """Start watching the folders, or start again if one was replaced or events were lost.

        The operating system stops watching a folder that is removed, as when a branch without the
        home is checked out.
        """
        with suppress(OSError):
            self._signals.mkdir(exist_ok=True)
        inodes = [_inode(folder) for folder in self._folders]
        if inodes == self._watched_inodes and not self._must_renew:
            return
        self._stop()
        self.require_full_scan()
        self._watched_inodes, self._must_renew = inodes, False
        observer = new_observer()
        try:
            observer.start()
            for folder, recursive in self._folders.items():
                if folder.is_dir():
                    observer.schedule(self, str(folder), recursive=recursive, event_filter=_EVENTS)
        except OSError as error:
            observer.stop()
            self._must_renew = isinstance(error, FileNotFoundError)  # a folder was just removed
            if not self._must_renew:
                self._log(f"file events are not available ({error}); polling instead")
        else:
            self._observer = observer

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        """Record the names of the changed files and wake the watcher. Watchdog calls this."""
        if event.is_directory and event.event_type in ("deleted", "moved"):
            self._must_renew = True  # a folder that is made again may get the same inode
        paths = filter(None, (event.src_path, event.dest_path))
        self._names.extend(os.path.basename(os.fsdecode(path)) for path in paths)
        self.wake()

    def on_events_lost(self, event: events.EventsLostEvent) -> None:
        """Wake the watcher for a full scan, because some file events were dropped."""
        self._must_renew = True
        self.wake()

    def take_names(self) -> set[str] | None:
        """Return the names of files changed since the last call, or None if some may be missed."""
        names = {self._names.popleft() for _ in range(len(self._names))}
        was_complete, self._is_complete = self._is_complete, True
        return names if was_complete and not (self.must_poll or self._must_renew) else None

    def require_full_scan(self) -> None:
        """Make the next scan check every file, and not only those that had events."""
        self._is_complete = False

    def wake(self) -> None:
        """End the current or the next `wait`. Any thread may call this."""
        with suppress(BlockingIOError):
            os.write(self._wake_writer, b".")

    def wait(self, seconds: float) -> None:
        """Sleep until a file changes, `wake` is called, a signal arrives or the time is up."""
        began = time.monotonic()
        delay = _BACKOFF_DELAY if self._idle_wakeups > _WAKEUPS_BEFORE_BACKOFF else _MIN_DELAY
        time.sleep(delay)
        if select.select([self._wake_reader], [], [], max(seconds - delay, 0.0))[0]:
            os.read(self._wake_reader, 65_536)
        was_quiet = time.monotonic() - began > 2 * _BACKOFF_DELAY
        self._idle_wakeups = 0 if was_quiet else self._idle_wakeups + 1

    def reset_backoff(self) -> None:
        """Go back to the shortest delay between scans, because the last scan led to a change."""
        self._idle_wakeups = 0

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
