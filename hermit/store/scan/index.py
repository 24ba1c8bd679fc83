"""What a home holds, on disk and in git, and the records that its files read as."""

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
from hermit.store.git.trees import Trees
from hermit.store.home import Home
from hermit.store.layout import MAX_RECORD_BYTES, TOO_LARGE, FileRole, place_of
from hermit.store.scan.cache import Cache
from hermit.store.scan.files import Content, File, Raced, read_content
from hermit.store.scan.scan import Scanner
from hermit.store.scan.unchanged_cards import Listings, Partition, UnchangedCards, sift
from hermit.store.transaction import journal, replaced_files
from hermit.system.git_calls import GitFailed

R = TypeVar("R")

_RESTING, _WORTH_STORING = "resting", 50


@record
class Snapshot:
    head: Head
    seen: str | None
    cold: bool  # whether it covers what the plan does not depend on
    files: dict[str, File]
    committed: dict[str, Version]
    # As Hermit last left them. It differs from `committed` after someone else has moved HEAD.
    baseline: dict[str, Version]
    caught: list[replaced_files.LateSave]
    keeping: bool
    suspects: set[str] | None = None  # all else is as it was in the snapshot before

    @property
    def listings(self) -> Listings:
        return Listings(self.files, self.committed, self.baseline)


class Index:
    """Open one for a command, or for the life of a watcher."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.history = History(home.git)
        self.cache = Cache(home.private)
        self.scanner = Scanner(home, self.cache)
        self.missing_since: dict[str, float] = {}  # when each deletion was first noticed
        self.trees = Trees(home.git, self.cache)
        self._latest: Snapshot | None = None
        self._newly_resting = 0
        self._stirred: set[str] | None = None  # the paths that did not rest at the last look

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # They are stored all together, so only once enough of them are new.
        newly = self._newly_resting
        if newly >= _WORTH_STORING and newly * _WORTH_STORING >= len(self._resting.paths):
            self.cache.put(_RESTING, self._resting)
        self.cache.save()
        self.cache.close()

    def save(self) -> None:
        self.cache.save()

    def snapshot(self, *, cold: bool = False) -> Snapshot:
        seen = journal.last_seen(self.home)
        head = self.home.git.head()
        committed = baseline = self.trees.at(head.commit, cold=cold)
        doubted = self._take_doubted()
        files, suspects = self.scanner.scan(doubted if seen == head.commit else None, cold=cold)
        caught, keeping = replaced_files.review(self.home, self.scanner)
        if seen and seen != head.commit:
            try:
                baseline = self.trees.at(seen, cold=cold)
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
            suspects=suspects,
        )
        return self._latest

    def _take_doubted(self) -> set[str] | None:
        """The paths that a look must check, whatever the scanner finds. None stands for all."""
        committed, stirred, self._stirred = self.trees.take_changed_paths(), self._stirred, None
        return None if committed is None or stirred is None else committed | stirred

    @cached_property
    def _resting(self) -> UnchangedCards:
        return self.cache.get(_RESTING) or UnchangedCards()

    def sift(self, snapshot: Snapshot) -> Partition:
        """The cards that rested at an earlier look and still do, and all else."""
        suspects = snapshot.suspects if snapshot is self._latest else None
        caught = (place_of(each.file.path).name for each in snapshot.caught)
        return sift(self._resting, snapshot.listings, suspects, caught)

    def note_resting(self, snapshot: Snapshot, sifted: Partition, newly: int) -> None:
        self._resting = sifted.resting
        self._newly_resting += newly
        self._stirred = None
        if snapshot is self._latest and snapshot.seen == snapshot.head.commit and not snapshot.cold:
            others = (path for listing in sifted.others for path in listing)
            self._stirred = {path for path in others if path not in self._resting.versions}
        self._latest = None

    def content(self, file: File) -> Content:
        """The bytes that the file had when it was listed."""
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
        """A committed version, if it is readable."""
        key = _key(record, version, zone)
        reading = self.cache.get(key)
        if reading is None:
            reading = _parse(record, self.home.git.blob(version), zone)
            self.cache.put(key, reading)
        return reading if isinstance(reading, record) else None

    def preload(self, record: type, files: Sequence[File], zone: tzinfo | None) -> None:
        self.cache.preload(_key(record, file.version, zone) for file in files)

    def preload_archived(self, files: Sequence[File], zone: tzinfo | None) -> None:
        keys = [_key(Card, file.version, zone) for file in files]
        self.cache.preload_together("archived cards", keys)

    def basis(self, zone: tzinfo | None) -> str:
        """All that a card's reading depends on, apart from its file."""
        return _key(Card, " ".join(self.unwritable()), zone)

    def remember(self, record: object, version: Version, zone: tzinfo | None) -> None:
        self.cache.put(_key(type(record), version, zone), record)

    def earlier_versions(self, commit: str, path: str, version: Version) -> list[Version]:
        """What came before a committed version that cannot be read, newest first."""
        key = f"past {path!a} {version}"
        if self.cache.get(key) is None:
            place = place_of(path)
            if place.role is FileRole.CARD:
                self.cache.put(key, self.history.card_versions(commit, place.name))
            else:
                self.cache.put(key, list(self.history.versions(commit, path, limit=100)))
        versions: list[Version] = self.cache.get(key)
        return versions

    def retired_ids(self, snapshot: Snapshot) -> set[str]:
        """The ids of cards that were deleted or renamed."""
        commit = snapshot.head.commit
        known_at, ids = self.cache.get("retired") or (None, set())
        if commit and known_at != commit:
            try:
                paths = self.history.removed_paths(f"{known_at}..{commit}" if known_at else commit)
            except GitFailed:
                paths = self.history.removed_paths(commit)
            ids = (ids | _card_ids(paths)) - _card_ids(snapshot.committed)
            self.cache.put("retired", (commit, ids))
        return set(ids)

    def unwritable(self) -> dict[Version, str]:
        """The versions of cards that could not be rewritten, each with the reason."""
        known: dict[Version, str] = self.cache.get("unwritable") or {}
        return known

    def mark_unwritable(self, version: Version, message: str) -> None:
        self.cache.put("unwritable", self.unwritable() | {version: message})

    def prune(self, snapshot: Snapshot, zone: tzinfo | None) -> None:
        versions = {*snapshot.baseline.values(), *(f.version for f in snapshot.files.values())}
        start, end = _key(Card, "\0", zone).split("\0")
        self.cache.prune(start, lambda key: key[len(start) :].removesuffix(end) in versions)
        self.cache.prune("Session ", lambda key: False)


def _key(record: type, version: Version, zone: tzinfo | None) -> str:
    # A time that was typed without a zone reads differently in another.
    return f"{record.__name__} {version} {zone or time.tzname[0] + str(time.timezone)}"


def _card_ids(paths: Iterable[str]) -> set[str]:
    return {place.name for place in map(place_of, paths) if place.role is FileRole.CARD}


def _parse(record: type[R], data: bytes, zone: tzinfo | None) -> R | tuple[int, str]:
    from hermit.store.yaml.reading import read_record
    from hermit.store.yaml.tree import load

    if len(data) > MAX_RECORD_BYTES:
        return 1, TOO_LARGE
    try:
        return read_record(record, load(data), zone)
    except Unreadable as error:
        return error.line, str(error)
