"""Tells the dashboard's open pages when the home has changed.

An event is only a hint: the page then fetches its content again.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers.api import ObservedWatch

from hermit.store.home import Home
from hermit.store.local.chats import chats_folder
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.system.file_observer import new_observer
from hermit.system.folders import allow_deep_walks
from hermit.watches.path_events import CHANGES

# Pages refresh at least this often: ages grow, pauses end, and some file systems send no events.
_LONGEST_QUIET = 60.0
_DEBOUNCE, _MIN_INTERVAL = 0.03, 0.15
# The files in `.git/hermit/` that pages depend on. Merely reading the home touches the others.
_SHOWN = {"seen", "session.json", "started", "watcher.json", "heartbeat.json", "subscriptions.json"}


class ChangeFeed(FileSystemEventHandler):
    """A listener for the home's file events, which passes them on as server-sent events."""

    def __init__(self, home: Home) -> None:
        self.changes = 0
        self._outputs = 0
        self._home = home
        self._watcher_lock = WatcherStatusFiles(home.private).lock
        self._observer = new_observer()
        self._watches: dict[tuple[Path, int], ObservedWatch] = {}
        self._removed: set[Path] = set()  # one that is made again may get the same inode
        self._streams: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}
        self._has_ended = self._has_warned = False

    def __enter__(self) -> Self:
        allow_deep_walks()
        self._observer.start()
        self.keep_watching()
        return self

    def __exit__(self, *exception: object) -> None:
        self._observer.stop()
        self._observer.join()

    def keep_watching(self) -> None:
        """Update the set of watched folders, since sessions' folders come and go."""
        home = self._home
        folders = {home.root / "board": True, home.root / "state": True, home.private: False}
        folders |= {home.runs.folder: True, home.private / "outbox": False}
        folders |= {home.private / "routines": False, chats_folder(home): True}
        folders |= {home.session_folder(run.id): False for run in home.runs.all()}
        wanted = set()
        for folder in folders:
            with suppress(OSError):
                wanted.add((folder, folder.stat().st_ino))
        removed, self._removed = self._removed, set()
        for key in [key for key in self._watches if key not in wanted or key[0] in removed]:
            self._observer.unschedule(self._watches.pop(key))
        for key in wanted - self._watches.keys():
            self._watch(key, recursive=folders[key[0]])

    def _watch(self, key: tuple[Path, int], *, recursive: bool) -> None:
        try:
            self._watches[key] = self._observer.schedule(
                self, str(key[0]), recursive=recursive, event_filter=CHANGES
            )
        except FileNotFoundError:
            pass  # it was just deleted
        except OSError as error:
            if not self._has_warned:
                warning = f"file events are not available ({error}); pages update once a minute"
                print(f"hermit: {warning}", file=sys.stderr)
            self._has_warned = True

    def on_any_event(self, event: FileSystemEvent) -> None:
        path = Path(os.fsdecode(event.dest_path or event.src_path))
        home = self._home
        if event.event_type == "deleted" and any(key[0] == path for key in list(self._watches)):
            self._removed.add(path)
        if path.parent.parent == home.session_folder(""):
            self._outputs += 1
            self._wake()
        elif path == self._watcher_lock:
            if event.event_type == "closed":  # the watcher ended; other events are routine
                self.note_change()
        elif path.parent == home.private or path.is_relative_to(home.runs.folder):
            if path.name in _SHOWN or path.parent == home.runs.folder or self._is_new_folder(event):
                self.note_change()
        elif not (path.name.startswith(".") and event.event_type in ("modified", "closed")):
            self.note_change()  # an editor writes its swap file at every few keys

    @staticmethod
    def _is_new_folder(event: FileSystemEvent) -> bool:
        return event.is_directory and event.event_type == "created"

    def note_change(self) -> None:
        self.changes += 1
        self._wake()

    def end_streams(self) -> None:
        self._has_ended = True
        self._wake()

    def _wake(self) -> None:
        for woken, loop in list(self._streams.items()):
            loop.call_soon_threadsafe(woken.set)

    async def stream(self, changes_seen: str) -> AsyncIterator[str]:
        """Yield server-sent events for a page that was rendered after `changes_seen` changes."""
        woken, loop = asyncio.Event(), asyncio.get_running_loop()
        self._streams[woken] = loop
        outputs_seen, due = -1, loop.time() + _LONGEST_QUIET
        try:
            yield "retry: 2000\n\n"
            while not self._has_ended:
                woken.clear()
                if changes_seen != str(self.changes) or loop.time() >= due:
                    changes_seen, due = str(self.changes), loop.time() + _LONGEST_QUIET
                    yield "data: changed\n\n"
                if outputs_seen != self._outputs:
                    outputs_seen = self._outputs
                    yield "data: printed\n\n"
                await asyncio.sleep(_MIN_INTERVAL)
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), due - loop.time())
                await asyncio.sleep(_DEBOUNCE)
        finally:
            del self._streams[woken]
