"""Reads the sessions that have ended since a given day. Each file is parsed once, and cached."""

import math
import os
import time
from dataclasses import dataclass, field
from datetime import date

from hermit.model.fields.records import record
from hermit.model.sessions.session import Session
from hermit.store.layout import SESSIONS, FileRole, classify_path
from hermit.store.scan.files import Raced
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index

_MARKS_OF_USE = (b"tokens", b"cost_usd")
_CLOCK_GRAIN_NS = 2_000_000_000  # of the coarsest file system


@dataclass
class _CachedDay:
    """The cached sessions that began on one day. Hermit never rewrites an ended session."""

    changed_ns: int = 0
    is_read: bool = True  # False if reading stopped at a deadline
    read: set[str] = field(default_factory=set)
    sessions: dict[str, Session] = field(default_factory=dict)
    unreadable: set[str] = field(default_factory=set)


@record
class EndedSessions:
    """The ended sessions of a period, and the session files that could not be read."""

    sessions: list[Session]  # oldest first
    unreadable: list[str]  # paths


def ended_since(state: HomeState, day: date, *, only_paid: bool = False) -> EndedSessions:
    """Return the ended sessions that began on this day, in UTC, or later.

    With `only_paid`, only the sessions that used a model are returned.
    """
    folders = [_folder(state.index, path, only_paid) for path in _days_since(state, day)]
    sessions = {each.id: each for folder in folders for each in folder.sessions.values()}
    sessions |= {id: each for id, each in state.just_ended.items() if each.usage or not only_paid}
    unreadable = sorted(path for folder in folders for path in folder.unreadable)
    return EndedSessions(
        sessions=sorted(sessions.values(), key=lambda each: (each.started_at, each.id)),
        unreadable=unreadable,
    )


def read_ahead(state: HomeState, day: date, seconds: float = 0.2) -> bool:
    """Cache ended sessions for about `seconds`, and return whether all are now cached.

    With this the watcher parses a long history a little at a time, so that `ended_since` is quick.
    """
    deadline = time.monotonic() + seconds
    paths = _days_since(state, day)
    return all(_folder(state.index, path, False, deadline).is_read for path in paths)


def _days_since(state: HomeState, day: date) -> list[str]:
    try:
        names = sorted(os.listdir(state.home.root / SESSIONS))
    except FileNotFoundError:
        names = []
    return [f"{SESSIONS}/{name}" for name in names if name >= day.isoformat() and name[0].isdigit()]


def _folder(index: Index, path: str, only_paid: bool, deadline: float = math.inf) -> _CachedDay:
    """Return one day's sessions, after reading the files that are not cached yet."""
    key = f"{'paid' if only_paid else 'ended'} {path}"
    folder: _CachedDay = index.cache.get(key) or _CachedDay()
    location = index.home.root / path
    try:
        changed_ns = location.stat().st_mtime_ns
        if changed_ns == folder.changed_ns and not folder.unreadable:
            return folder
        paths = {f"{path}/{name}" for name in os.listdir(location) if name.endswith(".yaml")}
    except (FileNotFoundError, NotADirectoryError):
        return _CachedDay()
    folder.sessions = {each: session for each, session in folder.sessions.items() if each in paths}
    new, folder.unreadable = paths - folder.read, set()
    left = set(new)
    for each in new:
        _read(index, each, folder, only_paid)
        left.remove(each)
        # Files that cannot be read are tried at every call, and must not use up each one.
        if time.monotonic() > deadline and each not in folder.unreadable:
            break
    folder.read, folder.is_read = paths - folder.unreadable - left, not left
    # A file that arrives within the same tick of the clock would not change the folder's time.
    is_settled = folder.is_read and time.time_ns() > changed_ns + _CLOCK_GRAIN_NS
    folder.changed_ns = changed_ns if is_settled else 0
    if new or is_settled:
        index.cache.put(key, folder)
    return folder


def _read(index: Index, path: str, folder: _CachedDay, only_paid: bool) -> None:
    file = index.scanner.read_file(path) if classify_path(path).role is FileRole.PLAIN else None
    if file is None:
        return
    try:
        # Most sessions of a busy board are shell cards', and parsing is slow.
        if only_paid and not any(mark in index.content(file).data for mark in _MARKS_OF_USE):
            return
        reading = index.read(Session, file, None)
    except Raced:
        folder.unreadable.add(path)
        return
    if not isinstance(reading, Session):
        folder.unreadable.add(path)
    elif not only_paid or reading.usage_by_day(None):
        folder.sessions[path] = reading
