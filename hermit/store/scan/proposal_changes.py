"""Finds which file is which proposal, and what has been done to each by hand.

Every scan covers proposed/. The other folders only grow, so they are listed when one of them has
changed, on the watcher's slow timer, and when a caller asks for them.
"""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from hermit.model.board import Board
from hermit.model.errors import Problem, Refusal
from hermit.model.ids import resolve
from hermit.model.proposals.proposal import Proposal, ProposalEntry, ProposalStatus, number_in
from hermit.store.git.git import Version
from hermit.store.layout import (
    PROPOSAL_FOLDERS,
    PROPOSALS,
    FileRole,
    classify_path,
    is_cold,
    proposal_status_of,
)
from hermit.store.scan.debounce import AT_ONCE, Debouncer, latest
from hermit.store.scan.files import File
from hermit.store.scan.index import Index, Snapshot
from hermit.store.scan.unchanged_cards import Listings
from hermit.store.transaction.replaced_files import LateSave

_UNCHANGED_KEY = "unchanged proposals"
_CLOCK_GRAIN_NS = 2_000_000_000  # of the coarsest file system


@dataclass(kw_only=True)
class ProposalChange:
    """A change to one proposal that the intake has yet to commit and act on."""

    id: str
    file: File | None  # the real one, or None if it was deleted
    saved: Proposal | None = None  # None if it, or a second file of its name, cannot be read
    left: dict[str, Version]  # its files as Hermit last left them
    committed: dict[str, Version]
    duplicates: list[File] = field(default_factory=list)
    late_saves: list[LateSave] = field(default_factory=list)
    takes_at: datetime | None = AT_ONCE

    @property
    def files(self) -> list[File]:
        """Return the proposal's real file, followed by its duplicates."""
        return [self.file, *self.duplicates] if self.file else []

    @property
    def gone(self) -> list[str]:
        """Return the committed paths where the proposal no longer is."""
        return sorted(self.committed.keys() - {file.path for file in self.files})

    @property
    def from_git(self) -> bool:
        """Return whether a commit or a reset that Hermit has not reviewed changed it."""
        return self.left != self.committed

    @property
    def is_committed(self) -> bool:
        """Return whether the files on disk are exactly the committed ones."""
        return self.committed == {file.path: file.version for file in self.files if not file.fault}


