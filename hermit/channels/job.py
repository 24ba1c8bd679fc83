"""The periodic job that posts the board's notices, and keeps the channels' process running."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from hermit.channels.chat import threads
from hermit.channels.notices import board_notices
from hermit.channels.notices.delivery import split_by_hours
from hermit.channels.settings import ResolvedChannels
from hermit.model.backoff import backoff
from hermit.model.notice import Notice, Topic
from hermit.model.proposals.evidence import masked
from hermit.periodic_job import NextRun, Transact
from hermit.store.home import Home
from hermit.store.layout import SECRETS
from hermit.store.local import channel_errors, outbox
from hermit.store.scan.home_state import HomeState
from hermit.system import locks
from hermit.system.background_process import BackgroundProcess
from hermit.system.programs import python_command

PROCESS = "exchange"  # the name under which errors of the channels' process are recorded
_MIN_ANNOUNCE_GAP, _MAX_ANNOUNCE_GAP = 0.5, 5.0
_ANNOUNCE_SHARE = 0.05  # of the watcher's time; a large board is gone through less often
_RETRY_AFTER = 300.0
_STOP_PATIENCE = 6.0
_DAY = 86400.0


def lock_of(home: Home) -> Path:
    """Return the lock that the one process which listens to the bots must hold.

    A chat service gives each message to only one listener.
    """
    return home.private / "channels.lock"


def wanted_lock_of(home: Home) -> Path:
    """Return the lock that `channel.setup` holds to make the watcher's listener stop."""
    return home.private / "channels.wanted"


class ChannelsJob:
    """Fills the outbox from the board, and starts the process that delivers it.

    With a bot, that process runs all the time. With only push or the desktop, it runs whenever a
    notice is due.
    """

    def __init__(self, wake: Callable[[], None], *, until_idle: bool) -> None:
        self._wake, self._until_idle = wake, until_idle
        self._process: BackgroundProcess | None = None
        self._delivers_once = False  # that process only empties the outbox, and then ends
        self._settings: ResolvedChannels | None = None
        self._settings_source: object = None
        self._reaches_anyone = False
        self._announced_commit: str | None = None
        self._results_commit: str | None = None
        self._announce_at = self._start_at = self._pruned_at = -_DAY
        self._tried: set[str] = set()
        self._crashes = 0

    def close(self) -> None:
        if self._process:
            self._process.end(_STOP_PATIENCE)  # it first finishes its current message
        self._process = None

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        self._prune_old_records(state.home)
        settings = self._current_settings(state)
        if state.snapshot.cold:  # check again, since the user may log in to or out of a desktop
            self._reaches_anyone = settings.reaches_anyone
        if not self._reaches_anyone:
            self.close()
            self._announce_results(state)
            return NextRun()
        waits = [self._announce(state), *self._keep_process(state, settings)]
        soonest = min((each for each in waits if each is not None), default=None)
        wake_at = None if soonest is None else state.now + timedelta(seconds=max(soonest, 0.05))
        is_delivering = self._process is not None and self._delivers_once
        return NextRun(wake_at, busy=self._until_idle and (is_delivering or waits[0] is not None))

    def report_stall(self, state: HomeState, cause: str) -> None:
        """Post and deliver an alert that the watcher is stalled, and so does not reach `tick`."""
        text, key = f"Nothing moves: {cause}", f"stall {state.now:%F} {masked(cause)}"
        notice = Notice(at=state.now, topic=Topic.ALERT, text=text, fix="hermit doctor", key=key)
        outbox.post(state.home, notice)
        settings = self._current_settings(state)
        if self._reaches_anyone:
            self._keep_process(state, settings)

    def _current_settings(self, state: HomeState) -> ResolvedChannels:
        """Return the channels' settings. If they have changed, stop the process that used them."""
        config, secrets = state.board.config, None
        with suppress(FileNotFoundError):
            secrets = (state.home.root / SECRETS).stat().st_mtime_ns
        source = (config.channels, config.active_hours, config.timezone, config.agent_name, secrets)
        if self._settings is None or (
            source != self._settings_source and not state.board.config_edit
        ):
            self.close()
            self._settings, self._settings_source = ResolvedChannels.of(state.home, config), source
            self._reaches_anyone = self._settings.reaches_anyone
            self._start_at, self._tried = 0.0, set()
        return self._settings

    def _announce(self, state: HomeState) -> float | None:
        """Post the board's notices, at a limited rate. If it is too soon, return the wait."""
        commit = state.snapshot.head.commit
        if commit == self._announced_commit and not state.snapshot.cold:
            return None
        left = self._announce_at - time.monotonic()
        if left > 0 and commit != self._announced_commit:
            return left
        began = time.thread_time()
        board_notices.announce(state)
        wait = max((time.thread_time() - began) / _ANNOUNCE_SHARE, _MIN_ANNOUNCE_GAP)
        self._announced_commit = commit
        self._announce_at = time.monotonic() + min(wait, _MAX_ANNOUNCE_GAP)
        return None

    def _announce_results(self, state: HomeState) -> None:
        """Post the results that only the board will show, since no channel is set up."""
        if (commit := state.snapshot.head.commit) != self._results_commit:
            board_notices.announce_results(state, has_channel=False)
            self._results_commit = commit

    def _keep_process(self, state: HomeState, settings: ResolvedChannels) -> list[float]:
        """Start or wake the channels' process, and return the seconds until it needs checking."""
        home = state.home
        self._reap(home)
        if locks.is_held(wanted_lock_of(home)):
            self.close()
            return [1.0]
        if self._process:
            self._process.nudge()
            return []
        wait = self._start_at - time.monotonic()
        if settings.channels.bots and not self._until_idle:
            if wait <= 0:
                self._start(home, once=False)
            return [wait] if wait > 0 else []
        due, opens = split_by_hours(outbox.notices(home), settings.config, state.now)
        ids = {notice.id for notice in due}
        if ids - self._tried or (ids and wait <= 0 and not self._until_idle):
            self._start(home, once=True)
            self._tried = ids
        return [(opens - state.now).total_seconds()] if opens else []

    def _start(self, home: Home, *, once: bool) -> None:
        command = [*python_command("hermit.channels.exchange"), str(home.root), *["once"] * once]
        self._delivers_once = once
        self._process = BackgroundProcess(
            command, self._wake, stdin=subprocess.PIPE, stderr=None, process_group=0
        )

    def _reap(self, home: Home) -> None:
        """Record how the channels' process ended, if it has, and when it may start again."""
        process = self._process
        if process is None:
            return
        is_steady = time.monotonic() - process.started > 60
        if not process.is_over:
            if is_steady:
                self._crashes = 0
                channel_errors.clear(home, PROCESS)
            return
        self.close()
        status = process.wait()
        self._crashes = self._crashes + 1 if status else 0
        delay = backoff(self._crashes, first=1.0, longest=60.0)
        self._start_at = time.monotonic() + (_RETRY_AFTER if self._delivers_once else delay)
        if status:
            cause = f"it ended with status {status}; see the watcher's log"
            channel_errors.note(home, PROCESS, cause, alert=self._crashes >= 3)
        else:
            channel_errors.clear(home, PROCESS)

    def _prune_old_records(self, home: Home) -> None:
        if time.monotonic() >= self._pruned_at + _DAY:
            self._pruned_at = time.monotonic()
            handled = threads.folder(home).with_name("heard")
            outbox.forget_old(outbox.delivered_folder(home), threads.folder(home), handled)
