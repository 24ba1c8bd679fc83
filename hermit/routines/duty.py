"""How the watcher gives its time to whatever goes by the clock."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, Protocol

from hermit.store.draft import Draft
from hermit.store.survey import Survey

# One try at a transaction. It raises if that fails, and says whether anything changed.
Transact = Callable[[Callable[[Draft], None]], bool]


class Attention(NamedTuple):
    wake_at: datetime | None = None
    busy: bool = False  # `--until-idle` waits for this


class Duty(Protocol):
    def attend(self, survey: Survey, transact: Transact) -> Attention:
        """Do what is due. This is called at every look, so it must be cheap and never wait."""

    def close(self) -> None:
        """The watcher is stopping, or this clone no longer dispatches. It may be attended again."""
