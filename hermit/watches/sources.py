"""Keeping one watch's stream running, or its samples coming. Each adds to the watch's lookout."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from hermit.model.errors import Refusal
from hermit.model.fields.time_format import MINUTE, roughly
from hermit.model.schedules.watch import Watch
from hermit.model.text import head
from hermit.routines.probe import ProbeEnvironment, setting_for
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.supervisor.child_process import MARK
from hermit.watches.changes import LONGEST_LINE, LineCounts, file_changes, output_changes
from hermit.watches.path_events import PathEvents
from hermit.watches.samples import PathScan, Poll, Sample, own_records
from hermit.watches.state import WatchState, own_work
from hermit.watches.stream import Stream

_STEADY_AFTER = timedelta(seconds=30)
_BETWEEN_SCANS = timedelta(seconds=1)
_SCAN_EVERY = 5 * MINUTE  # in case an event was missed


def mark_of(home: Home) -> str:
    """What the marks of all this home's watches begin with."""
    return f"{home.outside.name}/"


def _setting(survey: HomeState, name: str, watch: Watch) -> ProbeEnvironment:
    setting = setting_for(survey, watch.card(name))
    return setting._replace(env=setting.env | {MARK: f"{mark_of(survey.home)}{name}/"})


class Follower:
    is_busy = False

    def __init__(self, name: str, watch: Watch, wake: Callable[[], None]) -> None:
        self.wake_at: datetime | None = None
        self._name, self._watch, self._wake = name, watch, wake
        self._stream: Stream | None = None
        self._started_at: datetime | None = None

    def look(self, survey: HomeState, lookout: WatchState, *, may_start: bool) -> WatchState:
        now, stream = survey.now, self._stream
        if stream and self._started_at:
            ending = stream.ending  # read first, so that its last lines are taken
            lookout = lookout.hearing(stream.take(), now, self._watch.dedupe)
            if now >= self._started_at + _STEADY_AFTER:
                lookout, self.wake_at = lookout.recovered(), None
            return self._fail(self.close(lookout, now), ending, now) if ending else lookout
        if not may_start:
            self.wake_at = None
        elif self.wake_at is None or not now < self.wake_at < now + timedelta(days=1):
            try:
                setting = _setting(survey, self._name, self._watch)
            except (Refusal, OSError) as error:
                return self._fail(lookout, f"cannot run: {error}", now)
            self._stream, self._started_at = Stream(self._watch, setting, self._wake), now
            self.wake_at = now + _STEADY_AFTER if lookout.failures else None
        return lookout

    def close(self, lookout: WatchState, now: datetime) -> WatchState:
        stream, self._stream = self._stream, None
        if stream is None:
            return lookout
        stream.stop()
        return lookout.hearing(stream.take(), now, self._watch.dedupe)

    def _fail(self, lookout: WatchState, trouble: str, now: datetime) -> WatchState:
        lookout = lookout.failing(trouble, now)
        self.wake_at = now + lookout.backoff(self._watch)
        return lookout


class Sampler:
    def __init__(self, name: str, watch: Watch, wake: Callable[[], None], home: Home) -> None:
        self.wake_at: datetime | None = None
        self._name, self._watch, self._wake = name, watch, wake
        self._is_ignored = own_records(home)
        self._events = PathEvents(wake, self._is_ignored)
        self._taking: Poll | PathScan | None = None
        self._started_at: datetime | None = None
        self._as_of: datetime | None = None  # when the changes in the sample in hand came

    @property
    def is_busy(self) -> bool:
        return self._taking is not None

    def look(self, survey: HomeState, lookout: WatchState, *, may_start: bool) -> WatchState:
        now, self.wake_at = survey.now, None
        if self._taking:
            if (sample := self._taking.sample) is None:
                return self._await_scan(survey, lookout) if self._watch.path else lookout
            self._taking, lookout = None, self._compare(lookout, sample, now)
        if not may_start:
            return lookout
        # A look right after its own card tells that card's changes from later ones.
        ended_at, last = own_work(survey.board, lookout, now).ended_at, self._started_at
        follows_card = bool(last and ended_at and last < ended_at <= now)
        if follows_card or self._due_at(lookout, now) <= now:
            self._started_at, self._as_of = now, ended_at if follows_card else now
            lookout = self._start(survey, lookout)
        self.wake_at = None if self._taking else self._due_at(lookout, now)
        return lookout

    def close(self, lookout: WatchState, now: datetime) -> WatchState:
        self._events.close()
        if self._taking:
            self._taking.stop()
        return lookout

    def _await_scan(self, survey: HomeState, lookout: WatchState) -> WatchState:
        """One that hangs cannot be ended. It counts as a failure each time the limit passes."""
        assert self._started_at
        limit = timedelta(seconds=survey.board.config.precheck_timeout)
        if survey.now >= self._started_at + limit:
            self._started_at = survey.now
            lookout = lookout.failing(f"takes over {roughly(limit)} to scan", survey.now)
        self.wake_at = self._started_at + limit
        return lookout

    def _due_at(self, lookout: WatchState, now: datetime) -> datetime:
        last = self._started_at
        if last is None or last > now:
            return now
        if lookout.failures:
            return last + lookout.backoff(self._watch)
        if self._events.hinted:
            return last + _BETWEEN_SCANS
        return last + timedelta(seconds=self._watch.every or _SCAN_EVERY)

    def _start(self, survey: HomeState, lookout: WatchState) -> WatchState:
        watch = self._watch
        try:
            setting = _setting(survey, self._name, watch)
        except (Refusal, OSError) as error:
            return lookout.failing(f"cannot be looked at: {error}", survey.now)
        if watch.poll:
            self._taking = Poll(watch, setting, survey.board.config.precheck_timeout, self._wake)
        else:
            self._events.hinted = False
            self._taking = PathScan(watch, setting, self._events, self._is_ignored, self._wake)
        return lookout

    def _compare(self, lookout: WatchState, sample: Sample, now: datetime) -> WatchState:
        if sample.trouble:
            return lookout.failing(sample.trouble, now)
        before, lookout = lookout.baseline, replace(lookout.recovered(), baseline=sample.lines)
        if before is None or before == sample.lines:
            return lookout
        if self._watch.poll:
            changes = output_changes(before, sample.lines)
        else:
            changes = list(filter(self._watch.wants, file_changes(before, sample.lines)))
        seen = LineCounts(lines=Counter(head(line, LONGEST_LINE) for line in changes))
        return lookout.seeing(seen, self._as_of or now)
