"""The watcher's main loop: take a step, handle any failure, and sleep until there is more to do.

The loop holds no state that a restart would lose.
"""

import os
import signal
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

from hermit.actions.commands import require_operator
from hermit.dispatch.dispatcher import Dispatcher
from hermit.model.cards.card import Entry
from hermit.model.errors import Refusal
from hermit.model.fields.time_format import format_time
from hermit.model.notice import Notice, Topic
from hermit.model.rules.routing import Route
from hermit.model.text import one_line
from hermit.store.git.git_busy import GitBusy
from hermit.store.home import Home
from hermit.store.home_version import require_known
from hermit.store.local import outbox
from hermit.store.local.watcher_status import WatcherState, WatcherStatusFiles
from hermit.store.scan.files import Raced
from hermit.store.scan.hinted_scan import HintedScanner
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import HomeBusy, clock
from hermit.system import locks
from hermit.watcher import handover
from hermit.watcher.file_events import FileEvents
from hermit.watcher.jobs import PeriodicJobs
from hermit.watcher.new_code import WRITING_PACKAGES, NewCode, import_all
from hermit.watcher.service import installing
from hermit.watcher.step import Stepper, StepResult
from hermit.workers.saved_proxies import use_saved_proxies
from hermit.workers.standby import Supervisors
from hermit.workers.up_to_date import Verdict

RESCAN_EVERY = 30.0
# A full rescan checks every file, so a large home gets one less often.
_FILES_A_SECOND, _LONGEST_RESCAN_INTERVAL = 30, 300.0
_LONGEST_SLEEP = 60.0  # well under the time after which a silent watcher counts as hung
ALARM_AFTER = 900.0  # seconds for which the watcher is stalled before the operator is told
_POLL, _SLOWEST_POLL = 1.0, 5.0
_SOON = timedelta(seconds=0.1)
_POLLING_SHARE = 0.05  # of a processor; a large board is polled less often
_RACES_BEFORE_TROUBLE = 30
_COMMITS_BEFORE_TROUBLE = 10
_HEAD = "git's HEAD"  # how a race with a commit is named
_QUIET_WAIT = 2.0  # a wait for git that is shorter than this is not logged
_FAILURES_BEFORE_GIVING_UP = 3  # with --until-idle

LogLine = Callable[[str], None]


def run(home: Home, log: LogLine, *, until_idle: bool = False) -> None:
    """Run a home's watcher in this process, until it is stopped.

    With `until_idle`, return as soon as nothing is left to do. Without it, the process restarts
    itself when Hermit is upgraded.
    """
    require_operator()
    require_known(home.root)
    use_saved_proxies(home)
    code = NewCode(home.root)
    if not until_idle:
        # Import these now. After an upgrade, a lazy import would load the new version's module
        # into this old process, where it could rewrite a card.
        import_all(*WRITING_PACKAGES)
        _reinstall_if_moved(home, log)
    with _watcher_lock(home, until_idle) as lock:
        with ExitStack() as stack:
            index = stack.enter_context(Index(home))
            supervisors = stack.enter_context(Supervisors(home))
            events = stack.enter_context(FileEvents(home, log))
            index.scanner = HintedScanner(home, index.cache, events.take_names)
            dispatcher = (
                Dispatcher(supervisors)
                if until_idle
                else _UpgradeAwareDispatcher(supervisors, code)
            )
            jobs = stack.enter_context(
                closing(PeriodicJobs.all(events.wake, until_idle=until_idle))
            )
            stepper = Stepper(index, dispatcher, 0.0 if until_idle else None, log, jobs)
            loop = _Loop(index, lock, events, stepper, supervisors, code, log)
            loop.run(until_idle)
        if not until_idle:
            loop.restart_unless_stopped()
    if until_idle and dispatcher.missing_agent:
        raise Refusal(dispatcher.missing_agent)


def _reinstall_if_moved(home: Home, log: LogLine) -> None:
    try:
        if installing.follow_move(home):
            log("this home was moved, and its scheduler now looks for it here")
    except (Refusal, OSError) as error:
        log(f"this home was moved, and needs `hermit watcher.install` again: {error}")


@contextmanager
def _watcher_lock(home: Home, until_idle: bool) -> Iterator[int]:
    """Hold the lock that allows one watcher for each home, and yield its file descriptor."""
    presence = WatcherStatusFiles(home.private)
    lock = handover.inherited_lock(presence.lock)
    if lock is None:
        # Wait briefly: a command that checks whether a watcher runs holds the lock for a moment.
        lock = locks.acquire(presence.lock, patience=0.5)
    else:
        handover.reap_inherited_children()
    if lock is None:
        first = presence.running() or WatcherState()
        cause = f"a watcher is already running in {home.root} (pid {first.pid or 'unknown'})"
        raise Refusal(f"{cause}; `hermit watcher.stop` stops it")
    try:
        presence.beat()
        presence.announce(WatcherState(pid=os.getpid(), until_idle=until_idle))
        yield lock
    finally:
        os.close(lock)


