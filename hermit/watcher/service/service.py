"""Starting and stopping the watcher in the background, and seeing to it that one runs."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto

from hermit.actions.commands import require_operator
from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.store.home import Home
from hermit.store.local.watcher_status import Presence
from hermit.system.locks import locked
from hermit.system.machine import death_by
from hermit.system.programs import python_command
from hermit.watcher.log import Log
from hermit.watcher.service import lock_holder

_START_PATIENCE = 60.0
_TURN_PATIENCE = 180.0


class EnsureResult(Enum):
    RUNNING = auto()
    STARTED = auto()
    REPLACED = auto()
    STOPPED = auto()


def start(home: Home) -> EnsureResult:
    require_operator()
    presence = Presence(home.private)
    if (state := presence.running()) and state.until_idle:
        cause = f"a watcher that leaves once it is idle is running (pid {state.pid})"
        raise Refusal(f"{cause}; wait for it, or run `hermit watcher.stop` first")
    presence.forget_stop()
    return ensure(home)


def stop(home: Home) -> bool:
    """It stays stopped until `start` or an installation. False if none was running."""
    require_operator()
    presence = Presence(home.private)
    with _turn(home):
        watcher = lock_holder.find(presence)
        presence.remember_stop()
        if watcher:
            lock_holder.end(watcher)
    return watcher is not None


def ensure(home: Home) -> EnsureResult:
    require_operator()
    presence = Presence(home.private)
    hung = None
    if not presence.is_stopped() and presence.running() and presence.is_silent():
        watcher = lock_holder.find(presence)
        hung = watcher if watcher and lock_holder.is_hung(home, watcher) else None
    with _turn(home):
        if presence.is_stopped():
            return EnsureResult.STOPPED
        if hung and hung == lock_holder.find(presence):
            Log(home).say(f"the watcher (pid {hung.pid}) hangs, and is replaced")
            lock_holder.end(hung)
        if presence.running():
            return EnsureResult.RUNNING
        _launch(home)
    return EnsureResult.REPLACED if hung else EnsureResult.STARTED


@contextmanager
def _turn(home: Home) -> Iterator[None]:
    """Or a check that began before a stop could start the watcher after it."""
    busy = Refusal("another command is still starting or stopping the watcher; end that one")
    with locked(
        home.private / "service.lock",
        _TURN_PATIENCE,
        busy=busy,
        waiting_for="another start or stop",
    ):
        yield


def _launch(home: Home) -> None:
    presence, log = Presence(home.private), Log(home)
    log.trim()
    with open(log.open(), "ab") as output:
        logged = output.tell()
        process = subprocess.Popen(
            [*python_command("hermit.watcher.detached"), home.root],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd="/",
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # a caller that stays reaps it

    def is_ready() -> bool:
        state = presence.running()
        return state is not None and state.pid == process.pid and state.started_at is not None

    if not lock_holder.comes_true(
        lambda: process.returncode is not None or is_ready(), _START_PATIENCE
    ):
        if presence.running():
            return  # on a full disk it cannot say that it is ready
        process.kill()
        raise Refusal(f"the watcher did not start within a minute; see {log.path}")
    status = process.returncode
    if status is not None and not presence.running():
        how = death_by(-status, memory_ran_out=False) if status < 0 else f"exit {status}"
        said = one_line(log.last_words(logged), 300) or how
        raise Refusal(f"the watcher did not start: {said} (see {log.path})")
