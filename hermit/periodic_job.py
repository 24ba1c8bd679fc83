"""The protocol of the jobs that the watcher runs at certain times, such as firing routines."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, Protocol

from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

# Runs a function in a transaction, once. It returns whether anything changed, or raises.
Transact = Callable[[Callable[[Draft], None]], bool]


class NextRun(NamedTuple):
    """When a job next needs to be called, and whether it still has work in progress."""

    wake_at: datetime | None = None
    busy: bool = False  # `--until-idle` waits for this


class PeriodicJob(Protocol):
    """Work that the watcher does at certain times."""

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        """Do what is due, and return when to be called again.

        The watcher calls this at every step, so it must be cheap and never wait.
        """

    def close(self) -> None:
        """Stop any work, because the watcher is stopping or this clone no longer dispatches.

        `tick` may be called again afterwards.
        """
