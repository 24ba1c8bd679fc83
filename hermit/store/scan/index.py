"""Takes snapshots of a home, on disk and in git, and parses its files through a cache."""

import time
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from functools import cached_property
from typing import Self, TypeVar

from hermit.model.cards.card import Card
from hermit.model.errors import Problem, Unreadable
from hermit.model.fields.records import record
from hermit.store.git.git import Head, Version
from hermit.store.git.history import History
from hermit.store.git.trees import Tree, Trees
from hermit.store.home import Home
from hermit.store.layout import MAX_RECORD_BYTES, TOO_LARGE, FileRole, classify_path, is_cold
from hermit.store.scan.cache import Cache
from hermit.store.scan.closed_months import NONE_CLOSED, ClosedMonths, MonthKeeper, mark_of
from hermit.store.scan.files import Content, File, Raced, read_content
from hermit.store.scan.scan import Scanner
from hermit.store.scan.unchanged_cards import Listings, Partition, UnchangedCards, split_unchanged
from hermit.store.transaction import journal, replaced_files
from hermit.system.git_calls import GitFailed

R = TypeVar("R")

_UNCHANGED_KEY, _WORTH_STORING = "unchanged cards", 50


@record
class Snapshot:
    """The version of each of a home's files at one moment: on disk, at HEAD and at the baseline."""

    head: Head
    seen: str | None  # the last commit that Hermit made or reviewed
    cold: bool  # whether it also covers the folders that only grow, such as ended sessions
    files: dict[str, File]
    committed: dict[str, Version]
    # The versions at `seen`. They differ from `committed` after someone else has moved HEAD.
    baseline: dict[str, Version]
    caught: list[replaced_files.LateSave]
    keeping: bool  # whether a replaced file is still kept, in case a late save lands in it
    maybe_changed: set[str] | None = None  # paths that may differ from the last snapshot, if known
    # The archive's months that the three listings leave out, but for the cards that are asked for.
    closed: ClosedMonths = NONE_CLOSED

    def leaves_out(self, path: str) -> bool:
        """Return whether the listings say nothing of a path, so that it may well exist."""
        return (is_cold(path) and not self.cold) or (path in self.closed and path not in self.files)

    def add(self, file: File) -> None:
        """Add a card of a closed month to the listings."""
        self.files[file.path] = file
        self.committed[file.path] = self.baseline[file.path] = file.version

    @property
    def listings(self) -> Listings:
        """Return the versions on disk, at HEAD and at the baseline."""
        return Listings(self.files, self.committed, self.baseline)


