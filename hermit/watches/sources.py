"""Provides the two sources of a watch's changes: a running stream, and repeated samples."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from hermit.model.errors import Refusal
from hermit.model.fields.time_format import MINUTE, rough_duration
from hermit.model.schedules.watch import Watch
from hermit.model.text import head
from hermit.routines.probe import ProbeEnvironment, setting_for
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.supervisor.child_process import WATCH_VARIABLE
from hermit.watches.changes import LONGEST_LINE, LineCounts, file_changes, output_changes
from hermit.watches.path_events import PathEvents
from hermit.watches.samples import PathScan, Poll, Sample, home_records_filter
from hermit.watches.state import WatchState, own_work
from hermit.watches.stream import Stream

_STEADY_AFTER = timedelta(seconds=30)
_BETWEEN_SCANS = timedelta(seconds=1)
_SCAN_EVERY = 5 * MINUTE  # in case an event was missed


def mark_of(home: Home) -> str:
    """Return the prefix of the environment marker that identifies this home's watch commands."""
    return f"{home.outside.name}/"


def _environment(state: HomeState, name: str, watch: Watch) -> ProbeEnvironment:
    environment = setting_for(state, watch.card(name))
    mark = {WATCH_VARIABLE: f"{mark_of(state.home)}{name}/"}
    return environment._replace(env=environment.env | mark)


class Follower:
    """The source of a `stream` watch. It keeps the command running, with back-off on failure."""

    is_busy = False

    def __init__(self, name: str, watch: Watch, wake: Callable[[], None]) -> None:
        self.wake_at: datetime | None = None
        self._name, self._watch, self._wake = name, watch, wake
        self._stream: Stream | None = None
        self._started_at: datetime | None = None

    def collect(self, state: HomeState, watch_state: WatchState, *, may_start: bool) -> WatchState:
        """Return the watch's state with the stream's new lines, and start the stream if due."""
        now, stream = state.now, self._stream
        if stream and self._started_at:
            ending = stream.ending  # read first, so that its last lines are taken
            watch_state = watch_state.with_stream_lines(stream.take(), now, self._watch.dedupe)
            if now >= self._started_at + _STEADY_AFTER:
                watch_state, self.wake_at = watch_state.recovered(), None
            return self._fail(self.close(watch_state, now), ending, now) if ending else watch_state
        if not may_start:
            self.wake_at = None
        elif self.wake_at is None or not now < self.wake_at < now + timedelta(days=1):
            try:
                environment = _environment(state, self._name, self._watch)
            except (Refusal, OSError) as error:
                return self._fail(watch_state, f"cannot run: {error}", now)
            self._stream, self._started_at = Stream(self._watch, environment, self._wake), now
            self.wake_at = now + _STEADY_AFTER if watch_state.failures else None
        return watch_state

    def close(self, watch_state: WatchState, now: datetime) -> WatchState:
        """Stop the stream, and return the watch's state with its last lines."""
        stream, self._stream = self._stream, None
        if stream is None:
            return watch_state
        stream.stop()
        return watch_state.with_stream_lines(stream.take(), now, self._watch.dedupe)

    def _fail(self, watch_state: WatchState, trouble: str, now: datetime) -> WatchState:
        watch_state = watch_state.failing(trouble, now)
        self.wake_at = now + watch_state.backoff(self._watch)
        return watch_state


class Sampler:
    """The source of a `poll` or `path` watch. It compares each sample with the one before."""

    def __init__(self, name: str, watch: Watch, wake: Callable[[], None], home: Home) -> None:
        self.wake_at: datetime | None = None
        self._name, self._watch, self._wake = name, watch, wake
        self._is_ignored = home_records_filter(home)
        self._events = PathEvents(wake, self._is_ignored)
        self._taking: Poll | PathScan | None = None
        self._started_at: datetime | None = None
        self._as_of: datetime | None = None  # the time to record for this sample's changes

    @property
    def is_busy(self) -> bool:
        return self._taking is not None

    def collect(self, state: HomeState, watch_state: WatchState, *, may_start: bool) -> WatchState:
        """Return the watch's state with a finished sample's changes, and start the next if due."""
        now, self.wake_at = state.now, None
        if self._taking:
            if (sample := self._taking.sample) is None:
                return self._await_scan(state, watch_state) if self._watch.path else watch_state
            self._taking, watch_state = None, self._compare(watch_state, sample, now)
        if not may_start:
            return watch_state
        # Sample as soon as the watch's card ends, to separate its changes from later ones.
        ended_at, last = own_work(state.board, watch_state, now).ended_at, self._started_at
        follows_card = bool(last and ended_at and last < ended_at <= now)
        if follows_card or self._due_at(watch_state, now) <= now:
            self._started_at, self._as_of = now, ended_at if follows_card else now
            watch_state = self._start(state, watch_state)
        self.wake_at = None if self._taking else self._due_at(watch_state, now)
        return watch_state

    def close(self, watch_state: WatchState, now: datetime) -> WatchState:
        self._events.close()
        if self._taking:
            self._taking.stop()
        return watch_state

    def _await_scan(self, state: HomeState, watch_state: WatchState) -> WatchState:
        """Count a failure each time that a running scan exceeds the time limit.

        A scan that hangs cannot be stopped, so it is left running.
        """
        assert self._started_at
        limit = timedelta(seconds=state.board.config.precheck_timeout)
        if state.now >= self._started_at + limit:
            self._started_at = state.now
            watch_state = watch_state.failing(
                f"takes over {rough_duration(limit)} to scan", state.now
            )
        self.wake_at = self._started_at + limit
        return watch_state

    def _due_at(self, watch_state: WatchState, now: datetime) -> datetime:
        last = self._started_at
        if last is None or last > now:
            return now
        if watch_state.failures:
            return last + watch_state.backoff(self._watch)
        if self._events.hinted:
            return last + _BETWEEN_SCANS
        return last + timedelta(seconds=self._watch.every or _SCAN_EVERY)

    def _start(self, state: HomeState, watch_state: WatchState) -> WatchState:
        watch = self._watch
        try:
            environment = _environment(state, self._name, watch)
        except (Refusal, OSError) as error:
            return watch_state.failing(f"cannot be looked at: {error}", state.now)
        if watch.poll:
            self._taking = Poll(watch, environment, state.board.config.precheck_timeout, self._wake)
        else:
            self._events.hinted = False
            self._taking = PathScan(watch, environment, self._events, self._is_ignored, self._wake)
        return watch_state

    def _compare(self, watch_state: WatchState, sample: Sample, now: datetime) -> WatchState:
        """Return the watch's state with a sample as its baseline, and any changes as waiting."""
        if sample.trouble:
            return watch_state.failing(sample.trouble, now)
        before, watch_state = (
            watch_state.baseline,
            replace(watch_state.recovered(), baseline=sample.lines),
        )
        if before is None or before == sample.lines:
            return watch_state
        if self._watch.poll:
            changes = output_changes(before, sample.lines)
        else:
            changes = list(filter(self._watch.wants, file_changes(before, sample.lines)))
        seen = LineCounts(lines=Counter(head(line, LONGEST_LINE) for line in changes))
        return watch_state.with_changes(seen, self._as_of or now)
