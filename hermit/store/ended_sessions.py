"""The sessions that have ended since a day. Each file is parsed once, and then cached."""

import os
import time
from dataclasses import dataclass, field
from datetime import date

from hermit.model.session import Session
from hermit.store.files import Raced
from hermit.store.index import Index
from hermit.store.layout import SESSIONS, Role, place_of
from hermit.store.survey import Survey

_MARKS_OF_USE = (b"tokens", b"cost_usd")
_CLOCK_GRAIN_NS = 2_000_000_000  # of the coarsest file system


@dataclass
class _Folder:
    """The sessions that began on one day. Hermit never rewrites one."""

    changed_ns: int = 0
    read: set[str] = field(default_factory=set)
    sessions: dict[str, Session] = field(default_factory=dict)
    unreadable: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Ended:
    sessions: list[Session]  # oldest first
    unreadable: list[str]  # paths


def ended_since(survey: Survey, day: date, *, only_paid: bool = False) -> Ended:
    """Those that began on that day, in UTC, or later. `only_paid` keeps those that used a model."""
    try:
        names = sorted(os.listdir(survey.home.root / SESSIONS))
    except FileNotFoundError:
        names = []
    days = (name for name in names if name >= day.isoformat() and name[0].isdigit())
    folders = [_folder(survey.index, f"{SESSIONS}/{name}", only_paid) for name in days]
    sessions = {each.id: each for folder in folders for each in folder.sessions.values()}
    sessions |= {id: each for id, each in survey.just_ended.items() if each.usage or not only_paid}
    unreadable = sorted(path for folder in folders for path in folder.unreadable)
    return Ended(sorted(sessions.values(), key=lambda each: (each.started_at, each.id)), unreadable)


def _folder(index: Index, path: str, only_paid: bool) -> _Folder:
    key = f"{'paid' if only_paid else 'ended'} {path}"
    folder: _Folder = index.cache.get(key) or _Folder()
    location = index.home.root / path
    try:
        changed_ns = location.stat().st_mtime_ns
        if changed_ns == folder.changed_ns and not folder.unreadable:
            return folder
        paths = {f"{path}/{name}" for name in os.listdir(location) if name.endswith(".yaml")}
    except (FileNotFoundError, NotADirectoryError):
        return _Folder()
    folder.sessions = {each: session for each, session in folder.sessions.items() if each in paths}
    new, folder.unreadable = paths - folder.read, set()
    for each in new:
        _read(index, each, folder, only_paid)
    folder.read = paths - folder.unreadable
    # A file that arrives within the same tick of the clock would not change the folder's time.
    is_settled = time.time_ns() > changed_ns + _CLOCK_GRAIN_NS
    folder.changed_ns = changed_ns if is_settled else 0
    if new or is_settled:
        index.cache.put(key, folder)
    return folder


def _read(index: Index, path: str, folder: _Folder, only_paid: bool) -> None:
    file = index.scanner.look(path) if place_of(path).role is Role.PLAIN else None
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
