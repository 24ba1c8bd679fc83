"""Defines a watch's saved state, and decides when the changes that it has seen are reported."""

from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from hermit.model.backoff import backoff
from hermit.model.board import Board
from hermit.model.cards.events import QUEUED
from hermit.model.cards.graph import Roots
from hermit.model.fields.field_types import Integer, ListOf, MapOf, Nested, Text, Time, Word, key
from hermit.model.fields.past_times import is_ahead
from hermit.model.fields.records import record
from hermit.model.fields.time_format import MINUTE, rough_duration
from hermit.model.rules.permissions import lineage_under
from hermit.model.schedules.watch import Watch
from hermit.model.text import counted
from hermit.watches.changes import LineCounts

FAILURES_BEFORE_ALERT = 5
MOST_IN_A_CHAIN = 5
_LINES_REPORTED = 40
_LINES_REMEMBERED = 1000
_MOST_DEBOUNCES = 12  # or a source that never goes quiet would never be reported
_LONGEST_BACKOFF = 5 * MINUTE
_ECHO = timedelta(seconds=3)  # a change this soon after a card's end may be that card's doing
_AN_HOUR = timedelta(hours=1)


@record
class WatchState:
    """What a watch remembers: its baseline, unreported changes, past reports and failures."""

    aim: str = key(Word(), "A hash of the command or path that the baseline is from.", "")
    baseline: tuple[str, ...] | None = key(ListOf(Text()), "The last output, or the files.", None)

    waiting: LineCounts = key(Nested(LineCounts), "Changes not yet reported.", LineCounts())
    first_at: datetime | None = key(Time(), "When the first of them came.", None)
    last_at: datetime | None = key(Time(), "When the last of them came.", None)
    recent: dict[str, datetime] = key(MapOf(Time()), "When each line was new, by its hash.", {})
    repeats: int = key(Integer(), "Lines left out as repeats since the last report.", 0)

    told: tuple[datetime, ...] = key(ListOf(Time()), "When it reported in the last hour.", ())
    times_told: int = key(Integer(), "How many notices or cards it has made in all.", 0)
    card: str | None = key(Word(), "Its latest card.", None)
    making: str | None = key(Word(), "The card being created for the waiting changes.", None)
    chain: int = key(Integer(), "Cards in a row, each for changes during the one before.", 0)

    failures: int = key(Integer(), "Failures in a row.", 0)
    trouble: str | None = key(Text(), "The cause of the last failure.", None)
    failing_since: datetime | None = key(Time(), "When the failures began.", None)
    alerted_at: datetime | None = key(Time(), "When the last alert of failures was sent.", None)

    def for_target(self, aim: str) -> "WatchState":
        """Return the state for watching a target, which has no baseline if the target is new.

        Changes that were already waiting are still reported.
        """
        if aim == self.aim:
            return self
        return replace(self.recovered(), aim=aim, baseline=None, recent={}, alerted_at=None)

    def with_changes(self, seen: LineCounts, at: datetime) -> "WatchState":
        """Return the state with these changes added to those that wait to be reported."""
        if not seen.total:
            return self
        waiting = self.waiting.plus(seen, _LINES_REPORTED)
        return replace(self, waiting=waiting, first_at=self.first_at or at, last_at=at)

    def with_stream_lines(self, lines: LineCounts, at: datetime, dedupe: float) -> "WatchState":
        """Return the state with a stream's new lines added to the waiting changes.

        A line that was reported within the last `dedupe` seconds is only counted as a repeat.
        """
        if not lines.total:
            return self
        since = at - timedelta(seconds=dedupe)
        recent = {digest: when for digest, when in self.recent.items() if when > since}
        news, repeats = {}, self.repeats
        for line, count in lines.lines.items():
            digest = sha256(line.encode()).hexdigest()[:12]
            if digest in recent and line not in self.waiting.lines:
                repeats += count
            else:
                news[line] = count
                recent.setdefault(digest, at)
        recent = dict(list(recent.items())[-_LINES_REMEMBERED:])
        counted_in = replace(self, recent=recent, repeats=repeats)
        return counted_in.with_changes(replace(lines, lines=news), at)

    def after_report(self, now: datetime) -> "WatchState":
        """Return the state after the waiting changes have been reported."""
        told = (*(each for each in self.told if now - _AN_HOUR < each <= now), now)
        emptied = replace(self, waiting=LineCounts(), first_at=None, last_at=None, repeats=0)
        return replace(emptied, told=told, times_told=self.times_told + 1, making=None)

    def failing(self, trouble: str, now: datetime) -> "WatchState":
        since = self.failing_since or now
        return replace(self, failures=self.failures + 1, trouble=trouble, failing_since=since)

    def recovered(self) -> "WatchState":
        return replace(self, failures=0, trouble=None, failing_since=None)

    def backoff(self, watch: Watch) -> timedelta:
        """Return how long to wait before the next try, after the current run of failures."""
        longest = max(_LONGEST_BACKOFF, watch.every or 0)
        return timedelta(seconds=backoff(self.failures, first=2.0, longest=longest))

    def owes_alert(self, now: datetime) -> bool:
        """Return whether the operator should now be alerted that the watch keeps failing.

        There is one alert for each run of failures, and at most one an hour for a watch that keeps
        failing and recovering.
        """
        if self.failures < FAILURES_BEFORE_ALERT or self.failing_since is None:
            return False
        if self.alerted_at is None or is_ahead(self.alerted_at, now):
            return True
        return self.alerted_at < min(self.failing_since, now - _AN_HOUR)


