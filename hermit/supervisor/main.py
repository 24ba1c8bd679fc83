"""The supervisor's entry point. It waits for its launch, and exits once the outcome is on disk."""

import gc
import json
import os
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from hermit.agents.base import all_adapters
from hermit.model.cards.events import FAILURES, EventType
from hermit.model.fields.field_types import from_json
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import Ending
from hermit.supervisor.attempt import attempt
from hermit.supervisor.run_folder import Run, Runs
from hermit.supervisor.session_runtime import SessionRuntime
from hermit.supervisor.stop_conditions import SupervisedRun
from hermit.system.machine import boot_id


def main() -> None:
    """Read a `Launch` from standard input, run that session, and save its outcome.

    Any further launches are those of the cards that land in one batch with the first.
    """
    gc.freeze()  # so that the garbage collection at exit skips everything imported so far
    try:
        launch, *batch = (from_json(Launch, each) for each in json.load(sys.stdin.buffer))
    except ValueError:
        return  # no claim was committed, or the watcher died before it could say so
    if launch.guard:
        import_ahead()
    os.chdir(Runs(Path(launch.private)).of(launch.session.id).folder)
    launch = _with_relative_paths(launch)
    runs = Runs(Path(launch.private))
    run = SupervisedRun(folder=runs.of(launch.session.id).folder, launch=launch)
    _supervise(launch, run, batch)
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


def _supervise(launch: Launch, run: Run, batch: list[Launch]) -> None:
    """Run the session, and save its outcome and those that its batch still lacks."""
    place = Path.cwd()
    with SessionRuntime(launch, run, batch) as runtime:
        for session in (runtime.own_session, *runtime.batched_sessions):
            session.run.mark_started(boot_id())
        ending = attempt(launch, runtime)
    if ending.outcome in FAILURES and runtime.tool_handler.session.work_done and not place.exists():
        ending = Ending(EventType.INTERRUPTED, "the home was moved before its work could be saved")
    without_first = Ending(EventType.POSTPONED, f"{launch.session.card} has left its batch")
    postponed = ending if ending.outcome is EventType.POSTPONED else without_first
    for session in runtime.batched_sessions:
        reason = session.run.stop_reason()
        session.end(Ending(EventType.INTERRUPTED, reason) if reason else postponed)
    runtime.own_session.end(ending)
