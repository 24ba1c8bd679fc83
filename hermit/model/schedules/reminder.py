"""The reminder: a file with a text that Hermit sends to the operator at a set time."""

import re
from dataclasses import field, replace
from datetime import datetime, timedelta, tzinfo

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import Duration, Flag, Text, Time, Word, key
from hermit.model.fields.records import record
from hermit.model.fields.time_format import DAY, MINUTE
from hermit.model.schedules.schedule import Cron, cron_times, moment_of, wall_time

LONGEST_TEXT = 1000
_CHAT_NAME = re.compile(r"[a-z]+-(?:topic[0-9]+-)?(?:user|chat)-[\w@.+-]+")


@record
class Reminder:
    """A text to send you at a set time, without a model. Its file name is its name."""

    text: str = key(Text(), "What to tell you.")
    at: datetime | None = key(Time(), "When. Without `every`, the file is then deleted.", None)
    every: float | None = key(
        Duration(), "Send it again this long after `at`, and so on.", None, minimum=5 * MINUTE
    )
    schedule: str | None = key(
        Cron(), "When, as a cron schedule in the config's `timezone`, instead of `at`.", None
    )
    since: datetime | None = key(
        Time(), "The `schedule` counts from then. Hermit moves it each time that it sends.", None
    )
    chat: str | None = key(
        Word(), "The chat that asked for it, and gets it. Default: wherever notices go.", None
    )
    enabled: bool = key(Flag(), "`false` keeps the file, and sends nothing.", True)

    lines: dict[str, int] = field(default_factory=dict, compare=False)

    def check(self) -> None:
        """Raise `Unreadable` if the text is empty or too long, or the time is missing or double."""
        if not self.text.strip() or len(self.text) > LONGEST_TEXT:
            message = f"`text` must have 1 to {LONGEST_TEXT:,} characters"
            raise Unreadable(message, self.lines.get("text", 1))
        if self.chat and not _CHAT_NAME.fullmatch(self.chat):
            message = "`chat` must be a name such as telegram-user-42; remove it for the usual one"
            raise Unreadable(message, self.lines.get("chat", 1))
        if not (self.at or self.schedule):
            raise Unreadable("say when: add `at: 2030-01-31 09:00`, or `schedule: 0 9 * * mon`")
        if self.schedule and (other := "at" if self.at else "every" if self.every else None):
            message = f"it has both `schedule` and `{other}`; keep one"
            raise Unreadable(message, self.lines.get(other, 1))

    def due_at(self, saved_at: datetime, zone: tzinfo | None) -> datetime:
        """Return when the reminder is next to be sent, which is in the past if it is overdue.

        A schedule that has no `since` counts from when its file was saved.
        """
        if self.at:
            return self.at
        return next(cron_times(self.schedule or "", self.since or saved_at, zone))

    def after_sending(self, now: datetime, zone: tzinfo | None) -> "Reminder | None":
        """Return the reminder with its next time after `now`, or None if it does not repeat.

        An interval of whole days keeps its time of day when the clocks change.
        """
        if self.at is None:
            return replace(self, since=now)
        if self.every is None:
            return None
        step = timedelta(seconds=self.every)
        passed = (now - self.at) // step
        if self.every % DAY:
            return replace(self, at=self.at + step * (passed + 1))
        wall = wall_time(self.at, zone)
        times = (moment_of(wall + step * number, zone) for number in range(passed, passed + 3))
        return replace(self, at=next(each for each in times if each > now))
