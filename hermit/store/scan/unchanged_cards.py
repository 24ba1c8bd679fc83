"""The cards that nothing has happened to, so that a look costs by what has changed.

A card rests while it has one file, which is as Hermit committed it.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field
from itertools import compress, filterfalse
from operator import attrgetter, ne
from typing import NamedTuple, TypeVar

from hermit.model.cards.card import Entry
from hermit.model.fields.records import record
from hermit.store.git.git import Version
from hermit.store.layout import FileRole, place_of
from hermit.store.scan.files import File

T = TypeVar("T")


@record
class UnchangedCards:
    """Its dictionaries are never changed, since an earlier look may still be in use."""

    basis: str = ""  # all that a reading depends on, apart from the file
    versions: dict[str, Version] = field(default_factory=dict)  # by path
    paths: dict[str, str] = field(default_factory=dict)  # by id
    entries: dict[str, Entry] = field(default_factory=dict)  # archived ones are not read
    linked: frozenset[str] = frozenset()  # those with parents or a workspace

    def without(self, ids: Iterable[str]) -> "UnchangedCards":
        woken = {id for id in ids if id in self.paths}
        if not woken:
            return self
        return UnchangedCards(
            basis=self.basis,
            versions=_less(self.versions, map(self.paths.__getitem__, woken)),
            paths=_less(self.paths, woken),
            entries=_less(self.entries, woken),
            linked=self.linked - woken,
        )

    def joined_by(
        self, files: Mapping[str, File], entries: Mapping[str, Entry]
    ) -> "UnchangedCards":
        """Both are by id."""
        if not files:
            return self
        read = {id: entries[id] for id in files if id in entries}
        cards = ((id, entry.card) for id, entry in read.items())
        return UnchangedCards(
            basis=self.basis,
            versions=self.versions | {file.path: file.version for file in files.values()},
            paths=self.paths | {id: file.path for id, file in files.items()},
            entries=self.entries | read,
            linked=self.linked | {id for id, card in cards if card.parents or card.workspace},
        )


def _less(values: dict[str, T], keys: Iterable[str]) -> dict[str, T]:
    values = values.copy()
    for key in keys:
        values.pop(key, None)
    return values


class Listings(NamedTuple):
    """What a snapshot has on disk and in git."""

    files: dict[str, File]
    committed: dict[str, Version]
    baseline: dict[str, Version]

    def agree(self, path: str, version: Version | None) -> bool:
        file = self.files.get(path)
        on_disk = file and file.version
        return bool(version) and version == on_disk == self.committed.get(
            path
        ) == self.baseline.get(path)

    def only(self, paths: list[str]) -> "Listings":
        def part(listing: dict[str, T]) -> dict[str, T]:
            return {path: listing[path] for path in paths if path in listing}

        return Listings(part(self.files), part(self.committed), part(self.baseline))


class Partition(NamedTuple):
    resting: UnchangedCards
    others: Listings  # all that is not of a resting card


def sift(
    resting: UnchangedCards,
    listings: Listings,
    suspects: Iterable[str] | None,
    doubted: Iterable[str],
) -> Partition:
    """Only the paths in `suspects` are checked, if that is known. `doubted` are ids."""
    if suspects is None:
        suspects = _suspects(resting.versions, listings)
    stirred = {path for path in suspects if not listings.agree(path, resting.versions.get(path))}
    cards = (place.name for place in map(place_of, stirred) if place.role is FileRole.CARD)
    woken = [id for id in (*doubted, *cards) if id in resting.paths]
    stirred.update(resting.paths[id] for id in woken)
    return Partition(resting.without(woken), listings.only(sorted(stirred)))


def _suspects(known: dict[str, Version], listings: Listings) -> Iterator[str]:
    """These loops are over every card, so they are left to C."""
    files, committed, baseline = listings
    on_disk = dict(zip(files, map(attrgetter("version"), files.values()), strict=True))
    for listing in (on_disk, committed, *([] if baseline is committed else [baseline])):
        yield from filterfalse(known.__contains__, listing)
        yield from compress(known, map(ne, known.values(), map(listing.get, known)))
