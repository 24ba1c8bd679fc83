"""What the sessions have cost. Their files are the only books."""

import os
import time
from dataclasses import dataclass, field
from datetime import date, timedelta

from hermit.model.purse import Purse, spent_by_day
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
    paid: dict[str, Session] = field(default_factory=dict)
    unreadable: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Books:
    sessions: list[Session]  # that ended, and used a model
    unreadable: list[str]  # paths


def books_since(survey: Survey, day: date) -> Books:
    """Also of sessions that began a little earlier, and may have run into that day."""
    longest = timedelta(days=2, seconds=survey.board.config.max_runtime)
    first = (day - min(longest, day - date.min)).isoformat()
    try:
        names = sorted(os.listdir(survey.home.root / SESSIONS))
    except FileNotFoundError:
        names = []
    days = (name for name in names if name >= first and name[0].isdigit())
    folders = [_folder(survey.index, f"{SESSIONS}/{name}") for name in days]
    sessions = {each.id: each for folder in folders for each in folder.paid.values()}
    sessions |= {id: each for id, each in survey.just_ended.items() if each.usage}
    unreadable = sorted(path for folder in folders for path in folder.unreadable)
    return Books(list(sessions.values()), unreadable)


def purse_of(survey: Survey) -> Purse:
    config = survey.board.config
    today = survey.now.astimezone(config.zone).date()
    since = min(period.first_day(today) for period in config.budget.caps)
    sessions = books_since(survey, since).sessions
    in_sight = {run.id for run in survey.home.runs.all()} | survey.board.live.keys()
    return Purse(
        budget=config.budget,
        timezone=config.timezone,
        grants=survey.home_record.grants,
        spent=spent_by_day(sessions, config.zone),
        counted=tuple(each.id for each in sessions if each.id in in_sight),
    )


def _folder(index: Index, path: str) -> _Folder:
    folder: _Folder = index.cache.get(f"paid {path}") or _Folder()
    location = index.home.root / path
    try:
        changed_ns = location.stat().st_mtime_ns
        if changed_ns == folder.changed_ns and not folder.unreadable:
            return folder
        paths = {f"{path}/{name}" for name in os.listdir(location) if name.endswith(".yaml")}
    except (FileNotFoundError, NotADirectoryError):
        return _Folder()
    folder.paid = {each: session for each, session in folder.paid.items() if each in paths}
    new, folder.unreadable = paths - folder.read, set()
    for each in new:
        _read(index, each, folder)
    folder.read = paths - folder.unreadable
    # A file that arrives within the same tick of the clock would not change the folder's time.
    is_settled = time.time_ns() > changed_ns + _CLOCK_GRAIN_NS
    folder.changed_ns = changed_ns if is_settled else 0
    if new or is_settled:
        index.cache.put(f"paid {path}", folder)
    return folder


def _read(index: Index, path: str, folder: _Folder) -> None:
    file = index.scanner.look(path) if place_of(path).role is Role.PLAIN else None
    if file is None:
        return
    try:
        # Most sessions of a busy board are shell cards', and parsing is slow.
        if not any(mark in index.content(file).data for mark in _MARKS_OF_USE):
            return
        reading = index.read(Session, file, None)
    except Raced:
        folder.unreadable.add(path)
        return
    if not isinstance(reading, Session):
        folder.unreadable.add(path)
    elif reading.usage_by_day(None):
        folder.paid[path] = reading
