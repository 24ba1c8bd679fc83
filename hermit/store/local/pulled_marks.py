"""Remembers the pulled cards that may need approval, but cannot be held for it yet.

These records are kept in this clone only, since a pull could replace anything in a card's file.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

from hermit.store.home import Home
from hermit.system.atomic_writes import replace_synced


class Marks(NamedTuple):
    """A set of card ids, which is kept in one of the home's private files."""

    file_name: str

    def read(self, home: Home) -> set[str]:
        try:
            return set(json.loads((home.private / self.file_name).read_bytes()))
        except FileNotFoundError:
            return set()

    def add(self, home: Home, ids: Iterable[str]) -> None:
        """Mark these cards. Call it under the home's lock."""
        if (before := self.read(home)) != (after := before.union(ids)):
            self._write(home, after)

    def remove(self, home: Home, ids: Iterable[str]) -> None:
        """Unmark these cards. Call it under the home's lock."""
        if (before := self.read(home)) != (after := before.difference(ids)):
            self._write(home, after)

    def _write(self, home: Home, ids: Iterable[str]) -> None:
        replace_synced(home.private / self.file_name, json.dumps(sorted(ids)).encode())


# The cards that are checked for approval once this clone can read and start them.
UNJUDGED = Marks("unjudged.json")
# The finished cards that need approval before they run again, by the ids they were created with.
HELD_IF_REOPENED = Marks("held-if-reopened.json")
