"""How the watcher gives its time to whatever goes by the clock."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, Protocol

from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

# One try at a transaction. It raises if that fails, and says whether anything changed.
Transact = Callable[[Callable[[Draft], None]], bool]


class NextRun(NamedTuple):
    wake_at: datetime | None = None
    busy: bool = False  # `--until-idle` waits for this


class PeriodicJob(Protocol):
    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        """Do what is due. This is called at every look, so it must be cheap and never wait."""

    def close(self) -> None:
        """The watcher is stopping, or this clone no longer dispatches. It may be attended again."""
