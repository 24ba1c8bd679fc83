"""Stores what this clone's cleanups remember, and what the operator has asked them to keep."""

import time
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from hermit.model.fields.field_types import Integer, MapOf, Nested, Text, Time, key
from hermit.model.fields.records import record
from hermit.model.fields.time_format import DAY
from hermit.model.notice import Notice
from hermit.store.home import Home
from hermit.store.local import private_records
from hermit.system.atomic_writes import sync_folder

_MUCH = 1_000_000_000  # bytes


@record
class Announcement:
    """A notice that things will be removed, with all that it stands for."""

    notice: Notice = key(Nested(Notice), "As it was posted.")
    stamps: dict[str, str] = key(MapOf(Text()), "By path, what each thing held then.")
    days_seen: int = key(Integer(), "On how many days since its delivery a cleanup ran.", 0)
    seen_at: datetime | None = key(Time(), "When the last of those days was counted.", None)


@record
class CleanupState:
    """What one cleanup leaves for the next. Losing it only puts removals off."""

    announced: Announcement | None = key(Nested(Announcement), "The open notice.", None)
    announced_at: datetime | None = key(Time(), "When the last notice was posted.", None)
    large_since: dict[str, int] = key(MapOf(Integer()), "By cache, in Unix time.", {})


@record
class Kept:
    """How much the last cleanup found that stays until the operator acts."""

    count: int = key(Integer(), "Folders and branches.", 0)
    bytes: int = key(Integer(), "Their size.", 0)

    @property
    def is_much(self) -> bool:
        """Return whether it is enough to tell the operator."""
        return self.bytes >= _MUCH


def stored(home: Home) -> CleanupState:
    """Return what the last cleanup left for the next."""
    return private_records.load(CleanupState, home.outside / "cleanup.json") or CleanupState()


def kept(home: Home) -> Kept:
    """Return how much the last cleanup kept. It has a file of its own, which `status` reads."""
    return private_records.load(Kept, home.private / "cleanup-kept.json") or Kept()


def save(home: Home, state: CleanupState, now_kept: Kept) -> None:
    """Record the end of a cleanup."""
    private_records.save(state, home.outside / "cleanup.json")
    private_records.save(now_kept, home.private / "cleanup-kept.json")


def take_daily_turn(home: Home) -> bool:
    """Return True once a day, starting a day after the first call."""
    mark = home.private / "cleanup-began"
    is_due = mark.exists() and abs(time.time() - mark.stat().st_mtime) >= DAY
    if is_due or not mark.exists():
        mark.touch()
    return is_due


def is_kept(home: Home, name: str) -> bool:
    """Return whether the operator keeps the folders and the branch with this name."""
    return (_marks(home) / name).exists()


def kept_names(home: Home) -> set[str]:
    """Return all the names that the operator keeps."""
    return {mark.name for mark in _marks(home).glob("*")}


def mark_kept(home: Home, names: Iterable[str]) -> None:
    """Record that the operator keeps these names."""
    _marks(home).mkdir(exist_ok=True)
    for name in names:
        (_marks(home) / Path(name).name).touch()  # a pulled log could have any text for an id
    sync_folder(_marks(home))
    sync_folder(home.outside)


def unmark_kept(home: Home, names: Iterable[str]) -> None:
    """Take the marks off these names."""
    for name in names:
        (_marks(home) / name).unlink(missing_ok=True)


def _marks(home: Home) -> Path:
    return home.outside / "keep"
