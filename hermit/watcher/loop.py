"""The watcher's loop. It holds no state that a restart would lose."""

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
from hermit.model.fields.time_format import spell_time
from hermit.model.notice import Notice, Topic
from hermit.model.text import one_line
from hermit.store.git.git_busy import GitBusy
from hermit.store.home import Home
from hermit.store.home_version import require_known
from hermit.store.local import outbox
from hermit.store.local.watcher_status import Presence, WatcherState
from hermit.store.scan.files import Raced
from hermit.store.scan.hinted_scan import HintedScanner
from hermit.store.scan.index import Index
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import HomeBusy, clock
from hermit.system import locks
from hermit.watcher import handover
from hermit.watcher.file_events import FileEvents
from hermit.watcher.jobs import PeriodicJobs
from hermit.watcher.new_code import CHANGING_FILES, NewCode, import_all
from hermit.watcher.service import installing
from hermit.watcher.step import Stepper, StepResult
from hermit.workers.standby import Supervisors

RESCAN_EVERY = 30.0
# A rescan asks after every file, so a large home has one less often.
_FILES_A_SECOND, _SLOWEST_RESCAN = 30, 300.0
_LONGEST_SLEEP = 60.0  # well under the silence for which a watcher is taken for hung
ALARM_AFTER = 900.0
_POLL, _SLOWEST_POLL = 1.0, 5.0
_SOON = timedelta(seconds=0.1)
_POLLING_SHARE = 0.05  # of a processor; a large board is polled less often
_RACES_BEFORE_TROUBLE = 30
_COMMITS_BEFORE_TROUBLE = 10
_HEAD = "git's HEAD"  # how a race with a commit is named
_QUIET_WAIT = 2.0  # a wait for git that is shorter than this is not worth a word
_FAILURES_BEFORE_GIVING_UP = 3  # with --until-idle

Say = Callable[[str], None]


def run(home: Home, say: Say, *, until_idle: bool = False) -> None:
    require_operator()
    require_known(home.root)
    code = NewCode(home.root)
    if not until_idle:
        # Imported on use, a later version's module could rewrite a card for this one.
        import_all(*CHANGING_FILES)
        _keep_installed(home, say)
    with _only_watcher(home, until_idle) as lock:
        with ExitStack() as stack:
            index = stack.enter_context(Index(home))
            supervisors = stack.enter_context(Supervisors(home))
            hints = stack.enter_context(FileEvents(home, say))
            index.scanner = HintedScanner(home, index.cache, hints.take_names)
            dispatcher = (
                Dispatcher(supervisors)
                if until_idle
                else _UpgradeAwareDispatcher(supervisors, code)
            )
            jobs = stack.enter_context(closing(PeriodicJobs.all(hints.wake, until_idle=until_idle)))
            stepper = Stepper(index, dispatcher, 0.0 if until_idle else None, say, jobs)
            loop = _Loop(index, lock, hints, stepper, supervisors, code, say)
            loop.run(until_idle)
        if not until_idle:
            loop.restart_unless_stopped()
    if until_idle and dispatcher.missing_agent:
        raise Refusal(dispatcher.missing_agent)


def _keep_installed(home: Home, say: Say) -> None:
    try:
        if installing.follow_move(home):
            say("this home was moved, and its scheduler now looks for it here")
    except (Refusal, OSError) as error:
        say(f"this home was moved, and needs `hermit watcher.install` again: {error}")


@contextmanager
def _only_watcher(home: Home, until_idle: bool) -> Iterator[int]:
    presence = Presence(home.private)
    lock = handover.inherited_lock(presence.lock)
    if lock is None:
        # Whoever only asks whether a watcher runs holds the lock for a moment.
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
    """Starts nothing once Hermit's files have changed: its supervisor would run on the new ones."""

    def __init__(self, supervisors: Supervisors, code: NewCode) -> None:
        super().__init__(supervisors)
        self._code = code

    def claim(self, draft: Draft, entry: Entry, unless_committed: ExitStack) -> None:
        self._code.look()
        if not self._code.has_come:
            super().claim(draft, entry, unless_committed)