class ProposalChangeDetector:
    """Reads a home's proposals, and collects those that were changed by hand in `changes`."""

    def __init__(
        self,
        index: Index,
        snapshot: Snapshot,
        listings: Listings,
        board: Board,
        debouncer: Debouncer,
        now: datetime,
    ) -> None:
        """Read the proposals from `listings`, which are the snapshot's and may leave out cards."""
        self._index, self._snapshot, self._board = index, snapshot, board
        self._debouncer, self._now = debouncer, now
        self._entries: dict[str, ProposalEntry] = {}
        self._listings = listings
        self._has_read_all = False
        self.broken: dict[str, Problem] = {}
        self.changes: dict[str, ProposalChange] = {}

        stamps = self._folder_stamps()
        cached_stamps, measured = index.cache.get(_UNCHANGED_KEY) or (None, [])
        unreviewed = snapshot.seen != snapshot.head.commit
        if cached_stamps == stamps and not (snapshot.cold or unreviewed):
            self._entries = {each.id: each for each in measured}
            self._detect(*listings)
            if not self.changes:
                board.other_problems += self.broken.values()
                return
        self._read_all_folders()
        board.other_problems += self.broken.values()
        self._remember(stamps)

    @property
    def open(self) -> list[ProposalEntry]:
        """Return the proposals in proposed/, oldest first."""
        return _in_order(
            each for each in self._entries.values() if each.status is ProposalStatus.PROPOSED
        )

    @property
    def measured(self) -> list[ProposalEntry]:
        """Return the proposals whose signal is still being measured."""
        return _in_order(each for each in self._entries.values() if each.is_measured)

    def all(self) -> list[ProposalEntry]:
        """Return every readable proposal, oldest first."""
        self._read_all_folders()
        return _in_order(self._entries.values())

    def find(self, typed: str) -> str:
        """Return an id from `PROP-001`, `prop-1`, `1`, or an unambiguous part of another name."""
        self._read_all_folders()
        known, wanted = self._entries.keys() | self.broken.keys(), typed.strip().upper()
        if wanted not in known and (number := number_in(wanted)) is not None:
            # By its number alone, or `1` would stand for PROP-010 once PROP-001 is gone.
            known = {id for id in known if number_in(id) == number}
            if len(known) == 1:
                return min(known)
        return resolve(wanted, known, "proposal", "proposal.list")

    def get(self, typed: str) -> ProposalEntry:
        """Return the proposal that `find` names, and refuse if it is unreadable."""
        id = self.find(typed)
        if id in self.broken:
            raise Refusal(str(self.broken[id]))
        return self._entries[id]

    def enter(self, entry: ProposalEntry) -> None:
        """Add or replace a proposal that a transaction has just written."""
        self._read_all_folders()
        self._entries[entry.id] = entry

    def _folder_stamps(self) -> list[int]:
        stamps = []
        for folder in PROPOSAL_FOLDERS:
            try:
                stamps.append(os.stat(f"{self._board.root}/{folder}").st_ctime_ns)
            except OSError:
                stamps.append(0)
        return stamps

    def _remember(self, stamps: list[int]) -> None:
        """Cache the folders' times if nothing is pending, so that the next scan can skip them."""
        # A file that arrives within the same tick of the clock would not change its folder's time.
        is_settled = time.time_ns() > max(stamps) + _CLOCK_GRAIN_NS
        in_cold_folder = (is_cold(problem.path) for problem in self.broken.values())
        is_unchanged = is_settled and not self.changes and not any(in_cold_folder)
        state = (stamps, self.measured) if is_unchanged else (None, [])
        if state != self._index.cache.get(_UNCHANGED_KEY):
            self._index.cache.put(_UNCHANGED_KEY, state)

    def _read_all_folders(self) -> None:
        if self._has_read_all:
            return
        self._has_read_all, self._entries, self.broken, self.changes = True, {}, {}, {}
        snapshot = self._snapshot
        if snapshot.cold:
            self._detect(*self._listings)
            return
        scanned = self._index.scanner.under([PROPOSALS])
        files = {path: scanned[path] for path in filter(is_cold, scanned)} | self._listings.files
        committed = left = self._tree(snapshot.head.commit)
        if snapshot.seen and snapshot.seen != snapshot.head.commit:
            left = self._tree(snapshot.seen)
        self._detect(files, committed, left)

    def _tree(self, commit: str | None) -> dict[str, Version]:
        if commit is None:
            return {}
        listed_at, tree = self._index.cache.get("tree of proposals") or (None, {})
        if listed_at != commit:
            tree = self._index.home.git.tree(commit, [PROPOSALS])
            self._index.cache.put("tree of proposals", (commit, tree))
        return dict(tree)

    def _detect(
        self, files: dict[str, File], committed: dict[str, Version], left: dict[str, Version]
    ) -> None:
        """Read the proposals in these listings, and record a change for each that needs taking."""
        present, in_git, as_left = _by_id(files), _by_id(committed), _by_id(left)
        late = _by_id(each.file.path for each in self._snapshot.caught)
        for id in sorted({*present, *in_git, *late}):
            change = ProposalChange(
                id=id,
                file=None,
                left={path: left[path] for path in as_left[id]},
                committed={path: committed[path] for path in in_git[id]},
                late_saves=[each for each in self._snapshot.caught if each.file.path in late[id]],
            )
            if found := [files[path] for path in present[id]]:
                change.file = self._real_file(change, found)
                change.duplicates = [file for file in found if file is not change.file]
                self._enter(change, change.file)
            if self._needs_taking(change):
                change.takes_at = self._takes_at(change)
                self.changes[id] = change

    def _read(self, file: File) -> Proposal | Problem:
        if message := self._index.unwritable().get(file.version):
            return Problem(path=file.path, message=message)
        return self._index.read(Proposal, file, self._board.config.zone)

    def _real_file(self, change: ProposalChange, files: list[File]) -> File:
        """Choose which of the files with one id is the proposal.

        The one that holds what Hermit left is preferred, since an editor may save at an old path
        again.
        """

        def rank(file: File) -> tuple[bool, bool, int, float]:
            reading = self._read(file)
            events = len(reading.log) if isinstance(reading, Proposal) else -1
            is_as_left = events >= 0 and file.version in change.left.values()
            in_place = file.path in change.left and len(change.left) == 1
            return is_as_left, in_place and not is_as_left, events, -file.placed_at

        return max(files, key=rank) if len(files) > 1 else files[0]

    def _enter(self, change: ProposalChange, file: File) -> None:
        readings = [self._read(each) for each in change.files]
        if problem := next((each for each in readings if isinstance(each, Problem)), None):
            self.broken[change.id] = problem
        if isinstance(saved := readings[0], Proposal):
            status = proposal_status_of(file.path)
            self._entries[change.id] = ProposalEntry(
                id=change.id, status=status, path=file.path, proposal=saved
            )
            change.saved = None if problem else saved

    def _needs_taking(self, change: ProposalChange) -> bool:
        if any(file.fault for file in change.files):
            return False
        if change.late_saves or not change.is_committed:
            return True
        return bool(change.saved and (change.duplicates or not self._entries[change.id].is_taken))

    def _takes_at(self, change: ProposalChange) -> datetime | None:
        debouncer, file = self._debouncer, change.file
        if change.is_committed and not change.late_saves:
            return AT_ONCE
        moments = [debouncer.of_duplicate(duplicate) for duplicate in change.duplicates]
        moments += [debouncer.of_duplicate(each.file) for each in change.late_saves]
        if file is None:
            moments += [debouncer.of_deletion(path, self._now) for path in change.gone]
        elif change.gone:
            moments += [debouncer.of_move(path, self._now) for path in change.gone]
            # A move keeps the file's time. Git, half-way through a pull, has written it anew.
            was_moved = file.saved_at < file.placed_at
            moments.append(
                debouncer.of_immediate(file) if was_moved else debouncer.of_old_copy(file)
            )
        elif change.committed.get(file.path) != file.version:
            moments.append(debouncer.of_save(file))
        return latest(*moments)


def _by_id(paths: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        if path.startswith(PROPOSALS) and (place := classify_path(path)).role is FileRole.PROPOSAL:
            found[place.name].append(path)
    return found


def _in_order(entries: Iterable[ProposalEntry]) -> list[ProposalEntry]:
    return sorted(entries, key=lambda each: (number_in(each.id) or 0, each.id))
