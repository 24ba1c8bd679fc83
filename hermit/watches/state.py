"""Where a watch has got to, and when what it has seen may be told."""

from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from hermit.model.backoff import backoff
from hermit.model.board import Board
from hermit.model.cards.events import QUEUED
from hermit.model.fields.field_types import Integer, ListOf, MapOf, Nested, Text, Time, Word, key
from hermit.model.fields.past_times import is_ahead
from hermit.model.fields.records import record
from hermit.model.fields.time_format import MINUTE, roughly
from hermit.model.rules.permissions import lineage_under
from hermit.model.schedules.watch import Watch
from hermit.model.schedules.watch_source import WatchOutput
from hermit.model.text import counted
from hermit.watches.changes import LineCounts

FAILURES_BEFORE_ALERT = 5
MOST_IN_A_CHAIN = 5
_LINES_TOLD = 40
_LINES_REMEMBERED = 1000
_MOST_DEBOUNCES = 12  # or what never goes quiet would never be told
_LONGEST_BACKOFF = 5 * MINUTE
_ECHO = timedelta(seconds=3)  # a change this soon after a card's end may be that card's doing
_AN_HOUR = timedelta(hours=1)


@record
class WatchState:
    aim: str = key(Word(), "A hash of what is watched. The baseline is of that.", "")
    baseline: tuple[str, ...] | None = key(ListOf(Text()), "The last output, or the files.", None)

    waiting: LineCounts = key(Nested(LineCounts), "Changes that have not been told.", LineCounts())
    first_at: datetime | None = key(Time(), "When the first of them came.", None)
    last_at: datetime | None = key(Time(), "And the last.", None)
    recent: dict[str, datetime] = key(MapOf(Time()), "When each line was new, by its hash.", {})
    repeats: int = key(Integer(), "Lines left out as repeats since it last told.", 0)

    told: tuple[datetime, ...] = key(ListOf(Time()), "The last hour's notices or cards.", ())
    times_told: int = key(Integer(), "How many there have been in all.", 0)
    card: str | None = key(Word(), "Its latest card.", None)
    making: str | None = key(Word(), "What waits has been told if this card exists.", None)
    chain: int = key(Integer(), "Cards in a row, each for changes during the one before.", 0)

    failures: int = key(Integer(), "In a row.", 0)
    trouble: str | None = key(Text(), "The last of them.", None)
    failing_since: datetime | None = key(Time(), "The first of them.", None)
    alerted_at: datetime | None = key(Time(), "When failures were last told.", None)

    def aimed_at(self, aim: str) -> "WatchState":
        """Another command or path begins with a new baseline. What waits is still told."""
        if aim == self.aim:
            return self
        return replace(self.recovered(), aim=aim, baseline=None, recent={}, alerted_at=None)

    def seeing(self, seen: LineCounts, at: datetime) -> "WatchState":
        if not seen.total:
            return self
        waiting = self.waiting.plus(seen, _LINES_TOLD)
        return replace(self, waiting=waiting, first_at=self.first_at or at, last_at=at)

    def hearing(self, heard: LineCounts, at: datetime, dedupe: float) -> "WatchState":
        """A stream's lines. One that was told lately is only counted."""
        if not heard.total:
            return self
        since = at - timedelta(seconds=dedupe)
        recent = {digest: when for digest, when in self.recent.items() if when > since}
        news, repeats = {}, self.repeats
        for line, count in heard.lines.items():
            digest = sha256(line.encode()).hexdigest()[:12]
            if digest in recent and line not in self.waiting.lines:
                repeats += count
            else:
                news[line] = count
                recent.setdefault(digest, at)
        recent = dict(list(recent.items())[-_LINES_REMEMBERED:])
        counted_in = replace(self, recent=recent, repeats=repeats)
        return counted_in.seeing(replace(heard, lines=news), at)

    def having_told(self, now: datetime) -> "WatchState":
        told = (*(each for each in self.told if now - _AN_HOUR < each <= now), now)
        emptied = replace(self, waiting=LineCounts(), first_at=None, last_at=None, repeats=0)
        return replace(emptied, told=told, times_told=self.times_told + 1, making=None)

    def failing(self, trouble: str, now: datetime) -> "WatchState":
        since = self.failing_since or now
        return replace(self, failures=self.failures + 1, trouble=trouble, failing_since=since)

    def recovered(self) -> "WatchState":
        return replace(self, failures=0, trouble=None, failing_since=None)

    def backoff(self, watch: Watch) -> timedelta:
        longest = max(_LONGEST_BACKOFF, watch.every or 0)
        return timedelta(seconds=backoff(self.failures, first=2.0, longest=longest))

    def owes_alert(self, now: datetime) -> bool:
        """Once for each run of failures, and hourly at most for what keeps coming and going."""
        if self.failures < FAILURES_BEFORE_ALERT or self.failing_since is None:
            return False
        if self.alerted_at is None or is_ahead(self.alerted_at, now):
            return True
        return self.alerted_at < min(self.failing_since, now - _AN_HOUR)


