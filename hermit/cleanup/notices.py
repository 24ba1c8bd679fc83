"""Tells the operator what a cleanup will remove and cannot make again, and decides when it may.

One notice is open at a time. What it names may go a week after it has reached the operator.
A clock can be wrong, so cleanups must also have run on several days since.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from hermit.cleanup.candidates import Candidate
from hermit.model.fields.time_format import format_time
from hermit.model.notice import Notice, Topic
from hermit.model.sessions.fingerprint import digest
from hermit.model.text import byte_size, counted, one_line
from hermit.store.local import outbox
from hermit.store.local.cleanup_state import Announcement
from hermit.store.scan.home_state import HomeState

TIME_TO_ACT = timedelta(days=7)
DAYS_TO_SEE = 5
_ABOUT_A_DAY = timedelta(hours=20)
_LOGS_EVERY = timedelta(days=30)  # logs always grow old, and must not make a notice every week
_MOST_NAMED = 10
_KEEP = "hermit home.keep"


def is_valid(state: HomeState, announced: Announcement) -> bool:
    """Return whether a notice still counts. If not, what it names must be announced again.

    One that is no longer on record may never have been seen. One that is dated in the future, by a
    wrong clock, would hold up every later one.
    """
    notice = announced.notice
    latest = max(notice.at, outbox.delivered_at(state.home, notice) or notice.at)
    return outbox.is_known(state.home, notice) and latest <= state.now + _ABOUT_A_DAY


def with_today_counted(state: HomeState, announced: Announcement) -> Announcement:
    """Count this cleanup's day, unless it is counted already or the notice is not delivered."""
    is_new_day = abs(state.now - (announced.seen_at or announced.notice.at)) >= _ABOUT_A_DAY
    if not (is_new_day and removal_time(state, announced)):
        return announced
    return replace(announced, days_seen=announced.days_seen + 1, seen_at=state.now)


def removal_time(state: HomeState, announced: Announcement) -> datetime | None:
    """Return from when what a notice names may go, or None while a channel has yet to deliver it.

    Without a channel, the notice has been on the board and in `status` since it was posted.
    """
    notice, channels = announced.notice, state.board.config.channels
    delivered_at = outbox.delivered_at(state.home, notice)
    if not delivered_at and channels and (channels.bots or channels.push):
        return None
    end_of_week = max(delivered_at or notice.at, notice.at) + TIME_TO_ACT
    days_left = DAYS_TO_SEE - announced.days_seen
    return max(end_of_week, state.now + timedelta(days=days_left)) if days_left > 0 else end_of_week


def is_worth_a_notice(found: Sequence[Candidate], last_at: datetime | None, now: datetime) -> bool:
    """Return whether these things call for a notice now, given when the last one was posted."""
    is_time_for_logs = last_at is None or abs(now - last_at) >= _LOGS_EVERY
    return any(each.kind != "log" or is_time_for_logs for each in found)


def announce(state: HomeState, sizes: dict[Candidate, int]) -> Announcement:
    """Post the notice that names these things, each of which is given with its size."""
    logs = sorted(each.name for each in sizes if each.kind == "log")
    others = sorted((each for each in sizes if each.kind != "log"), key=lambda each: -sizes[each])
    day = (state.now + TIME_TO_ACT).astimezone(state.board.config.zone).date()
    total = byte_size(sum(sizes.values()))
    lines = [f"From {day}, Hermit will remove {total} unless you run `{_KEEP}`."]
    lines.append("It cannot make these again:")
    lines += [
        one_line(f"- The {each.kind} {each.name}: {each.reason}", 300)
        for each in others[:_MOST_NAMED]
    ]
    if len(others) > _MOST_NAMED:
        lines.append(f"- {len(others) - _MOST_NAMED:,} more worktrees or branches")
    if logs:
        last = datetime.fromisoformat(logs[-1][:8]).date()
        lines.append(
            f"- The logs of {counted(len(logs), 'session')} of finished cards, up to {last}"
        )
    lines.append("`hermit board.gc --dry-run` lists them all.")
    stamps = {each.path: each.stamp for each in sizes}
    notice = Notice(
        at=state.now,
        topic=Topic.CLEANUP,
        text="\n".join(lines),
        fix=_KEEP,
        key=f"cleanup {format_time(state.now)} {digest(sorted(stamps))}",
    )
    outbox.post(state.home, notice)
    return Announcement(notice=notice, stamps=stamps)
