"""Keeps the notices that are not delivered yet, and remembers those that are."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from hermit.model.fields.time_format import DAY
from hermit.model.notice import Notice, Topic
from hermit.store.home import Home
from hermit.store.local import private_records
from hermit.system.display import shown

MOST_WAITING = 500
REMEMBERED_FOR = 62 * DAY  # longer than any period that a key names


def post(home: Home, notice: Notice) -> None:
    """Redact a notice and put it in the outbox, unless it is already waiting or delivered.

    Post first, and only then record that you have. After a crash, the notice's key keeps it from
    coming twice.
    """
    if is_known(home, notice):
        return
    offers = tuple(replace(each, label=shown(each.label)) for each in notice.offers)
    fix = notice.fix and shown(notice.fix)
    notice = replace(notice, text=shown(notice.text), fix=fix, offers=offers)
    private_records.save(notice, _waiting(home, notice.id))
    if _is_minor(notice) and sum(1 for _ in folder(home).iterdir()) > MOST_WAITING:
        _drop_oldest(home, notice)
    home.runs.wake_watcher()


def is_known(home: Home, notice: Notice) -> bool:
    """Return whether a notice is waiting, or is remembered as delivered."""
    # In this order, since it is remembered before it stops waiting.
    return _waiting(home, notice.id).exists() or _delivered(home, notice.id).exists()


def delivered_at(home: Home, notice: Notice) -> datetime | None:
    """Return when a notice was delivered, if that is remembered."""
    with suppress(FileNotFoundError):
        return datetime.fromtimestamp(_delivered(home, notice.id).stat().st_mtime, UTC)
    return None


def _is_minor(notice: Notice) -> bool:
    """Return whether a notice may be dropped. One that is urgent or needs an answer never is.

    Nor is a cleanup's, since what it names is removed once it counts as delivered.
    """
    topic = notice.topic
    return not (topic.is_urgent or topic.is_about_board_state or topic is Topic.CLEANUP)


def _drop_oldest(home: Home, newest: Notice) -> None:
    minor = list(filter(_is_minor, notices(home)))
    if len(minor) <= MOST_WAITING:
        return
    remove(home, minor[: 1 - MOST_WAITING])
    text = f"More than {MOST_WAITING} notices were waiting, so the oldest were dropped."
    key = f"overflow {newest.at:%Y-%m-%d}"
    post(home, Notice(at=newest.at, topic=Topic.ALERT, text=text, fix="hermit doctor", key=key))


def notices(home: Home) -> list[Notice]:
    """Return the notices that wait for delivery, oldest first."""
    found = (private_records.load(Notice, file) for file in folder(home).glob("*.json"))
    return sorted(filter(None, found), key=lambda notice: (notice.at, notice.key))


def remove(home: Home, delivered: Iterable[Notice]) -> None:
    """Take notices out of the outbox, and remember them as delivered."""
    for notice in delivered:
        kept = replace(notice, text="") if notice.topic is Topic.CHAT else notice
        private_records.save(kept, _delivered(home, notice.id))
        withdraw(home, notice)


def withdraw(home: Home, notice: Notice) -> None:
    """Take a notice out of the outbox without remembering it, so that it can be posted again."""
    _waiting(home, notice.id).unlink(missing_ok=True)


def forget(home: Home, notice_id: str) -> None:
    """Forget that a notice was delivered, so that it can be posted again."""
    _delivered(home, notice_id).unlink(missing_ok=True)


def recall(home: Home, notice_id: str) -> Notice | None:
    """Return the waiting or delivered notice that a button or a reply belongs to."""
    files = (_waiting(home, notice_id), _delivered(home, notice_id)) if notice_id.isalnum() else ()
    return next(filter(None, (private_records.load(Notice, file) for file in files)), None)


def forget_old(*folders: Path) -> None:
    """Delete the files in these folders that are older than `REMEMBERED_FOR`."""
    for mark in (file for each in folders for file in each.glob("*")):
        with suppress(FileNotFoundError):
            if mark.lstat().st_mtime < time.time() - REMEMBERED_FOR:
                mark.unlink()


def folder(home: Home) -> Path:
    """Return the folder of the notices that wait for delivery."""
    return home.private / "outbox"


def delivered_folder(home: Home) -> Path:
    """Return the folder in which delivered notices are remembered."""
    return home.private / "told"


def _waiting(home: Home, notice_id: str) -> Path:
    return folder(home) / f"{notice_id}.json"


def _delivered(home: Home, notice_id: str) -> Path:
    return delivered_folder(home) / f"{notice_id}.json"
