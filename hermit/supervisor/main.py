"""The supervisor's process. It waits for its orders, and ends when the outcome is on disk."""

import gc
import json
import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path

from hermit.model.forms import from_json
from hermit.model.launch import Launch
from hermit.model.session import Session
from hermit.model.spelling import to_millisecond
from hermit.model.text import head
from hermit.supervisor.attempt import attempt
from hermit.supervisor.lookout import OwnRun
from hermit.supervisor.machine import boot_id
from hermit.supervisor.room import Room
from hermit.supervisor.runs import Run, Runs

_ERROR_LENGTH = 4000


def main() -> None:
    gc.freeze()  # or its exit would go through all that it has imported
    try:
        launch = from_json(Launch, json.load(sys.stdin.buffer))
    except ValueError:
        return  # no claim was committed, or the watcher died before it could say so
    if launch.guard:
        import_ahead()
    runs = Runs(Path(launch.private))
    run = OwnRun(runs.of(launch.session.id).folder, launch)
    folder = os.open(run.folder, os.O_RDONLY)
    session = _supervise(launch, run)
    os.fchdir(folder)  # which finds it also if the home was moved meanwhile
    with suppress(FileNotFoundError):
        _leave(Run(Path.cwd()), session)
    runs.wake_watcher()


def import_ahead() -> None:
    """What an agent's long session first uses when an install may have replaced it."""
    for module in ("psutil", "hermit.supervisor.guard.judging", "hermit.supervisor.guard.walking"):
        import_module(module)


def _supervise(launch: Launch, run: Run) -> Session:
    with Room(launch, run) as room:
        run.mark_started(boot_id())
        outcome, error = attempt(launch, room)
    error = error and head(room.desk.clean(error), _ERROR_LENGTH)
    ended_at = to_millisecond(datetime.now(UTC))
    return replace(room.desk.session, outcome=outcome, error=error, ended_at=ended_at)


def _leave(run: Run, session: Session) -> None:
    """On a full disk, wait for room: to exit now would make finished work look like a crash."""
    while run.folder.exists():
        try:
            run.save(session)
        except OSError:
            time.sleep(1.0)
        else:
            return
