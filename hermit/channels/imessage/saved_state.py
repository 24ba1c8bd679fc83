"""Saves from what time on each allowed user's messages count, so that no history is replayed."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from hermit.system.atomic_writes import replace_synced

_OLDEST = timedelta(days=30)  # well within the time for which the inbox remembers a message
_OVERLAP = timedelta(days=1)  # Messages does not always store messages in the order of their times


class StartTimes:
    """The time of the oldest message that may be passed on, by user, kept in a file.

    These are times and not imsg's row numbers, since those change when Messages rebuilds its
    database or fetches old chats from iCloud. A missing or damaged file counts as a first start.
    """

    def __init__(self, file: Path) -> None:
        self._file = file

    def follow_only(self, users: Sequence[str], now: datetime) -> dict[str, datetime]:
        """Return each user's time, which for a new user is now. Forget all other users."""
        known = self._load()
        times = {user: max(known.get(user, now), now - _OLDEST) for user in users}
        self._save(times)
        return times

    def follow(self, user: str, now: datetime) -> None:
        """Count a user's messages from now on, unless they count already."""
        if user not in (times := self._load()):
            self._save(times | {user: now})

    def note_received(self, user: str, sent_at: datetime) -> None:
        """Move a user's time on, now that their message of `sent_at` has been passed on."""
        times = self._load()
        if user in times and times[user] < sent_at - _OVERLAP:
            self._save(times | {user: sent_at - _OVERLAP})

    def _load(self) -> dict[str, datetime]:
        with suppress(OSError, ValueError, TypeError, AttributeError):
            saved = json.loads(self._file.read_bytes())
            return {user: datetime.fromisoformat(time) for user, time in saved.items()}
        return {}

    def _save(self, times: dict[str, datetime]) -> None:
        saved = {user: time.isoformat() for user, time in times.items()}
        with suppress(OSError):  # a full disk must not cut the operator off
            replace_synced(self._file, json.dumps(saved).encode())