class Index:
    """The reader of a home's files and history, with the caches that make it quick.

    Open one for a command, or for the life of a watcher. It is not git's index.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self.history = History(home.git)
        self.cache = Cache(home.private)
        self.scanner = Scanner(home, self.cache)
        self.missing_since: dict[str, float] = {}  # when each deletion was first noticed
        self.trees = Trees(home.git, self.cache)
        self._months = MonthKeeper(home, self.cache)
        self._latest: Snapshot | None = None
        self._newly_unchanged = 0
        # The paths of the last scan that were not those of unchanged cards.
        self._other_paths: set[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # The unchanged cards are cached as one value, so it is rewritten only when enough are new.
        newly = self._newly_unchanged
        if newly >= _WORTH_STORING and newly * _WORTH_STORING >= len(self._unchanged.paths):
            self.cache.put(_UNCHANGED_KEY, self._unchanged)
        self.cache.save()
        self.cache.close()

    def save(self) -> None:
        """Write new cache entries to disk."""
        self.cache.save()

    def snapshot(self, *, cold: bool = False) -> Snapshot:
        """Scan the home and ask git about it. `cold` includes the folders that only grow."""
        seen = journal.last_seen(self.home)
        head = self.home.git.head()
        closed = self._months.closed_at({seen, head.commit}, check_files=cold)
        self.scanner.left_out = frozenset(closed.months)
        self.trees.leave_out(self.scanner.left_out)
        committed = baseline = self._tree_at(head.commit, closed, cold=cold)
        must_check = self._take_paths_to_check()
        files, maybe_changed = self.scanner.scan(
            must_check if seen == head.commit else None, cold=cold
        )
        caught, keeping = replaced_files.review(self.home, self.scanner)
        if seen and seen != head.commit:
            try:
                baseline = self._tree_at(seen, closed, cold=cold)
            except GitFailed:
                seen = None  # pruned, long after a reset
        self.trees.keep_only(seen, head.commit)
        self._latest = Snapshot(
            head=head,
            seen=seen,
            cold=cold,
            files=files,
            committed=committed,
            baseline=baseline,
            caught=caught,
            keeping=keeping,
            maybe_changed=maybe_changed,
            closed=closed,
        )
        return self._latest

    def _tree_at(self, commit: str | None, closed: ClosedMonths, *, cold: bool) -> Tree:
        """Return the versions at a commit, as a copy if a snapshot may add cards to them."""
        tree = self.trees.at(commit, cold=cold)
        return tree.copy() if closed.months else tree

    def _take_paths_to_check(self) -> set[str] | None:
        """Return and reset the paths that the next scan must check. `None` stands for all."""
        committed, other_paths, self._other_paths = (
            self.trees.take_changed_paths(),
            self._other_paths,
            None,
        )
        return None if committed is None or other_paths is None else committed | other_paths

    @cached_property
    def _unchanged(self) -> UnchangedCards:
        return self.cache.get(_UNCHANGED_KEY) or UnchangedCards()

    def partition(self, snapshot: Snapshot) -> Partition:
        """Split a snapshot into the cards that are still unchanged, and everything else."""
        maybe_changed = snapshot.maybe_changed if snapshot is self._latest else None
        with_late_saves = (classify_path(each.file.path).name for each in snapshot.caught)
        return split_unchanged(self._unchanged, snapshot.listings, maybe_changed, with_late_saves)

    def remember_unchanged(self, snapshot: Snapshot, partition: Partition, newly: int) -> None:
        """Remember the unchanged cards for the next scan. `newly` counts the new ones."""
        gone = len(self._unchanged.paths) + newly - len(partition.unchanged.paths)
        self._unchanged = partition.unchanged
        self._newly_unchanged += max(newly, gone)
        self._other_paths = None
        if snapshot is self._latest and (seen := snapshot.seen) and seen == snapshot.head.commit:
            versions = self._unchanged.versions
            others = {path for each in partition.others for path in each if path not in versions}
            self._months.close_unchanged(seen, versions, others)
            self._other_paths = None if snapshot.cold else others
        self._latest = None

    def content(self, file: File) -> Content:
        """Return the bytes that a file had when it was listed, or raise `Raced` if it changed."""
        if known := self.scanner.fresh.get(file.version):
            return known
        if not file.location:
            return Content(self.home.git.blob(file.version))
        try:
            content = read_content(file.location)
        except OSError:
            raise Raced(file.path) from None
        if content.version(self.home.git.hash_name) != file.version:
            raise Raced(file.path)
        return content

    def read(self, record: type[R], file: File, zone: tzinfo | None) -> R | Problem:
        """Parse a file as a record of this type, or return the problem that it has."""
        if file.fault:
            return Problem(path=file.path, line=file.fault_line, message=file.fault)
        key = _key(record, file.version, zone)
        reading = self.cache.get(key)
        if reading is None:
            reading = _parse(record, self.content(file).data, zone)
            self.cache.put(key, reading)
        if isinstance(reading, record):
            return reading
        line, message = reading
        return Problem(path=file.path, line=line, message=message)

    def read_past(self, record: type[R], version: Version, zone: tzinfo | None) -> R | None:
        """Parse a committed version as a record, or return `None` if it is unreadable."""
        key = _key(record, version, zone)
        reading = self.cache.get(key)
        if reading is None:
            reading = _parse(record, self.home.git.blob(version), zone)
            self.cache.put(key, reading)
        return reading if isinstance(reading, record) else None

    def preload(self, record: type, files: Sequence[File], zone: tzinfo | None) -> None:
        """Load the cached records of these files in bulk."""
        self.cache.preload(_key(record, file.version, zone) for file in files)

    def preload_archived(self, files: Sequence[File], zone: tzinfo | None) -> None:
        """Load the cached records of these archived cards, as one bundle."""
        keys = [_key(Card, file.version, zone) for file in files]
        self.cache.preload_together("archived cards", keys)

    def basis(self, zone: tzinfo | None) -> str:
        """Return a key for everything that parsing a card depends on, apart from its file."""
        return _key(Card, " ".join(self.unwritable()), zone)

    def remember(self, record: object, version: Version, zone: tzinfo | None) -> None:
        """Cache the record of a version that Hermit has just written, to save parsing it."""
        self.cache.put(_key(type(record), version, zone), record)

    def earlier_versions(self, commit: str, path: str, version: Version) -> list[Version]:
        """Return the versions to fall back on, newest first, for an unreadable committed one."""
        key = f"past {path!a} {version}"
        if self.cache.get(key) is None:
            place = classify_path(path)
            if place.role is FileRole.CARD:
                self.cache.put(key, self.history.card_versions(commit, place.name))
            else:
                self.cache.put(key, list(self.history.versions(commit, path, limit=100)))
        versions: list[Version] = self.cache.get(key)
        return versions

    def retired_ids(self, snapshot: Snapshot) -> set[str]:
        """Return the ids of the cards that were deleted or renamed."""
        commit = snapshot.head.commit
        known_at, ids = self.cache.get("retired") or (None, set())
        if commit and known_at != commit:
            try:
                paths = self.history.removed_paths(f"{known_at}..{commit}" if known_at else commit)
            except GitFailed:
                paths = self.history.removed_paths(commit)
            ids = (ids | _card_ids(paths)) - _card_ids(snapshot.committed)
            ids -= snapshot.closed.paths_of(ids).keys()
            self.cache.put("retired", (commit, ids))
        return set(ids)

    def unwritable(self) -> dict[Version, str]:
        """Return the versions of cards that could not be rewritten, each with the reason."""
        known: dict[Version, str] = self.cache.get("unwritable") or {}
        return known

    def mark_unwritable(self, version: Version, message: str) -> None:
        """Record why a version cannot be rewritten, which scans then report as a problem."""
        self.cache.put("unwritable", self.unwritable() | {version: message})

    def prune(self, snapshot: Snapshot, zone: tzinfo | None) -> None:
        """Drop from the cache all sessions, and the versions of cards that are no longer in use."""
        versions = {*snapshot.baseline.values(), *(f.version for f in snapshot.files.values())}
        marks = snapshot.closed.marks() | set(map(mark_of, versions))
        start, end = _key(Card, "\0", zone).split("\0")
        self.cache.prune(
            start, lambda key: key.endswith(end) and mark_of(key[len(start) : -len(end)]) in marks
        )
        listings = {f"month {each.tree}" for each in snapshot.closed.months.values()}
        self.cache.prune("month ", listings.__contains__)
        self.cache.prune("Session ", lambda key: False)


def _key(record: type, version: Version, zone: tzinfo | None) -> str:
    # A time that was typed without a zone reads differently in another.
    return f"{record.__name__} {version} {zone or time.tzname[0] + str(time.timezone)}"


def _card_ids(paths: Iterable[str]) -> set[str]:
    return {place.name for place in map(classify_path, paths) if place.role is FileRole.CARD}


def _parse(record: type[R], data: bytes, zone: tzinfo | None) -> R | tuple[int, str]:
    from hermit.store.yaml.reading import read_record
    from hermit.store.yaml.tree import load

    if len(data) > MAX_RECORD_BYTES:
        return 1, TOO_LARGE
    try:
        return read_record(record, load(data), zone)
    except Unreadable as error:
        return error.line, str(error)