class OwnWork(NamedTuple):
    """A watch's latest card, with the cards that its worker created."""

    open_card: str | None
    ended_at: datetime | None


def own_work(board: Board, watch_state: WatchState, now: datetime) -> OwnWork:
    if watch_state.card is None:
        return OwnWork(None, None)
    family = [each for each in board.cards.values() if lineage_under(each)[0] == watch_state.card]
    if unfinished := [each.id for each in family if each.status in QUEUED]:
        return OwnWork(unfinished[0], None)
    arrivals = (each.tally.arrival for each in family)
    ends = (each.at for each in arrivals if each and not is_ahead(each.at, now))
    return OwnWork(None, max(ends, default=None))


def is_echo(watch_state: WatchState, work: OwnWork) -> bool:
    """Whether its own card may have caused all that waits. Nothing shows who made a change."""
    return bool(
        work.ended_at and watch_state.last_at and watch_state.last_at <= work.ended_at + _ECHO
    )


class WatchDelay(NamedTuple):
    cause: str
    until: datetime | None = None
    is_loop: bool = False


def hold_on(
    board: Board, watch: Watch, watch_state: WatchState, now: datetime
) -> WatchDelay | None:
    """Why the changes that wait are not told now."""
    if watch.makes is WatchOutput.CARD and (hold := _hold_on_card(board, watch_state, now)):
        return hold
    if (free_at := _limited_until(watch, watch_state, now)) and free_at > now:
        return WatchDelay(f"it has reached its limit of {watch.max_per_hour} an hour", free_at)
    if (quiet_at := _quiet_at(watch, watch_state)) > now >= (watch_state.last_at or now):
        return WatchDelay("more may follow", quiet_at)
    return None


def _hold_on_card(board: Board, watch_state: WatchState, now: datetime) -> WatchDelay | None:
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
    assert watch_state.first_at and watch_state.last_at
    debounce = timedelta(seconds=watch.debounce)
    return min(watch_state.last_at + debounce, watch_state.first_at + _MOST_DEBOUNCES * debounce)


def _limited_until(watch: Watch, watch_state: WatchState, now: datetime) -> datetime | None:
    told = [each for each in watch_state.told if each <= now]  # the clock may have been set back
    return told[-watch.max_per_hour] + _AN_HOUR if len(told) >= watch.max_per_hour else None


def remarks(watch: Watch, watch_state: WatchState, now: datetime) -> list[str]:
    """On what was held back or left out."""
    said = []
    free_at = _limited_until(watch, watch_state, now)
    if free_at and watch_state.first_at and free_at > _quiet_at(watch, watch_state):
        changes = counted(watch_state.waiting.total, "change")
        held = f"{changes} for {roughly(now - watch_state.first_at)}"
        said.append(f"Its limit of {watch.max_per_hour} an hour held back {held}.")
    if watch_state.repeats:
        said.append(f"It left out {counted(watch_state.repeats, 'repeat')} of lines told before.")
    return said
