"""The periodic job that syncs at the interval `sync.every`, in every clone.

Without `sync.every`, a dispatcher that has ever synced still fetches, to learn of a takeover.
"""

import json
import math
import os
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from hermit.model.fields.field_types import to_json
from hermit.model.notice import Notice, Topic
from hermit.model.settings.config import SyncSettings
from hermit.periodic_job import NextRun, Transact
from hermit.store.local import outbox, sync_state
from hermit.store.scan.home_state import HomeState
from hermit.sync.errors import SyncErrorCause
from hermit.system.background_process import BackgroundProcess
from hermit.system.programs import python_command

_LATE = 3.0  # seconds; a step that is later than this means that the machine was suspended
_RETRY_EVERY = 3.0
_SLOWEST_STEP = 30.0  # while work is held; a large board is polled seconds apart
# After these a sync may soon go through: the network comes up, or a save settles.
_TEMPORARY_CAUSES = (
    SyncErrorCause.REMOTE_UNREACHABLE,
    SyncErrorCause.BEING_EDITED,
    SyncErrorCause.SYNC_FAILED,
)
_ALERT_AFTER = timedelta(minutes=15)
_RETRY_WHILE_EDITED = 15.0
_FETCH_EVERY, _FETCH_PATIENCE = 300.0, 20.0  # seconds, without `sync.every`


class SyncJob:
    """Starts syncs in the background, and holds back work after an absence until one is done."""

    def __init__(self, wake: Callable[[], None], *, until_idle: bool) -> None:
        self._wake, self._until_idle = wake, until_idle
        self._process: BackgroundProcess | None = None
        self._next_at: datetime | None = None
        self._tried: str | None = None  # the commit at which the last sync started
        self._last_step: tuple[float, float] | None = None  # by the wall and the monotonic clock
        self._step_due = 0.0  # by the wall clock
        self._hold_ends: float | None = None  # by the monotonic clock
        self._catching_up: BackgroundProcess | None = None
        self._retry_at = 0.0

    def close(self) -> None:
        """Do nothing: a running sync has a time limit, and its lock keeps out the next one."""

    def must_sync_first(self, state: HomeState) -> bool:
        """Return whether this step must start nothing, because the dispatcher has to sync first.

        Another clone may have forced a takeover while the watcher was not running, or the machine
        slept. If the remote stays out of reach, work goes on: any other takeover waits for this
        clone, and an outage must not stop the board.
        """
        settings, was_suspended = _settings(state), self._was_suspended()
        if settings is None or state.board.other_dispatcher:
            self._hold_ends = None
            return False
        if was_suspended:
            self._hold_ends, self._catching_up = time.monotonic() + settings.timeout, None
        if self._hold_ends is None:
            return False
        self._step_due = time.time() + _SLOWEST_STEP  # or each slow step would begin the wait anew
        if self._has_caught_up(state, settings) or time.monotonic() >= self._hold_ends:
            self._hold_ends, self._step_due = None, time.time()
            self._wake()  # this step's scan may be from before the sync
        return True

    def _was_suspended(self) -> bool:
        """Return whether this is the first step, or the first since the process was suspended."""
        wall, awake = time.time(), time.monotonic()
        last, self._last_step = self._last_step, (wall, awake)
        if last is None:
            return True
        # The monotonic clock stands still while a machine sleeps, but not for a frozen process.
        slept = (wall - last[0]) - (awake - last[1])
        return max(slept, wall - max(last[0], self._step_due)) > _LATE

    def _has_caught_up(self, state: HomeState, settings: SyncSettings) -> bool:
        """Keep a sync going, and return whether one that began after the absence has finished.

        A sync that failed for a temporary reason does not count, and is retried.
        """
        if (process := self._process) is None:
            if time.monotonic() >= self._retry_at:
                self._catching_up = self._start(state, settings)
            return False
        if not process.is_over:
            return False
        self._record_result(state, process, settings)
        if process is not self._catching_up:
            self._wake()
            return False
        self._retry_at = time.monotonic() + _RETRY_EVERY
        if self._until_idle:
            return True
        if not settings.every:
            return not process.trouble
        return sync_state.stored(state.home).code not in _TEMPORARY_CAUSES

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        next_run = self._sync_if_due(state)
        self._step_due = next_run.wake_at.timestamp() if next_run.wake_at else math.inf
        return next_run

    def _sync_if_due(self, state: HomeState) -> NextRun:
        settings, now = _settings(state), state.now
        if settings is None or state.board.config_edit:
            return NextRun()
        if self._until_idle and not settings.every:
            return NextRun()
        next_at = now + timedelta(seconds=settings.every or _FETCH_EVERY)
        under_way = NextRun(next_at, busy=self._until_idle)
        if self._process and not self._process.is_over:
            return under_way
        if self._process:
            self._record_result(state, self._process, settings)
        if self._until_idle:
            head, synced = state.snapshot.head.commit, sync_state.stored(state.home)
            if head in (self._tried, synced.tip) and self._next_at:
                return NextRun()
        elif self._next_at and now < self._next_at <= next_at:
            return NextRun(self._next_at)
        self._start(state, settings)
        return under_way

    def _start(self, state: HomeState, settings: SyncSettings) -> BackgroundProcess:
        self._tried = state.snapshot.head.commit
        arguments = [str(state.home.root), json.dumps(to_json(settings))]
        # With no terminal, git and ssh fail where they would have asked for a password.
        env = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        command = [*python_command("hermit.sync.background"), *arguments]
        self._process = BackgroundProcess(command, self._wake, env=env, start_new_session=True)
        return self._process

    def _record_result(
        self, state: HomeState, process: BackgroundProcess, settings: SyncSettings
    ) -> None:
        """Schedule the next sync, and alert the operator if syncs have been failing for a while."""
        home, now, every = state.home, state.now, settings.every
        self._process, synced = None, sync_state.stored(home)
        if not every:  # nobody asked for a sync, so its failure is not reported
            self._next_at = now + timedelta(seconds=_FETCH_EVERY)
            return
        if process.trouble:
            synced = synced.failed(
                SyncErrorCause.SYNC_FAILED, process.trouble, "hermit board.sync", now
            )
            sync_state.save(home, synced)
        wait = (
            min(every, _RETRY_WHILE_EDITED) if synced.code == SyncErrorCause.BEING_EDITED else every
        )
        self._next_at = now + timedelta(seconds=wait)
        is_lasting = synced.failing_since and abs(now - synced.failing_since) >= _ALERT_AFTER
        if is_lasting and not state.board.other_dispatcher:
            text = (
                f"The home cannot sync, so no pause or card from elsewhere arrives: {synced.cause}"
            )
            key = f"sync {now:%F} {synced.code}"
            outbox.post(home, Notice(at=now, topic=Topic.ALERT, text=text, fix=synced.fix, key=key))


def _settings(state: HomeState) -> SyncSettings | None:
    """Return how the watcher is to sync or to fetch, or None if it does neither."""
    settings = state.board.config.sync or SyncSettings()
    if settings.every:
        return settings
    is_named = state.home_record.dispatcher in (None, state.home.clone_id)
    if not (is_named and sync_state.stored(state.home).tip):
        return None
    return replace(settings, timeout=min(settings.timeout, _FETCH_PATIENCE))
