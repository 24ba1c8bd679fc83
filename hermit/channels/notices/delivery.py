"""Decides when notices are sent, and which of them are combined into a digest."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from hermit.model.notice import Notice, Topic
from hermit.model.settings.active_hours import next_within
from hermit.model.settings.config import Config

_MAX_SEPARATE = 3  # more than these at once become a digest
_DEBOUNCE = timedelta(seconds=0.7)  # a burst is over after this
_MAX_DEBOUNCE = timedelta(seconds=5)
_MAX_PER_MINUTE = 5
_MINUTE = timedelta(minutes=1)


class Delivery(NamedTuple):
    """The notices to send now, and when to check again for those that are held back."""

    batches: list[list[Notice]]  # each is one message; a batch of several notices is a digest
    wake_at: datetime | None


def split_by_hours(
    notices: Sequence[Notice], config: Config, now: datetime
) -> tuple[list[Notice], datetime | None]:
    """Return the notices that may be sent now, and when the active hours let the rest go."""
    opens = next_within(config.active_hours, now, config.zone)
    due = [each for each in notices if each.topic.is_urgent or opens <= now]
    return due, opens if len(due) < len(notices) else None


def plan_delivery(
    notices: Sequence[Notice], config: Config, sent_at: Sequence[datetime], now: datetime
) -> Delivery:
    """Choose the messages to send now, applying the active hours, a rate limit and a debounce.

    `notices` must be oldest first. `sent_at` has the times of the latest messages, not counting
    replies in a chat, which are neither limited nor debounced.
    """
    due, wake_at = split_by_hours(notices, config, now)
    batches = [[each] for each in due if each.to]
    unprompted = [each for each in due if not each.to]
    recent = [at for at in sent_at if now - _MINUTE < at <= now]
    if len(recent) >= _MAX_PER_MINUTE and not all(each.topic.is_urgent for each in unprompted):
        unprompted = [each for each in unprompted if each.topic.is_urgent]
        wake_at = min(recent) + _MINUTE
    if unprompted:
        send_at = min(unprompted[-1].at + _DEBOUNCE, unprompted[0].at + _MAX_DEBOUNCE)
        if now < send_at <= now + _MAX_DEBOUNCE:
            return Delivery(batches, min(send_at, wake_at or send_at))
    return Delivery([*batches, *_batched(unprompted)], wake_at)


def _batched(unprompted: list[Notice]) -> list[list[Notice]]:
    if len(unprompted) <= _MAX_SEPARATE:
        return [[each] for each in unprompted]
    # A question keeps its own message, to be replied to, unless the burst is one of questions.
    questions = [each for each in unprompted if each.topic is Topic.QUESTION]
    separate = questions if len(questions) <= _MAX_SEPARATE else []
    separate += (each for each in unprompted if each.topic is Topic.REMINDER)
    digest = [each for each in unprompted if each not in separate]
    return [*([each] for each in separate), *filter(None, [digest])]
