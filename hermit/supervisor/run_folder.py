"""The folders in `.git/hermit/runs/`, through which each supervisor and the watcher communicate.

docs/development/internals.md says what each combination of these files means.
"""

import fcntl
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from hermit.model.fields.field_types import from_json, to_json
from hermit.model.fields.records import record
from hermit.model.money.budget_state import BudgetState
from hermit.model.sessions.session import Session
from hermit.system import locks
from hermit.system.atomic_writes import replace_synced
from hermit.system.folders import remove_folder

_TETHER_DESCRIPTOR = 50


class WorkerNews(NamedTuple):
    """A message for a running agent about a change to its card, such as a new comment."""

    text: str
    orders: str  # the card's digest, for an agent that has read this far


@record
class Run:
    """The folder of one session that is running or not yet collected, and the files in it."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def lock(self) -> Path:
        """Return the path of the lock file that the supervisor holds for as long as it lives."""
        return self.folder / "lock"

    @property
    def tether(self) -> Path:
        """Return the path of the file that the session's processes hold open, to be found by."""
        return self.folder / "tether"

    def open_tether(self) -> IO[bytes]:
        """Open the tether for a program to inherit, above the descriptors that scripts redirect."""
        with open(self.tether, "ab") as file:
            return open(fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, _TETHER_DESCRIPTOR), "ab")

    @property
    def lease(self) -> Path:
        """Return the path of the file that exists while the session may be running on a node."""
        return self.folder / "lease"

    @property
    def errors(self) -> Path:
        """Return the path of the file that takes the supervisor's own standard error."""
        return self.folder / "errors"

    @property
    def is_alive(self) -> bool:
        """Return whether the session's supervisor is still running."""
        return locks.is_held(self.lock)

    def mark_started(self, boot: str) -> None:
        """Record that the worker is starting, with the id of the machine's current boot."""
        replace_synced(self.folder / "started", boot.encode())

    def started_in(self) -> str | None:
        """Return the id of the boot in which the worker was started, or None if it never was."""
        return self._read("started")

    def save(self, session: Session) -> None:
        replace_synced(self.folder / "session.json", json.dumps(to_json(session)).encode())

    def session(self) -> Session | None:
        """Return the session as last saved. It has an outcome once all its processes are gone."""
        try:
            return from_json(Session, json.loads(self._read("session.json") or ""))
        except ValueError:
            return None

    def ask_to_stop(self, reason: str) -> None:
        """Ask the supervisor to interrupt the session. The first reason given is the one kept."""
        if self.stop_reason() is None:
            # A link needs no block of its own, so this works on a full disk.
            with suppress(FileExistsError, FileNotFoundError):
                os.symlink(reason, self.folder / "stop")

    def stop_reason(self) -> str | None:
        try:
            return os.readlink(self.folder / "stop")
        except OSError:
            return None

    def tell(self, news: WorkerNews) -> None:
        """Leave a message for the agent, which reads it at its next tool call."""
        with suppress(OSError), open(self.folder / "news", "a", encoding="utf-8") as file:
            file.write(json.dumps(news) + "\n")

    def news(self) -> list[WorkerNews]:
        """Return all the messages that were left for the agent, oldest first."""
        whole_lines = (self._read("news") or "").split("\n")[:-1]
        return [WorkerNews(*json.loads(line)) for line in whole_lines]

    def remove(self) -> None:
        # A folder without this file is not a run, so a kill half-way leaves only unused files.
        (self.folder / "session.json").unlink(missing_ok=True)
        with suppress(OSError):
            remove_folder(self.folder)

    def _read(self, name: str) -> str | None:
        try:
            return (self.folder / name).read_text(encoding="utf-8")
        except FileNotFoundError:
            return None


class Runs:
    """All the run folders of a home, and the budget state that their supervisors share."""

    def __init__(self, private: Path) -> None:
        self.folder = private / "runs"
        self.signals = private / "signals"
        self._budget_state = private / "purse.json"

    def of(self, session_id: str) -> Run:
        return Run(folder=self.folder / session_id)

    def all(self) -> list[Run]:
        try:
            return [self.of(name) for name in sorted(os.listdir(self.folder))]
        except FileNotFoundError:
            return []

    def budget_state(self) -> BudgetState | None:
        """Return the budget as last published. Supervisors add the live sessions' cost to it."""
        try:
            return from_json(BudgetState, json.loads(self._budget_state.read_bytes()))
        except (OSError, ValueError, TypeError, AttributeError):
            return None

    def publish(self, budget_state: BudgetState) -> None:
        """Write the budget's state for the supervisors to read, if it has changed."""
        if budget_state != self.budget_state():
            replace_synced(self._budget_state, json.dumps(to_json(budget_state)).encode())

    def wake_watcher(self) -> None:
        """Hint to the watcher that it should run a step. It also polls while a session is live."""
        with suppress(OSError):
            (self.signals / "wake").write_bytes(b"")
