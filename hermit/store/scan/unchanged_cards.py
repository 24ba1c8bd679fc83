"""Sets the unchanged cards apart, so that the cost of a scan depends on what has changed.

A card is unchanged while it has one file, which is as Hermit committed it.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field
from itertools import compress, filterfalse
from operator import attrgetter, ne
from typing import NamedTuple, TypeVar

from hermit.model.cards.card import Entry
from hermit.model.fields.records import record
from hermit.store.git.git import Version
from hermit.store.layout import FileRole, classify_path
from hermit.store.scan.files import File

T = TypeVar("T")


@record
class UnchangedCards:
    """The cards that earlier scans found unchanged.

    The dictionaries are never modified, since an earlier `HomeState` may still use them.
    """

    basis: str = ""  # all that parsing a card depends on, apart from its file
    versions: dict[str, Version] = field(default_factory=dict)  # by path
    paths: dict[str, str] = field(default_factory=dict)  # by id
    entries: dict[str, Entry] = field(default_factory=dict)  # archived ones are not read
    linked: frozenset[str] = frozenset()  # those with parents or a workspace

    def without(self, ids: Iterable[str]) -> "UnchangedCards":
        """Return a copy without the cards that have these ids."""
        dropped = {id for id in ids if id in self.paths}
        if not dropped:
            return self
        return UnchangedCards(
            basis=self.basis,
            versions=_without_keys(self.versions, map(self.paths.__getitem__, dropped)),
            paths=_without_keys(self.paths, dropped),
            entries=_without_keys(self.entries, dropped),
            linked=self.linked - dropped,
        )

    def with_cards(
        self, files: Mapping[str, File], entries: Mapping[str, Entry]
    ) -> "UnchangedCards":
        """Return a copy with the cards in `files` added. Both arguments are keyed by id."""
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


def _without_keys(values: dict[str, T], keys: Iterable[str]) -> dict[str, T]:
    values = values.copy()
    for key in keys:
        values.pop(key, None)
    return values


class Listings(NamedTuple):
    """A snapshot's files by path: on disk, at HEAD and at the baseline."""

    files: dict[str, File]
    committed: dict[str, Version]
    baseline: dict[str, Version]

    def agree(self, path: str, version: Version | None) -> bool:
        """Return whether a path has this version in all three listings."""
        file = self.files.get(path)
        on_disk = file and file.version
        return bool(version) and version == on_disk == self.committed.get(
            path
        ) == self.baseline.get(path)

    def only(self, paths: list[str]) -> "Listings":
        """Return the listings of these paths alone."""

        def part(listing: dict[str, T]) -> dict[str, T]:
            return {path: listing[path] for path in paths if path in listing}

        return Listings(part(self.files), part(self.committed), part(self.baseline))


class Partition(NamedTuple):
    """A snapshot, split into the unchanged cards and everything else."""

    unchanged: UnchangedCards
    others: Listings  # every path that is not an unchanged card's


def split_unchanged(
    unchanged: UnchangedCards,
    listings: Listings,
    maybe_changed: Iterable[str] | None,
    changed_ids: Iterable[str],
) -> Partition:
    """Split the listings into the cards that are still unchanged, and everything else.

    Only the paths in `maybe_changed` are compared, or all paths if that is `None`. The cards in
    `changed_ids` count as changed in any case.
    """
    if maybe_changed is None:
        maybe_changed = _differing_paths(unchanged.versions, listings)
    changed = {
        path for path in maybe_changed if not listings.agree(path, unchanged.versions.get(path))
    }
    cards = (place.name for place in map(classify_path, changed) if place.role is FileRole.CARD)
    dropped = [id for id in (*changed_ids, *cards) if id in unchanged.paths]
    changed.update(unchanged.paths[id] for id in dropped)
    return Partition(unchanged.without(dropped), listings.only(sorted(changed)))


def _differing_paths(known: dict[str, Version], listings: Listings) -> Iterator[str]:
    """Yield the paths at which any listing differs from the known versions.

    These loops run over every card, so they use iterators that are written in C.
    """
    files, committed, baseline = listings
    on_disk = dict(zip(files, map(attrgetter("version"), files.values()), strict=True))
    for listing in (on_disk, committed, *([] if baseline is committed else [baseline])):
        yield from filterfalse(known.__contains__, listing)
        yield from compress(known, map(ne, known.values(), map(listing.get, known)))
