"""The watcher's duty to the channels: it fills the outbox, and keeps their process running."""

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

PROCESS = "exchange"  # the name under which its own trouble is noted
_HERALD_EVERY, _HERALD_AT_LEAST_EVERY = 0.5, 5.0
_HERALD_SHARE = 0.05  # of the watcher's time; a large board is gone through less often
_RETRY_AFTER = 300.0
_TO_END = 6.0
_DAY = 86400.0


def lock_of(home: Home) -> Path:
    """Held by whoever listens, since a service gives each update to only one."""
    return home.private / "channels.lock"


def wanted_lock_of(home: Home) -> Path:
    """Held by `channel.setup`, to ask for the other."""
    return home.private / "channels.wanted"


class ChannelsJob:
    def __init__(self, wake: Callable[[], None], *, until_idle: bool) -> None:
        self._wake, self._until_idle = wake, until_idle
        self._process: BackgroundProcess | None = None
        self._delivers_once = False  # that process only empties the outbox, and then ends
        self._settings: ResolvedChannels | None = None
        self._read_from: object = None
        self._reaches_anyone = False
        self._heralded: str | None = None  # a commit
        self._herald_at = self._start_at = self._swept_at = -_DAY
        self._tried: set[str] = set()
        self._crashes = 0

    def close(self) -> None:
        if self._process:
            self._process.end(_TO_END)  # it first finishes the message in hand
        self._process = None

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        self._sweep(state.home)
        settings = self._current_settings(state)
        if state.snapshot.cold:  # a desktop comes and goes
            self._reaches_anyone = settings.reaches_anyone
        if not self._reaches_anyone:
            self.close()
            return NextRun()
        waits = [self._herald(state), *self._keep_process(state, settings)]
        soonest = min((each for each in waits if each is not None), default=None)
        wake_at = None if soonest is None else state.now + timedelta(seconds=max(soonest, 0.05))
        is_delivering = self._process is not None and self._delivers_once
        return NextRun(wake_at, busy=self._until_idle and (is_delivering or waits[0] is not None))

    def sound_alarm(self, state: HomeState, cause: str) -> None:
        """For a watcher whose steps do not get as far as its duties."""
        text, key = f"Nothing moves: {cause}", f"stall {state.now:%F} {masked(cause)}"
        notice = Notice(at=state.now, topic=Topic.ALERT, text=text, fix="hermit doctor", key=key)
        outbox.post(state.home, notice)
        settings = self._current_settings(state)
        if self._reaches_anyone:
            self._keep_process(state, settings)

    def _current_settings(self, state: HomeState) -> ResolvedChannels:
        config, secrets = state.board.config, None
        with suppress(FileNotFoundError):
            secrets = (state.home.root / SECRETS).stat().st_mtime_ns
        source = (config.channels, config.active_hours, config.timezone, config.agent_name, secrets)
        if self._settings is None or (source != self._read_from and not state.board.config_edit):
            self.close()
            self._settings, self._read_from = ResolvedChannels.of(state.home, config), source
            self._reaches_anyone = self._settings.reaches_anyone
            self._start_at, self._tried = 0.0, set()
        return self._settings

    def _herald(self, state: HomeState) -> float | None:
        """Returns in how many seconds it must be called again, if it must."""
        commit = state.snapshot.head.commit
        if commit == self._heralded and not state.snapshot.cold:
            return None
        left = self._herald_at - time.monotonic()
        if left > 0 and commit != self._heralded:
            return left
        began = time.thread_time()
        board_notices.announce(state)
        rest = max((time.thread_time() - began) / _HERALD_SHARE, _HERALD_EVERY)
        self._heralded = commit
        self._herald_at = time.monotonic() + min(rest, _HERALD_AT_LEAST_EVERY)
        return None

    def _keep_process(self, state: HomeState, settings: ResolvedChannels) -> list[float]:
        """Returns in how many seconds it may have something to do."""
        home = state.home
        self._reap(home)
        if locks.is_held(wanted_lock_of(home)):
            self.close()
            return [1.0]
        if self._process:
            self._process.nudge()
            return []
        rest = self._start_at - time.monotonic()
        if settings.channels.bots and not self._until_idle:
            if rest <= 0:
                self._start(home, once=False)
            return [rest] if rest > 0 else []
        due, opens = split_by_hours(outbox.notices(home), settings.config, state.now)
        ids = {notice.id for notice in due}
        if ids - self._tried or (ids and rest <= 0 and not self._until_idle):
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
            told = f"it ended with status {status}; see the watcher's log"
            channel_errors.note(home, PROCESS, told, alert=self._crashes >= 3)
        else:
            channel_errors.clear(home, PROCESS)

    def _sweep(self, home: Home) -> None:
        if time.monotonic() >= self._swept_at + _DAY:
            self._swept_at = time.monotonic()
            heard = threads.folder(home).with_name("heard")
            outbox.forget_old(outbox.told_folder(home), threads.folder(home), heard)