class _UpgradeAwareDispatcher(Dispatcher):
    """A dispatcher that starts no session once Hermit's own files have changed.

    The session's supervisor would run the new code, while this process still runs the old.
    """

    def __init__(self, supervisors: Supervisors, code: NewCode) -> None:
        super().__init__(supervisors)
        self._code = code

    def claim(
        self,
        draft: Draft,
        entry: Entry,
        route: Route,
        unless_committed: ExitStack,
        verdict: Verdict | None = None,
    ) -> None:
        self._code.check()
        if not self._code.has_changed:
            super().claim(draft, entry, route, unless_committed, verdict)


class _Loop:
    """Repeats the watcher's step, and keeps track of failures, waits and signals between steps."""

    def __init__(
        self,
        index: Index,
        lock: int,
        events: FileEvents,
        stepper: Stepper,
        supervisors: Supervisors,
        code: NewCode,
        log: LogLine,
    ) -> None:
        self._index, self._home = index, index.home
        self._lock, self._presence = lock, WatcherStatusFiles(index.home.private)
        self._events, self._stepper = events, stepper
        self._supervisors, self._code, self._log = supervisors, code, log
        self._state = WatcherState(pid=os.getpid(), started_at=format_time(clock()))
        self._stopping, self._is_looping = False, True
        self._rescan_at = 0.0
        self._failures = 0
        self._races: Counter[str] = Counter()  # by path, since the last successful step
        self._foreign_commits: set[str | None] = set()  # seen since that step too
        self._waiting_since: float | None = None
        self._last_logged: str | None = None
        self._alarm_at: float | None = None

    def run(self, until_idle: bool) -> None:
        """Take steps until the watcher is idle, is stopped, or has new code to restart on."""
        try:
            self._run(until_idle)
        finally:
            self._is_looping = False

    def _run(self, until_idle: bool) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._stop)
        self._state = replace(self._state, until_idle=until_idle)
        self._presence.announce(self._state)
        if not until_idle:
            self._log(f"watching {self._home.root} (pid {os.getpid()})")
        while not self._stopping:
            self._require_home()
            self._presence.beat()
            if not until_idle and self._code.is_ready():
                return
            self._events.keep_watching()
            full_scan = time.monotonic() >= self._rescan_at
            cpu_before = time.thread_time()
            result = self._try_step(full_scan, until_idle)
            if until_idle and not result.busy:
                if full_scan:
                    return
                self._rescan_at = 0.0
            elif result.changed:
                self._events.reset_backoff()
            else:
                self._sleep(result, cost=time.thread_time() - cpu_before)
        if until_idle:
            raise Refusal("the watcher was stopped before it was idle; run it again to go on")

    def restart_unless_stopped(self) -> None:
        """Restart this process on the new code, unless the loop ended because of a signal."""
        # From here on a signal ends the process: a flag set by a handler would be lost at `exec`.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) == self._stop:
                signal.signal(number, signal.SIG_DFL)
        if self._stopping:
            self._log("stopped; any workers go on")
            return
        self._log("restarting on new code; any workers go on")
        self._presence.beat()
        handover.restart_in_place(self._lock)

    def _require_home(self) -> None:
        """Raise a refusal if the home was moved, removed or replaced.

        A home that is created again in the same place has a new lock, and may have its own watcher.
        """
        with suppress(FileNotFoundError, NotADirectoryError):
            same_lock = os.path.samestat(os.fstat(self._lock), self._presence.lock.stat())
            if same_lock and self._home.root.is_dir():
                self._home.require_same_clone()
                return
        raise Refusal(f"{self._home.root} was moved or removed; start its watcher again")

    def _stop(self, number: int, frame: object) -> None:
        """Handle a signal by ending the loop after the current step. Workers are left running."""
        self._stopping = True
        if self._is_looping:  # after the loop, the wake-up pipe is closed
            self._events.wake()

    def _try_step(self, full_scan: bool, until_idle: bool) -> StepResult:
        """Take one step. If it fails, record why and return a result that asks for a retry."""
        retry = StepResult(busy=True, must_poll=True)
        try:
            require_known(self._home.root)
            result = self._stepper.step(full_scan=full_scan)
            self._supervisors.keep_spare(result.expects_work and not self._code.has_changed)
            if result.stuck_save and not result.changed:
                raise Raced(result.stuck_save)
        except Raced as race:
            self._events.require_full_scan()
            if not (str(race) == _HEAD and self._report_if_starved(until_idle)):
                self._count_race(race, until_idle)
            return retry
        except (GitBusy, HomeBusy) as busy:
            if (
                isinstance(busy, GitBusy)
                and busy.obstacle.brief
                and self._report_if_starved(until_idle)
            ):
                return retry
            self._wait_for(busy)
            return replace(retry, wake_at=clock() + _SOON) if self._is_brief_wait else retry
        except Exception as error:  # a watcher that died would leave every worker uncollected
            self._fail(error, until_idle)
            return retry
        finally:
            self._index.save()
        self._recovered()
        if full_scan:
            interval = min(
                max(RESCAN_EVERY, result.files / _FILES_A_SECOND), _LONGEST_RESCAN_INTERVAL
            )
            self._rescan_at = time.monotonic() + (_POLL if result.cold_edits else interval)
        return result

    @property
    def _is_brief_wait(self) -> bool:
        return time.monotonic() - (self._waiting_since or 0.0) < _QUIET_WAIT

    def _report_if_starved(self, until_idle: bool) -> bool:
        """Report trouble if another program keeps committing, and return whether it does.

        Each of its commits holds git's locks too briefly to be reported as a wait, yet together
        they can leave Hermit no time to commit.
        """
        with suppress(Refusal, OSError):
            self._foreign_commits.add(self._home.git.head().commit)
        if len(self._foreign_commits) < _COMMITS_BEFORE_TROUBLE:
            return False
        cause = "another program keeps committing to this branch, so Hermit cannot"
        self._fail(Refusal(f"{cause}; end it, or have it commit less often"), until_idle)
        return True

    def _count_race(self, race: Raced, until_idle: bool) -> None:
        """Retry at once after a file changed during a step. Report trouble if that goes on."""
        self._races[str(race)] += 1
        if self._races[str(race)] < _RACES_BEFORE_TROUBLE:
            self._events.wake()
        else:
            cause = f"{race} keeps changing, or is in the way"
            self._fail(Refusal(f"{cause}; end what writes to it, or move it away"), until_idle)

    def _wait_for(self, busy: GitBusy | HomeBusy) -> None:
        """Record that git or the home is locked, and log a wait for git unless it is brief."""
        self._waiting_since = self._waiting_since or time.monotonic()
        if isinstance(busy, GitBusy) and not (busy.obstacle.brief and self._is_brief_wait):
            self._log_once(f"waiting: {busy.obstacle.cause}; {busy.obstacle.fix}")
            self._alarm_if_overdue(f"{busy.obstacle.cause}; {busy.obstacle.fix}")

    def _fail(self, error: Exception, until_idle: bool) -> None:
        """Log a failed step and show it in the status. With `until_idle`, give up after a few."""
        expected = isinstance(error, Refusal | OSError)
        trouble = one_line(str(error) if expected else f"a fault in Hermit: {error!r}", 500)
        self._failures += 1
        if until_idle and self._failures >= _FAILURES_BEFORE_GIVING_UP:
            raise Refusal(trouble) from error
        if trouble != self._state.trouble and not expected:
            with suppress(OSError):
                traceback.print_exception(error, file=sys.stderr)
        self._log_once(f"trouble: {trouble}")
        self._state = replace(self._state, trouble=trouble)
        self._presence.announce(self._state)
        self._alarm_if_overdue(trouble)
        time.sleep(_POLL)  # a failed step causes file events, which would wake the loop at once

    def _alarm_if_overdue(self, cause: str) -> None:
        """Notify the operator once the watcher has been stalled for `ALARM_AFTER` seconds.

        An operator who is at the computer fixes the cause sooner, and needs no message.
        """
        now = time.monotonic()
        self._alarm_at = self._alarm_at or now + ALARM_AFTER
        if now >= self._alarm_at:
            self._alarm_at = now + RESCAN_EVERY
            with suppress(Refusal, Raced, OSError):  # what stalls the steps may stall this too
                self._stepper.report_stall(cause)

    def _recovered(self) -> None:
        """Clear the record of failures and waits after a successful step."""
        self._alarm_at = None
        self._failures, self._waiting_since = 0, None
        self._races.clear()
        self._foreign_commits.clear()
        trouble = self._code.trouble  # broken new code, which a successful step does not fix
        if trouble:
            self._log_once(f"trouble: {trouble}")
        elif self._last_logged:
            self._log("going on")
            self._last_logged = None
        if self._state.trouble != trouble:
            self._state = replace(self._state, trouble=trouble)
            self._presence.announce(self._state)
            if trouble:
                self._alert(trouble)

    def _alert(self, text: str) -> None:
        now = clock()
        notice = Notice(at=now, topic=Topic.ALERT, text=text, key=f"{now:%Y-%m-%d} {text}")
        with suppress(OSError):
            outbox.post(self._home, notice)

    def _log_once(self, text: str) -> None:
        if text != self._last_logged:
            self._log(text)
            self._last_logged = text

    def _sleep(self, result: StepResult, cost: float) -> None:
        """Sleep until the next step is due. `cost` is the processor time of the last step."""
        seconds = min(self._rescan_at - time.monotonic(), max(RESCAN_EVERY, _LONGEST_SLEEP))
        if result.must_poll or self._events.must_poll or self._code.has_changed:
            seconds = min(max(_POLL, cost / _POLLING_SHARE), _SLOWEST_POLL)
        if result.wake_at:
            seconds = min(seconds, (result.wake_at - clock()).total_seconds())
        self._events.wait(seconds)
