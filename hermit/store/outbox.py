"""Notices that have not reached the operator yet."""

import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from hermit.model.notice import Notice
from hermit.model.spelling import DAY
from hermit.store import private_records
from hermit.store.home import Home

MOST_WAITING = 500
_REMEMBERED_FOR = 62 * DAY  # longer than any period that a key names


def post(home: Home, notice: Notice) -> None:
    """Post before recording that you have: after a crash, the key keeps it from coming twice."""
    name = _name(notice)
    waiting, told = _folder(home) / name, _told(home) / name
    if waiting.exists() or told.exists():
        return
    private_records.save(notice, waiting)
    if sum(1 for _ in _folder(home).iterdir()) > MOST_WAITING:
        remove(home, notices(home)[:-MOST_WAITING])


def notices(home: Home) -> list[Notice]:
    """Oldest first."""
    found = (private_records.load(Notice, file) for file in _folder(home).glob("*.json"))
    return sorted(filter(None, found), key=lambda notice: (notice.at, notice.key))


def remove(home: Home, delivered: list[Notice]) -> None:
    told = _told(home)
    told.mkdir(exist_ok=True)
    for name in map(_name, delivered):
        (told / name).touch()
        (_folder(home) / name).unlink(missing_ok=True)
    for mark in told.iterdir():
        with suppress(FileNotFoundError):
            if mark.stat().st_mtime < time.time() - _REMEMBERED_FOR:
                mark.unlink()


def _folder(home: Home) -> Path:
    return home.private / "outbox"


def _told(home: Home) -> Path:
    return home.private / "told"


def _name(notice: Notice) -> str:
    return sha256(notice.key.encode(errors="replace")).hexdigest()[:24] + ".json"
