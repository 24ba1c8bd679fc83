"""Starts and stops the background watcher, and replaces one that has died or hangs."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from hermit.actions.commands import require_operator
from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.store.home import Home
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.system.locks import locked
from hermit.system.machine import death_by
from hermit.system.programs import python_command
from hermit.watcher.log import Log
from hermit.watcher.service import lock_holder

_START_PATIENCE = 60.0
_LOCK_PATIENCE = 180.0


class EnsureResult(Enum):
    """What a check that the watcher is running found, or did."""

    RUNNING = auto()  # one was running already
    STARTED = auto()
    REPLACED = auto()  # one that hung was ended, and another started
    STOPPED = auto()  # the operator stopped it, so none was started


def start(home: Home) -> EnsureResult:
    """Start the watcher in the background unless one is running, even if it was stopped before."""
    require_operator()
    presence = WatcherStatusFiles(home.private)
    if (state := presence.running()) and state.until_idle:
        cause = f"a watcher that leaves once it is idle is running (pid {state.pid})"
        raise Refusal(f"{cause}; wait for it, or run `hermit watcher.stop` first")
    presence.forget_stop()
    return ensure(home)


def stop(home: Home) -> bool:
    """Stop the watcher, and return False if none was running.

    It stays stopped until `hermit watcher.start` or `hermit watcher.install`.
    """
    require_operator()
    presence = WatcherStatusFiles(home.private)
    with _service_lock(home):
        watcher = lock_holder.find(presence)
        presence.remember_stop()
        if watcher:
            lock_holder.end(watcher)
    return watcher is not None


def ensure(home: Home) -> EnsureResult:
    """Start a watcher if none is running, or replace a hung one, unless the operator stopped it."""
    require_operator()
    presence = WatcherStatusFiles(home.private)
    hung = None
    if not presence.is_stopped() and presence.running() and presence.is_silent():
        watcher = lock_holder.find(presence)
        hung = watcher if watcher and lock_holder.is_hung(home, watcher) else None
    with _service_lock(home):
        if presence.is_stopped():
            return EnsureResult.STOPPED
        if hung and hung == lock_holder.find(presence):
            Log(home).write(f"the watcher (pid {hung.pid}) hangs, and is replaced")
            lock_holder.end(hung)
        if presence.running():
            return EnsureResult.RUNNING
        _launch(home)
    return EnsureResult.REPLACED if hung else EnsureResult.STARTED


@contextmanager
def _service_lock(home: Home) -> Iterator[None]:
    """Hold the lock for starting and stopping the watcher.

    Without it, a check that began before a stop could start the watcher after the stop.
    """
    busy = Refusal("another command is still starting or stopping the watcher; end that one")
    with locked(
        home.private / "service.lock",
        _LOCK_PATIENCE,
        busy=busy,
        waiting_for="another start or stop",
    ):
        yield


def _launch(home: Home) -> None:
    """Start a detached watcher process, and wait until it is ready or has failed."""
    presence, log = WatcherStatusFiles(home.private), Log(home)
    log.trim()
    with open(log.open(), "ab") as output:
        log_size = output.tell()
        process = subprocess.Popen(
            [*python_command("hermit.watcher.detached"), home.root],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # reaps it if this process lives on

    def is_ready() -> bool:
        state = presence.running()
        return state is not None and state.pid == process.pid and state.started_at is not None

    if not lock_holder.wait_until(
        lambda: process.returncode is not None or is_ready(), _START_PATIENCE
    ):
        if presence.running():
            return  # on a full disk it cannot say that it is ready
        process.kill()
        raise Refusal(f"the watcher did not start within a minute; see {log.path}")
    status = process.returncode
    if status is not None and not presence.running():
        how = death_by(-status, memory_ran_out=False) if status < 0 else f"exit {status}"
        error = one_line(log.last_line_after(log_size), 300) or how
        raise Refusal(f"the watcher did not start: {error} (see {log.path})")
