"""Each side's copy of a card, and which copies are of one card."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from hermit.model.card import Card, Entry
from hermit.model.joining import goes_on_from, is_same_card
from hermit.store.card_past import paths_by_id
from hermit.store.git import Version
from hermit.store.layout import place_of
from hermit.sync.sides import Side, Sides


class Copy(NamedTuple):
    id: str
    path: str
    version: Version
    entry: Entry | None  # None if it cannot be read


@dataclass(kw_only=True)
class Match:
    """One card. A side that has no copy never had it, or has deleted it."""

    id: str  # afterwards
    base: Copy | None = None
    ours: Copy | None = None
    theirs: Copy | None = None
    deleted: Entry | None = None  # as it last was on the side that deleted it
    lost_its_id: str | None = None  # to another card
    repeats: "Match | None" = None  # the card that another clone added for the same work

    @property
    def entries(self) -> list[Entry]:
        entries = (copy.entry for copy in (self.ours, self.theirs) if copy)
        return list(filter(None, (*entries, self.deleted)))

    @property
    def has_run(self) -> bool:
        return any(entry.card.sessions for entry in self.entries)


class Shelf:
    """The cards of one side. Each is read when it is asked for."""

    def __init__(self, sides: Sides, side: Side) -> None:
        self._sides, self._side = sides, side
        self.paths = paths_by_id(side.files)
        self.changed = set(paths_by_id(side.changed))
        self.copy = cache(self._copy)

    def versions(self, ids: set[str]) -> list[Version]:
        return [self._side.files[path] for id in ids for path in self.paths.get(id, [])]

    def _copy(self, id: str) -> Copy | None:
        """Of several files, the one with the longest log. The others are its twins."""
        copies = (self._read(path, self._side.files[path]) for path in self.paths.get(id, []))
        return max(copies, key=_claim, default=None)

    def _read(self, path: str, version: Version) -> Copy:
        _, id, status = place_of(path)
        card = self._sides.read(Card, path, version)
        return Copy(id, path, version, Entry.of(id, status, path, card) if card else None)

    def before_deletion(self, old: Entry) -> Entry | None:
        """A card of the base may have run on this side before it was deleted."""
        later = (
            entry
            for entry in self._bygone
            if old.card.log and goes_on_from(entry.card, old.card, old.id)
        )
        return max(later, key=lambda entry: len(entry.card.log), default=None)

    @cached_property
    def _bygone(self) -> list[Entry]:
        written = self._sides.ever_written(self._side)
        paths = (path for paths in paths_by_id(written).values() for path in paths)
        versions = [(path, version) for path in paths for version in sorted(written[path])]
        self._sides.load(version for _, version in versions)
        return list(filter(None, (self._read(*each).entry for each in versions)))

    def successor(self, old: Copy, base: "Shelf") -> Copy | None:
        """What has become of a card of the base, under whatever name."""
        same_name = self.copy(old.id)
        if old.entry is None or (same_name and are_alike(old, same_name)):
            return same_name
        for id in sorted(self.changed - base.paths.keys()):
            new = self.copy(id)
            if new and new.entry and goes_on_from(new.entry.card, old.entry.card, old.id):
                return new
        return same_name


def _claim(copy: Copy) -> tuple[int, bool]:
    entry = copy.entry
    return (len(entry.card.log), entry.taken) if entry else (-1, False)


def are_alike(one: Copy, other: Copy) -> bool:
    return not (one.entry and other.entry) or is_same_card(one.entry.card, other.entry.card)
