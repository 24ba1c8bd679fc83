"""Which notices go when, and which go together."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from hermit.model.notice import Notice, Topic
from hermit.model.settings.active_hours import next_within
from hermit.model.settings.config import Config

_MOST_APART = 3  # more than these at once become a digest
_QUIET = timedelta(seconds=0.7)  # a burst is over after this
_LONGEST_GATHERING = timedelta(seconds=5)
_MOST_A_MINUTE = 5
_MINUTE = timedelta(minutes=1)


class Delivery(NamedTuple):
    parcels: list[list[Notice]]  # one of several notices is a digest
    wake_at: datetime | None


def split_by_hours(
    notices: Sequence[Notice], config: Config, now: datetime
) -> tuple[list[Notice], datetime | None]:
    """Those that may go now, and when the rest may."""
    opens = next_within(config.active_hours, now, config.zone)
    due = [each for each in notices if each.topic.is_urgent or opens <= now]
    return due, opens if len(due) < len(notices) else None


def plan_delivery(
    notices: Sequence[Notice], config: Config, sent_at: Sequence[datetime], now: datetime
) -> Delivery:
    """`notices` are oldest first. `sent_at` has the times of the latest parcels, but for chat's."""
    due, wake_at = split_by_hours(notices, config, now)
    parcels = [[each] for each in due if each.to]
    news = [each for each in due if not each.to]
    recent = [at for at in sent_at if now - _MINUTE < at <= now]
    if len(recent) >= _MOST_A_MINUTE and not all(each.topic.is_urgent for each in news):
        news = [each for each in news if each.topic.is_urgent]
        wake_at = min(recent) + _MINUTE
    if news:
        gathered_at = min(news[-1].at + _QUIET, news[0].at + _LONGEST_GATHERING)
        if now < gathered_at <= now + _LONGEST_GATHERING:
            return Delivery(parcels, min(gathered_at, wake_at or gathered_at))
    return Delivery([*parcels, *_packed(news)], wake_at)


def _packed(news: list[Notice]) -> list[list[Notice]]:
    if len(news) <= _MOST_APART:
        return [[each] for each in news]
    # A question keeps its own message, to be replied to, unless the burst is one of questions.
    questions = [each for each in news if each.topic is Topic.QUESTION]
    apart = questions if len(questions) <= _MOST_APART else []
    return [*([each] for each in apart), [each for each in news if each not in apart]]
