"""Notices that have not reached the operator yet, and a memory of those that have."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hermit.model.fields.time_format import DAY
from hermit.model.notice import Notice, Topic
from hermit.store.home import Home
from hermit.store.local import private_records
from hermit.system.display import shown

MOST_WAITING = 500
REMEMBERED_FOR = 62 * DAY  # longer than any period that a key names


def post(home: Home, notice: Notice) -> None:
    """Post before recording that you have: after a crash, the key keeps it from coming twice."""
    if is_known(home, notice):
        return
    offers = tuple(replace(each, label=shown(each.label)) for each in notice.offers)
    fix = notice.fix and shown(notice.fix)
    notice = replace(notice, text=shown(notice.text), fix=fix, offers=offers)
    private_records.save(notice, _waiting(home, notice.id))
    if _is_minor(notice) and sum(1 for _ in folder(home).iterdir()) > MOST_WAITING:
        _make_room(home, notice)
    home.runs.wake_watcher()


def is_known(home: Home, notice: Notice) -> bool:
    # In this order, since it is remembered before it stops waiting.
    return _waiting(home, notice.id).exists() or _told(home, notice.id).exists()


def _is_minor(notice: Notice) -> bool:
    """What is urgent, or still stands, is never dropped."""
    return not (notice.topic.is_urgent or notice.topic.is_standing)


def _make_room(home: Home, newest: Notice) -> None:
    minor = list(filter(_is_minor, notices(home)))
    if len(minor) <= MOST_WAITING:
        return
    remove(home, minor[: 1 - MOST_WAITING])
    text = f"More than {MOST_WAITING} notices were waiting, so the oldest were dropped."
    key = f"overflow {newest.at:%Y-%m-%d}"
    post(home, Notice(at=newest.at, topic=Topic.ALERT, text=text, fix="hermit doctor", key=key))


def notices(home: Home) -> list[Notice]:
    """Oldest first."""
    found = (private_records.load(Notice, file) for file in folder(home).glob("*.json"))
    return sorted(filter(None, found), key=lambda notice: (notice.at, notice.key))


def remove(home: Home, delivered: Iterable[Notice]) -> None:
    for notice in delivered:
        kept = replace(notice, text="") if notice.topic is Topic.CHAT else notice
        private_records.save(kept, _told(home, notice.id))
        withdraw(home, notice)


def withdraw(home: Home, notice: Notice) -> None:
    """It is not remembered, so it can be posted again."""
    _waiting(home, notice.id).unlink(missing_ok=True)


def forget(home: Home, notice_id: str) -> None:
    """It was delivered, and may be posted again."""
    _told(home, notice_id).unlink(missing_ok=True)


def recall(home: Home, notice_id: str) -> Notice | None:
    """The notice that a button or a reply belongs to."""
    files = (_waiting(home, notice_id), _told(home, notice_id)) if notice_id.isalnum() else ()
    return next(filter(None, (private_records.load(Notice, file) for file in files)), None)


def forget_old(*folders: Path) -> None:
    for mark in (file for each in folders for file in each.glob("*")):
        with suppress(FileNotFoundError):
            if mark.lstat().st_mtime < time.time() - REMEMBERED_FOR:
                mark.unlink()


def folder(home: Home) -> Path:
    return home.private / "outbox"


def told_folder(home: Home) -> Path:
    return home.private / "told"


def _waiting(home: Home, notice_id: str) -> Path:
    return folder(home) / f"{notice_id}.json"


def _told(home: Home, notice_id: str) -> Path:
    return told_folder(home) / f"{notice_id}.json"
