"""The supervisor's entry point. It waits for its launch, and exits once the outcome is on disk."""

import gc
import json
import os
import sys
import time
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from hermit.agents.base import all_adapters
from hermit.model.cards.events import FAILURES, EventType
from hermit.model.fields.field_types import from_json
from hermit.model.fields.time_format import to_millisecond
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Session
from hermit.model.text import head
from hermit.supervisor.attempt import attempt
from hermit.supervisor.run_folder import Run, Runs
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.stop_conditions import SupervisedRun
from hermit.system.machine import boot_id

_ERROR_LENGTH = 4000


def main() -> None:
    """Read a `Launch` from standard input, run that session, and save its outcome."""
    gc.freeze()  # so that the garbage collection at exit skips everything imported so far
    try:
        launch = from_json(Launch, json.load(sys.stdin.buffer))
    except ValueError:
        return  # no claim was committed, or the watcher died before it could say so
    if launch.guard:
        import_ahead()
    os.chdir(Runs(Path(launch.private)).of(launch.session.id).folder)
    launch = _with_relative_paths(launch)
    runs = Runs(Path(launch.private))
    run = SupervisedRun(folder=runs.of(launch.session.id).folder, launch=launch)
    _save_outcome(run, _supervise(launch, run))
    runs.wake_watcher()


def _with_relative_paths(launch: Launch) -> Launch:
    """Make the paths into the home relative, so that they still work if the home is moved."""

    def relative(path: str) -> str:
        return os.path.relpath(os.path.realpath(path))

    def for_home(command: tuple[str, ...]) -> tuple[str, ...]:
        return (*command[:-1], relative(command[-1]))

    guard = launch.guard
    return replace(
        launch,
        private=relative(launch.private),
        pauses=launch.pauses and relative(launch.pauses),
        board_command=for_home(launch.board_command),
        guard=guard and replace(guard, alert_command=for_home(guard.alert_command)),
    )


def import_ahead() -> None:
    """Import the modules that an agent's session would otherwise load on first use.

    The session may be long, and an upgrade of Hermit may have replaced them by then.
    """
    for module in ("psutil", "hermit.supervisor.guard.judging", "hermit.supervisor.guard.walking"):
        import_module(module)
    all_adapters()


def _supervise(launch: Launch, run: Run) -> Session:
    place = Path.cwd()
    with SessionRuntime(launch, run) as runtime:
        run.mark_started(boot_id())
        outcome, error = attempt(launch, runtime)
    if outcome in FAILURES and runtime.tool_handler.session.work_done and not place.exists():
        outcome, error = EventType.INTERRUPTED, "the home was moved before its work could be saved"
    error = error and head(runtime.tool_handler.clean(error), _ERROR_LENGTH)
    ended_at = to_millisecond(datetime.now(UTC))
    return replace(runtime.tool_handler.session, outcome=outcome, error=error, ended_at=ended_at)


def _save_outcome(run: Run, session: Session) -> None:
    """Save the ended session, and keep retrying while the disk is full.

    Exiting without it would make finished work look like a crash.
    """
    while run.folder.exists():
        try:
            run.save(session)
        except OSError:
            time.sleep(1.0)
        else:
            return
