"""Lets a supervisor check the pauses and the budget itself, so that both hold with no watcher."""

import os
from dataclasses import field
from datetime import UTC, datetime
from pathlib import Path

from hermit.model.fields.records import record
from hermit.model.sessions.launch import Launch
from hermit.model.sessions.session import PAUSE_STOP
from hermit.supervisor.run_folder import Run, Runs


def pause_files(folder: str) -> dict[str, str]:
    """Return the name of each pause file, with a stamp that changes when the file does."""
    try:
        with os.scandir(folder) as entries:
            files = [each for each in entries if not (each.name[0] == "." or each.is_dir())]
        return {each.name: str(each.stat(follow_symlinks=False).st_ctime_ns) for each in files}
    except (FileNotFoundError, NotADirectoryError):
        return {}


def budget_left(launch: Launch) -> float | None:
    """Return the dollars left in the home's budget, or None if no cap applies to the session."""
    if launch.budget_state is None:
        return None
    runs = Runs(Path(launch.private))
    # In this order: a collected session is in the budget state before its folder goes.
    live = [session for run in runs.all() if (session := run.session())]
    return (runs.budget_state() or launch.budget_state).left(live, datetime.now(UTC))


@record
class SupervisedRun(Run):
    """A run folder for its own supervisor, which also stops on a pause or an exhausted budget."""

    launch: Launch
    _seen: set[str] = field(default_factory=set)

    def stop_reason(self) -> str | None:
        if not self._seen and (self._is_paused() or budget_left(self.launch) == 0):
            self._seen.add(PAUSE_STOP)
        return super().stop_reason() or next(iter(self._seen), None)

    def _is_paused(self) -> bool:
        """Return whether a pause file is new or changed, other than those known to have expired.

        The supervisor cannot parse the files. Stopping for one that has expired only costs a
        resume.
        """
        folder, spent = self.launch.pauses, self.launch.spent_pauses
        return folder is not None and not pause_files(folder).items() <= spent.items()
