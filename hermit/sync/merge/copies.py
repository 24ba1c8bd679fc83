"""Reads the cards on each side of a merge, and follows a card through renames and deletions."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

from hermit.model.cards.card import Card, Entry
from hermit.model.cards.log_merge import is_renamed_from, is_same_card
from hermit.store.git.git import Version
from hermit.store.layout import classify_path
from hermit.store.scan.last_logs import paths_by_id
from hermit.sync.merge.sides import Side, Sides


class CardCopy(NamedTuple):
    """A card's file as one side of a merge, or the merge base, has it."""

    id: str
    path: str
    version: Version
    entry: Entry | None  # None if it cannot be read


@dataclass(kw_only=True)
class CardMatch:
    """The versions of one card in the merge base and on both sides.

    A side that has no copy never had the card, or has deleted it.
    """

    id: str  # the card's id after the merge
    base: CardCopy | None = None
    ours: CardCopy | None = None
    theirs: CardCopy | None = None
    deleted: Entry | None = None  # as it last was on the side that deleted it
    former_id: str | None = None  # the id that it had to give up, because another card has it too
    same_work_as: "CardMatch | None" = None  # the card that another clone added for the same work

    @property
    def entries(self) -> list[Entry]:
        entries = (copy.entry for copy in (self.ours, self.theirs) if copy)
        return list(filter(None, (*entries, self.deleted)))

    @property
    def has_run(self) -> bool:
        return any(entry.card.sessions for entry in self.entries)


class SideCards:
    """The cards on one side of a merge. Each is read when it is first asked for."""

    def __init__(self, sides: Sides, side: Side) -> None:
        self._sides, self._side = sides, side
        self.paths = paths_by_id(side.files)
        self.changed = set(paths_by_id(side.changed))
        self.copy = cache(self._copy)
        self._renamed_from: dict[str, str] = {}  # old ids, for cards matched by their content

    def versions(self, ids: set[str]) -> list[Version]:
        return [self._side.files[path] for id in ids for path in self.paths.get(id, [])]

    def _copy(self, id: str) -> CardCopy | None:
        """Return a card's file. Of several, the one with the longest log is the real one."""
        copies = (self._read(path, self._side.files[path]) for path in self.paths.get(id, []))
        return max(copies, key=_rank, default=None)

    def _read(self, path: str, version: Version) -> CardCopy:
        _, id, status = classify_path(path)
        card = self._sides.read(Card, path, version)
        return CardCopy(id, path, version, Entry.of(id, status, path, card) if card else None)

    def before_deletion(self, old: Entry) -> Entry | None:
        """Return the last version that a card had on this side before it was deleted here.

        The card may have run between the merge base and its deletion.
        """
        later = (
            entry
            for entry in self._past_versions
            if old.card.log and is_renamed_from(entry.card, old.card, old.id)
        )
        return max(later, key=lambda entry: len(entry.card.log), default=None)

    @cached_property
    def _past_versions(self) -> list[Entry]:
        written = self._sides.ever_written(self._side)
        paths = (path for paths in paths_by_id(written).values() for path in paths)
        versions = [(path, version) for path in paths for version in sorted(written[path])]
        self._sides.load(version for _, version in versions)
        return list(filter(None, (self._read(*each).entry for each in versions)))

    def successor(self, old: CardCopy, base: "SideCards") -> CardCopy | None:
        """Return this side's version of a card of the merge base, even if it was renamed."""
        same_name = self.copy(old.id)
        if old.entry is None or (same_name and are_alike(old, same_name)):
            return same_name
        for id in sorted(self.changed - base.paths.keys()):
            new = self.copy(id)
            if new and new.entry and is_renamed_from(new.entry.card, old.entry.card, old.id):
                return new
        return same_name or self._renamed_without_a_log(old.entry.card, old.id, base)

    def _renamed_without_a_log(self, old: Card, old_id: str, base: "SideCards") -> CardCopy | None:
        """Find a card that plain git pushed, and that was renamed before Hermit had logged it.

        Nothing in the file has its old name, so it is recognised by its content.
        """
        if old.log:
            return None
        added = filter(None, map(self.copy, sorted(self.changed - base.paths.keys())))
        gone = filter(None, map(base.copy, sorted(self.changed - self.paths.keys())))
        rivals = [each.entry.card for each in gone if each.entry and each.id != old_id]
        likeness = {
            new.id: score
            for new in added
            if new.entry
            and self._renamed_from.get(new.id, old_id) == old_id
            and (score := _likeness(old, new.entry.card))
            and all(_likeness(rival, new.entry.card) <= score for rival in rivals)
        }
        if not likeness:
            return None
        new_id = max(likeness, key=likeness.__getitem__)
        self._renamed_from[new_id] = old_id
        return self.copy(new_id)


def _likeness(old: Card, new: Card) -> int:
    """Return 3 for the same card, or else a point each for the same title and the same task.

    A card's task is its command, or its body if it has none.
    """
    if replace(new, log=()) == old:
        return 3
    task = old.run or old.body
    return (old.title == new.title) + (bool(task) and task == (new.run or new.body))


def _rank(copy: CardCopy) -> tuple[int, bool]:
    entry = copy.entry
    return (len(entry.card.log), entry.taken) if entry else (-1, False)


def are_alike(one: CardCopy, other: CardCopy) -> bool:
    """Return whether two files may be versions of one card. An unreadable file may be any card."""
    return not (one.entry and other.entry) or is_same_card(one.entry.card, other.entry.card)