class OwnWork(NamedTuple):
    """The progress of a watch's latest card, together with the cards that its worker created."""

    open_card: str | None  # one of those cards that is still in the queue
    ended_at: datetime | None  # when the last of them left the queue


def own_work(board: Board, watch_state: WatchState, now: datetime) -> OwnWork:
    """Return the progress of a watch's latest card, and of the cards that it created."""
    if watch_state.card is None:
        return OwnWork(None, None)
    first, roots = watch_state.card, Roots(board)
    made = {first, *(each.first_id for each in board.cards.values() if each.flow_run == first)}
    family = [each for each in board.cards.values() if lineage_under(each)[0] in made]
    failed = {each.id for each in family if each.has_failed and each.flow_run}
    queued = (each.id for each in family if each.status in QUEUED)
    if unfinished := [id for id in queued if not (failed and roots.of(id) in failed)]:
        return OwnWork(unfinished[0], None)
    arrivals = (each.tally.arrival for each in family)
    ends = (each.at for each in arrivals if each and not is_ahead(each.at, now))
    return OwnWork(None, max(ends, default=None))


def is_echo(watch_state: WatchState, work: OwnWork) -> bool:
    """Return whether the watch's own card may have caused all the waiting changes.

    Nothing shows who made a change, so this is judged by the time alone.
    """
    return bool(
        work.ended_at and watch_state.last_at and watch_state.last_at <= work.ended_at + _ECHO
    )


class WatchDelay(NamedTuple):
    """The reason why a watch does not report its waiting changes yet, and until when."""

    cause: str
    until: datetime | None = None
    is_loop: bool = False  # the watch's own cards seem to keep triggering it


def report_delay(
    board: Board, watch: Watch, watch_state: WatchState, now: datetime
) -> WatchDelay | None:
    """Return why a watch's waiting changes cannot be reported now, or None if they can."""
    if watch.makes_cards and (hold := _card_delay(board, watch_state, now)):
        return hold
    if (free_at := _limited_until(watch, watch_state, now)) and free_at > now:
        return WatchDelay(f"it has reached its limit of {watch.max_per_hour} an hour", free_at)
    if (quiet_at := _quiet_at(watch, watch_state)) > now >= (watch_state.last_at or now):
        return WatchDelay("more may follow", quiet_at)
    return None


def _card_delay(board: Board, watch_state: WatchState, now: datetime) -> WatchDelay | None:
    """Return why a watch cannot make a card now: a pause, an unfinished card or a loop."""
    if pause := board.pause(now):
        return WatchDelay("the home is paused", pause[1].until)
    work = own_work(board, watch_state, now)
    if work.open_card:
        return WatchDelay(f"its card {work.open_card} is not finished")
    if work.ended_at and watch_state.chain >= MOST_IN_A_CHAIN and is_echo(watch_state, work):
        if now <= work.ended_at + _ECHO:
            return WatchDelay("more may follow", work.ended_at + 2 * _ECHO)
        cause = f"each of its last {watch_state.chain} cards changed what it watches, or seemed to"
        return WatchDelay(f"{cause}, so the next waits for a change from elsewhere", is_loop=True)
    return None


def _quiet_at(watch: Watch, watch_state: WatchState) -> datetime:
    """Return when the debounce of the waiting changes ends."""
    assert watch_state.first_at and watch_state.last_at
    debounce = timedelta(seconds=watch.debounce)
    return min(watch_state.last_at + debounce, watch_state.first_at + _MOST_DEBOUNCES * debounce)


def _limited_until(watch: Watch, watch_state: WatchState, now: datetime) -> datetime | None:
    """Return when the watch's hourly rate limit allows another report, if it was reached."""
    told = [each for each in watch_state.told if each <= now]  # the clock may have been set back
    return told[-watch.max_per_hour] + _AN_HOUR if len(told) >= watch.max_per_hour else None


def remarks(watch: Watch, watch_state: WatchState, now: datetime) -> list[str]:
    """Return sentences for a report on what the rate limit delayed, and on omitted repeats."""
    sentences = []
    free_at = _limited_until(watch, watch_state, now)
    if free_at and watch_state.first_at and free_at > _quiet_at(watch, watch_state):
        changes = counted(watch_state.waiting.total, "change")
        held = f"{changes} for {rough_duration(now - watch_state.first_at)}"
        sentences.append(f"Its limit of {watch.max_per_hour} an hour held back {held}.")
    if watch_state.repeats:
        sentences.append(
            f"It left out {counted(watch_state.repeats, 'repeat')} of lines reported before."
        )
    return sentences
