"""Records how this clone's last sync went."""

from dataclasses import replace
from datetime import datetime

from hermit.model.fields.field_types import Text, Time, Word, key
from hermit.model.fields.records import record
from hermit.store.home import Home
from hermit.store.local import private_records

_FILE = "sync.json"


@record
class SyncState:
    """The result of this clone's last sync, and what it knows of the remote."""

    synced_at: datetime | None = key(Time(), "When it last had all that the remote had.", None)
    remote: str | None = key(Word(), "A hash of the remote's address and the branch.", None)
    tip: str | None = key(Word(), "The last commit that both were known to have.", None)
    code: str | None = key(Word(), "Why the last sync failed, if it did.", None)
    cause: str = key(Text(), "That in words.", "")
    fix: str = key(Text(), "What helps.", "")
    failing_since: datetime | None = key(Time(), "When the failures began.", None)
    replaced_by: str | None = key(Text(), "The host that a fetch showed to have taken over.", None)

    def failed(self, code: str, cause: str, fix: str, now: datetime) -> "SyncState":
        """Return this state with a failure added, keeping the time at which failures began."""
        since = self.failing_since or now
        return replace(self, code=code, cause=cause, fix=fix, failing_since=since)


def stored(home: Home) -> SyncState:
    """Return the saved state of syncing, or an empty one."""
    return private_records.load(SyncState, home.private / _FILE) or SyncState()


def save(home: Home, state: SyncState) -> None:
    """Save the state of syncing."""
    private_records.save(state, home.private / _FILE)