class _Loop:
    def __init__(
        self,
        index: Index,
        lock: int,
        hints: FileEvents,
        stepper: Stepper,
        supervisors: Supervisors,
        code: NewCode,
        say: Say,
    ) -> None:
        self._index, self._home = index, index.home
        self._lock, self._presence = lock, Presence(index.home.private)
        self._hints, self._stepper = hints, stepper
        self._supervisors, self._code, self._say = supervisors, code, say
        self._state = WatcherState(pid=os.getpid(), started_at=spell_time(clock()))
        self._stopping, self._is_looping = False, True
        self._rescan_at = 0.0
        self._failures = 0
        self._races: Counter[str] = Counter()  # since the last step that went through
        self._lost_to: set[str | None] = set()  # other programs' commits, since then too
        self._waiting_since: float | None = None
        self._last_said: str | None = None
        self._alarm_at: float | None = None

    def run(self, until_idle: bool) -> None:
        """Until it is idle, is stopped, or has new code to restart on."""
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
            self._say(f"watching {self._home.root} (pid {os.getpid()})")
        while not self._stopping:
            self._require_home()
            self._presence.beat()
            if not until_idle and self._code.is_ready():
                return
            self._hints.keep_watching()
            thorough = time.monotonic() >= self._rescan_at
            worked = time.thread_time()
            result = self._try_step(thorough, until_idle)
            if until_idle and not result.busy:
                if thorough:
                    return
                self._rescan_at = 0.0
            elif result.changed:
                self._hints.paid_off()
            else:
                self._sleep(result, cost=time.thread_time() - worked)
        if until_idle:
            raise Refusal("the watcher was stopped before it was idle; run it again to go on")

    def restart_unless_stopped(self) -> None:
        # From here a signal ends the process. A handler's note of it would be lost with the code.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) == self._stop:
                signal.signal(number, signal.SIG_DFL)
        if self._stopping:
            self._say("stopped; any workers go on")
            return
        self._say("restarting on new code; any workers go on")
        self._presence.beat()
        handover.start_over(self._lock)

    def _require_home(self) -> None:
        """A home that is made anew in the same place has a new lock, and may have a watcher."""
        with suppress(FileNotFoundError, NotADirectoryError):
            same_lock = os.path.samestat(os.fstat(self._lock), self._presence.lock.stat())
            if same_lock and self._home.root.is_dir():
                self._home.require_same_clone()
                return
        raise Refusal(f"{self._home.root} was moved or removed; start its watcher again")

    def _stop(self, number: int, frame: object) -> None:
        """The step in hand is finished first. Workers are left running."""
        self._stopping = True
        if self._is_looping:  # afterwards the hints' pipe is closed
            self._hints.wake()

    def _try_step(self, thorough: bool, until_idle: bool) -> StepResult:
        again = StepResult(busy=True, watchful=True)
        try:
            require_known(self._home.root)
            result = self._stepper.step(thorough=thorough)
            self._supervisors.keep_spare(result.expects_work and not self._code.has_come)
            if result.untaken and not result.changed:
                raise Raced(result.untaken)
        except Raced as race:
            self._hints.distrust()
            if not (str(race) == _HEAD and self._report_starving(until_idle)):
                self._lose(race, until_idle)
            return again
        except (GitBusy, HomeBusy) as busy:
            if (
                isinstance(busy, GitBusy)
                and busy.obstacle.brief
                and self._report_starving(until_idle)
            ):
                return again
            self._wait_for(busy)
            return replace(again, wake_at=clock() + _SOON) if self._is_brief_wait else again
        except Exception as error:  # a watcher that died would leave every worker uncollected
            self._fail(error, until_idle)
            return again
        finally:
            self._index.save()
        self._recovered()
        if thorough:
            rest = min(max(RESCAN_EVERY, result.files / _FILES_A_SECOND), _SLOWEST_RESCAN)
            self._rescan_at = time.monotonic() + (_POLL if result.cold_edits else rest)
        return result

    @property
    def _is_brief_wait(self) -> bool:
        return time.monotonic() - (self._waiting_since or 0.0) < _QUIET_WAIT

    def _report_starving(self, until_idle: bool) -> bool:
        """Each commit's locks are too brief to show, yet together they can leave no gap."""
        with suppress(Refusal, OSError):
            self._lost_to.add(self._home.git.head().commit)
        if len(self._lost_to) < _COMMITS_BEFORE_TROUBLE:
            return False
        cause = "another program keeps committing to this branch, so Hermit cannot"
        self._fail(Refusal(f"{cause}; end it, or have it commit less often"), until_idle)
        return True

    def _lose(self, race: Raced, until_idle: bool) -> None:
        """A save gets in the way now and then. What is in the way every time is trouble."""
        self._races[str(race)] += 1
        if self._races[str(race)] < _RACES_BEFORE_TROUBLE:
            self._hints.wake()
        else:
            cause = f"{race} keeps changing, or is in the way"
            self._fail(Refusal(f"{cause}; end what writes to it, or move it away"), until_idle)

    def _wait_for(self, busy: GitBusy | HomeBusy) -> None:
        self._waiting_since = self._waiting_since or time.monotonic()
        if isinstance(busy, GitBusy) and not (busy.obstacle.brief and self._is_brief_wait):
            self._say_once(f"waiting: {busy.obstacle.cause}; {busy.obstacle.fix}")
            self._stalled(f"{busy.obstacle.cause}; {busy.obstacle.fix}")

    def _fail(self, error: Exception, until_idle: bool) -> None:
        expected = isinstance(error, Refusal | OSError)
        trouble = one_line(str(error) if expected else f"a fault in Hermit: {error!r}", 500)
        self._failures += 1
        if until_idle and self._failures >= _FAILURES_BEFORE_GIVING_UP:
            raise Refusal(trouble) from error
        if trouble != self._state.trouble and not expected:
            with suppress(OSError):
                traceback.print_exception(error, file=sys.stderr)
        self._say_once(f"trouble: {trouble}")
        self._state = replace(self._state, trouble=trouble)
        self._presence.announce(self._state)
        self._stalled(trouble)
        time.sleep(_POLL)  # a failed step causes events of its own

    def _stalled(self, cause: str) -> None:
        """Whoever is at the desk mends it sooner, and needs no message."""
        now = time.monotonic()
        self._alarm_at = self._alarm_at or now + ALARM_AFTER
        if now >= self._alarm_at:
            self._alarm_at = now + RESCAN_EVERY
            with suppress(Refusal, Raced, OSError):  # what stalls the steps may stall this too
                self._stepper.sound_alarm(cause)

    def _recovered(self) -> None:
        self._alarm_at = None
        self._failures, self._waiting_since = 0, None
        self._races.clear()
        self._lost_to.clear()
        trouble = self._code.trouble  # no step mends this one
        if trouble:
            self._say_once(f"trouble: {trouble}")
        elif self._last_said:
            self._say("going on")
            self._last_said = None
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

    def _say_once(self, text: str) -> None:
        if text != self._last_said:
            self._say(text)
            self._last_said = text

    def _sleep(self, result: StepResult, cost: float) -> None:
        seconds = min(self._rescan_at - time.monotonic(), max(RESCAN_EVERY, _LONGEST_SLEEP))
        if result.watchful or self._hints.must_poll or self._code.has_come:
            seconds = min(max(_POLL, cost / _POLLING_SHARE), _SLOWEST_POLL)
        if result.wake_at:
            seconds = min(seconds, (result.wake_at - clock()).total_seconds())
        self._hints.wait(seconds)
