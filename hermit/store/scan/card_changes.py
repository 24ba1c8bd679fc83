"""Which file is which card, and what has been done to each by hand.

Nothing here depends on an earlier look: a card's log names the id and the folder that Hermit left
it with, so a move, a rename or a copy shows in the files themselves.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from hermit.model.board import Board, PendingEdit
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import QUEUED, Status
from hermit.model.cards.log_merge import goes_on_from
from hermit.model.cards.tally import tally_of
from hermit.model.errors import Problem
from hermit.store.git.pulled_commits import PulledCommits
from hermit.store.layout import FileRole, place_of
from hermit.store.scan.debounce import AT_ONCE, Debouncer, is_settled, latest
from hermit.store.scan.files import File
from hermit.store.scan.index import Index, Snapshot
from hermit.store.scan.last_logs import LastLogs, lost_a_session, paths_by_id
from hermit.store.scan.likely_copies import copy_problem
from hermit.store.scan.pulled_cards import PulledCard, PulledCards
from hermit.store.scan.unchanged_cards import Partition, UnchangedCards, sift
from hermit.store.transaction.replaced_files import LateSave


@dataclass(kw_only=True)
class CardChange:
    """What is to be taken for one id."""

    id: str
    file: File | None  # the real card, or None if it was deleted
    saved: Card | None = None  # as that file reads, or None if it does not
    before: Card | None = None  # as Hermit last left it, or None if it is new
    left_here: Card | None = None  # the same, even where a pull's log is gone on from
    old_id: str | None = None  # if it was renamed
    gone: list[str] = field(default_factory=list)  # committed paths that it has left
    twins: list[File] = field(default_factory=list)
    caught: list[LateSave] = field(default_factory=list)
    touched: bool = True  # False if only twins are to be taken
    from_git: bool = False  # someone else's commit or reset is involved, or its log is from history
    pulled: PulledCard | None = None  # if another clone had a hand in it, and is not trusted
    rewound: bool = False
    is_copy: bool = False  # it looks like a conflict copy, so it is committed and not run
    takes_at: datetime | None = AT_ONCE

    @property
    def ids(self) -> list[str]:
        return [self.id, self.old_id] if self.old_id else [self.id]


class CardChangeDetector:
    """Fills in a board's cards. Each has its file's fields, and the log that was committed."""

    def __init__(
        self,
        index: Index,
        snapshot: Snapshot,
        sifted: Partition,
        board: Board,
        arrivals: PulledCommits,
        debouncer: Debouncer,
        now: datetime,
    ) -> None:
        self._index, self._snapshot, self._board = index, snapshot, board
        self._debouncer, self._now = debouncer, now
        self._zone = board.config.zone
        self._pulls = PulledCards(index, snapshot, board, arrivals)
        self._in_doubt = self._pulls.hidden()
        if (basis := index.basis(self._zone)) != sifted.resting.basis:
            sifted = Partition(UnchangedCards(basis=basis), snapshot.listings)
        elif self._in_doubt:
            sifted = sift(sifted.resting, snapshot.listings, None, self._in_doubt)
        self._resting, self._others = sifted
        # These three leave out the cards that rest.
        self._present = paths_by_id(sifted.others.files)
        self._committed = paths_by_id(sifted.others.committed)
        self._baseline = paths_by_id(sifted.others.baseline)
        self._past = LastLogs(index, snapshot, self._zone, self._baseline, self._resting.paths)
        self._caught: dict[str, list[LateSave]] = defaultdict(list)
        for each in snapshot.caught:
            if (place := place_of(each.file.path)).role is FileRole.CARD:
                self._caught[place.name].append(each)
        self._unwritable = index.unwritable()
        self.changes: dict[str, CardChange] = {}
        self._state()

    @property
    def ids(self) -> set[str]:
        return {*self._board.cards, *self._board.broken_cards, *self._unread}

    def linked(self) -> set[str]:
        """Among these are all the open cards that have parents or a workspace."""
        return {*self._resting.linked, *filter(self._board.cards.__contains__, self._present)}

    @cached_property
    def _unread(self) -> set[str]:
        """The archived cards, which are not read unless they are asked for."""
        return self._resting.paths.keys() - self._resting.entries.keys()

    def _file_named(self, id: str) -> File | None:
        paths = [self._resting.paths[id]] if id in self._resting.paths else self._present.get(id)
        return self._snapshot.files[paths[0]] if paths else None

    def load(self, card_ids: Iterable[str]) -> None:
        """Put these cards on the board, if they are archived."""
        paths, board = self._resting.paths, self._board
        wanted = [id for id in set(card_ids) if id in paths and id not in board.cards]
        wanted = [id for id in wanted if id in self._unread]
        if not wanted:
            return
        self._unread.difference_update(wanted)
        files = [self._snapshot.files[paths[id]] for id in wanted]
        self._index.preload_archived(files, self._zone)
        for id, file in zip(wanted, files, strict=True):
            if not self._enter_unchanged(file):
                self._present[id] = self._baseline[id] = self._committed[id] = [file.path]
                self._changed(id)

    def _state(self) -> None:
        board, changed = self._board, []
        unchanged: dict[str, File] = {}
        archived: dict[str, File] = {}
        for id in self._present.keys() | self._caught.keys():
            if (file := self._unchanged_file(id)) is None:
                changed.append(id)
            else:
                is_archived = place_of(file.path).status is Status.ARCHIVED
                (archived if is_archived else unchanged)[id] = file
        board.cards |= self._resting.entries
        self._index.preload(Card, list(unchanged.values()), self._zone)
        changed += [id for id, file in unchanged.items() if not self._enter_unchanged(file)]
        at_rest = archived | {id: file for id, file in unchanged.items() if id in board.cards}
        self._resting = self._resting.joined_by(at_rest, board.cards)
        self._index.note_resting(
            self._snapshot, Partition(self._resting, self._others), len(at_rest)
        )
        for id in sorted(changed):
            self._changed(id)
        renamed = {change.old_id for change in self.changes.values()}
        for id in (self._baseline.keys() | self._committed.keys()) - self._present.keys():
            if id not in renamed and id not in self.changes:
                self._changed(id)
        self.load([parent for id in self.linked() for parent in board.cards[id].card.parents])
        self._hold_renames_for_children()
        self._join_possible_renames()
        for change in self.changes.values():
            self._announce(change)

    def _unchanged_file(self, id: str) -> File | None:
        paths = self._present.get(id, [])
        if len(paths) != 1 or id in self._caught or id in self._in_doubt:
            return None
        snapshot, file = self._snapshot, self._snapshot.files[paths[0]]
        same_place = self._baseline.get(id) == paths == self._committed.get(id)
        if not same_place or self._is_from_git(file.path):
            return None
        return file if snapshot.baseline[file.path] == file.version else None

    def _enter_unchanged(self, file: File) -> bool:
        """False if there is something to take after all: it was committed, but not by Hermit."""
        _, id, status = place_of(file.path)
        card = self._read(file)
        if isinstance(card, Problem):
            self._board.broken_cards[id] = card
            return True
        entry = Entry.of(id, status, file.path, card)
        if entry.taken:
            self._board.cards[id] = entry
        return entry.taken

    def _read(self, file: File) -> Card | Problem:
        if message := self._unwritable.get(file.version):
            return Problem(path=file.path, message=message)
        return self._index.read(Card, file, self._zone)

    def _changed(self, id: str) -> None:
        snapshot = self._snapshot
        files = [snapshot.files[path] for path in self._present.get(id, [])]
        known = {*self._baseline.get(id, []), *self._committed.get(id, [])}
        before = self._believed(id, files)
        change = CardChange(
            id=id,
            file=self._real(files, before),
            before=before,
            gone=sorted(known - snapshot.files.keys()),
            caught=self._caught.get(id, []),
            from_git=any(map(self._is_from_git, known)),
        )
        if change.file:
            self._enter(change, change.file)
            if change.file.fault:
                return
        self._sort_twins(change, files)
        self._find_pull(change, files)
        is_put_off = id in self._board.broken_cards or self._board.runs_elsewhere(id)
        to_judge = change.pulled and (change.from_git or not is_put_off)
        if change.touched or change.twins or change.caught or change.gone or to_judge:
            change.takes_at = self._takes_at(change)
            self.changes[id] = change

    def _find_pull(self, change: CardChange, files: list[File]) -> None:
        # `before` may be the pulled file itself, whose log is gone on from but proves nothing.
        known = self._left_here(change.id, files)
        if change.old_id:
            known = self._past.last_left(change.old_id) or known
        change.left_here = known
        change.pulled = self._pulls.of(change.ids, files, known, by_git=change.from_git)
        change.from_git |= change.pulled is not None and self._snapshot.seen is None

    def _enter(self, change: CardChange, file: File) -> None:
        snapshot = self._snapshot
        committed = snapshot.committed.get(file.path) == file.version
        change.touched = not committed or self._is_from_git(file.path)
        saved = self._read(file)
        if isinstance(saved, Problem):
            self._board.broken_cards[change.id] = saved
            return
        if change.before is None and self._hold_if_copy(change, file):
            return
        change.saved = saved
        if change.before is None:
            self._follow_rename(change, saved)
        elif (last_id := tally_of(change.before.log).id) and last_id != change.id:
            self._follow_rename_back(change, saved, last_id)
        log = change.before.log if change.before else ()
        status = place_of(file.path).status
        entry = Entry.of(change.id, status, file.path, replace(saved, log=log))
        self._board.cards[change.id] = entry
        change.touched |= not entry.taken or saved.log != log
        if change.before and lost_a_session(change.before, saved):
            by_git = committed and self._is_from_git(file.path)
            requeued = status in QUEUED and status is not entry.tally.folder and bool(saved.log)
            change.rewound |= by_git or requeued

    def _hold_if_copy(self, change: CardChange, file: File) -> bool:
        """Report a new card that is likely to be a conflict copy, and say whether it is."""
        problem = copy_problem(self._index, self._snapshot, self._zone, file, self._file_named)
        if problem:
            self._board.broken_cards[change.id] = Problem(path=file.path, message=problem)
            change.is_copy = True
        return change.is_copy

    def _sort_twins(self, change: CardChange, files: list[File]) -> None:
        """An unreadable twin is committed and stays, and holds its card until it is mended."""
        for file in files:
            if file is change.file:
                continue
            problem = self._twin_problem(file)
            if problem:
                self._board.broken_cards.setdefault(change.id, problem)
            is_new = not file.fault and self._snapshot.committed.get(file.path) != file.version
            if is_new or not (problem or change.saved is None):
                change.twins.append(file)

    def _twin_problem(self, file: File) -> Problem | None:
        from hermit.store.yaml.card_text import is_fragment

        reading = self._read(file)
        if not isinstance(reading, Problem):
            return None
        stuck = file.fault or file.version in self._unwritable
        return reading if stuck or not is_fragment(self._index.content(file).data) else None

    def _is_from_git(self, path: str) -> bool:
        return self._snapshot.baseline.get(path) != self._snapshot.committed.get(path)

    def _left_here(self, id: str, files: list[File]) -> Card | None:
        before = self._past.last_left(id)
        if before is None and any(self._is_from_git(file.path) for file in files):
            return self._past.latest(id)
        return None if before and self._was_displaced(id, before, files) else before

    def _was_displaced(self, id: str, before: Card, files: list[File]) -> bool:
        """Whether a sync gave this card a new id, since another clone's card has this one."""
        created = tally_of(before.log).created
        pulled = (self._read(file) for file in files if self._is_from_git(file.path))
        if not any(isinstance(card, Card) and created not in card.log for card in pulled):
            return False
        new = (paths[0] for other, paths in self._present.items() if other not in self._baseline)
        readings = (self._read(self._snapshot.files[path]) for path in new)
        return any(isinstance(card, Card) and goes_on_from(card, before, id) for card in readings)

    def _believed(self, id: str, files: list[File]) -> Card | None:
        """The log to go on from: Hermit's last, or a longer one that the operator pulled."""
        before = self._left_here(id, files)
        for file in files:
            pulled = self._snapshot.committed.get(file.path) == file.version
            card = self._read(file) if pulled and self._is_from_git(file.path) else None
            if not isinstance(card, Card) or tally_of(card.log).id != id:
                continue
            if before is None or (
                len(card.log) > len(before.log) and not lost_a_session(before, card)
            ):
                before = card
        return before

    def _real(self, files: list[File], before: Card | None) -> File | None:
        folder = tally_of(before.log).folder if before else None

        def claim(file: File) -> tuple[bool, bool, bool, bool, float]:
            in_place = place_of(file.path).status is folder
            # If the card was moved by hand while it had a twin, its log tells the two apart.
            card = self._read(file)
            up_to_date = bool(before and isinstance(card, Card) and card.log == before.log)
            committed = file.path in self._snapshot.baseline
            return in_place, committed and in_place, up_to_date, committed, -file.placed_at

        return max(files, key=claim, default=None)

    def _follow_rename(self, change: CardChange, saved: Card) -> None:
        old_id = tally_of(saved.log).id or self._past.id_in_text(change.id)
        if not old_id or not self._is_vacant(old_id):
            return
        if old_id in self._baseline:
            if before := self._past.last_left(old_id):
                self._rename(change, old_id, before)
        elif self._was_unreadable(change.id):
            # The rename could not be seen, so the card counted as deleted and lost its worker.
            before = self._past.latest(old_id)
            if before and _has_run(before) and tally_of(before.log).id == old_id:
                self._rename(change, old_id, before)
                assert change.file
                change.rewound = place_of(change.file.path).status in QUEUED

    def _follow_rename_back(self, change: CardChange, saved: Card, last_id: str) -> None:
        """Git has brought back an earlier name of a card."""
        assert change.before
        if self._is_vacant(last_id):
            self._rename(change, last_id, change.before)
        else:  # the card is still there, and keeps its sessions to itself
            change.before, change.rewound = self._past.last_named(change.id) or saved, True

    def _is_vacant(self, id: str) -> bool:
        is_there = id in self._present or id in self._resting.paths
        return not is_there and all(each.old_id != id for each in self.changes.values())

    def _was_unreadable(self, id: str) -> bool:
        """Whether this file, or one that has just gone, was never readable under its name."""
        ids = {id} if id in self._baseline else self._baseline.keys() - self._present.keys()
        return any(self._past.last_left(each) is None for each in ids)

    def _rename(self, change: CardChange, old_id: str, before: Card) -> None:
        paths = self._baseline.get(old_id, [])
        change.old_id, change.before = old_id, before
        change.gone += paths
        change.from_git |= any(map(self._is_from_git, paths))

    def _takes_at(self, change: CardChange) -> datetime | None:
        debouncer, now, file = self._debouncer, self._now, change.file
        moments = [debouncer.of_twin(twin) for twin in change.twins]
        moments += [debouncer.of_twin(each.file) for each in change.caught]
        if change.from_git:
            return AT_ONCE
        if file is None:
            moments += [debouncer.of_deletion(path, now) for path in change.gone]
        elif change.gone:
            moments += [debouncer.of_departure(path, now) for path in change.gone]
            moments.append(debouncer.of_command(file))
            if change.saved and change.before and change.saved.log != change.before.log:
                moments.append(debouncer.of_old_copy(file))
        elif change.touched:
            moments.append(debouncer.of_save(file))
        return latest(*moments)

    def _hold_renames_for_children(self) -> None:
        """A rename rewrites the children, so it waits while one of them is being typed in."""
        renames = {each.old_id: each for each in self.changes.values() if each.old_id}
        for child in self.changes.values() if renames else []:
            for parent in child.saved.parents if child.saved else ():
                if (rename := renames.get(parent)) and not rename.from_git:
                    rename.takes_at = latest(rename.takes_at, child.takes_at)

    def _join_possible_renames(self) -> None:
        """Take new cards together with the deletion of a card that never had a log.

        One may be the other, renamed. Plain git may have pushed it to a clone that ran it, and a
        sync can tell that only if it has both changes at once.
        """
        unlogged = [each for each in self.changes.values() if not (each.before or each.from_git)]
        deleted = [each for each in unlogged if each.file is None and each.gone]
        if deleted and (new := [each for each in unlogged if each.saved]):
            takes_at = latest(*(each.takes_at for each in (*deleted, *new)))
            for each in (*deleted, *new):
                each.takes_at = takes_at

    def _announce(self, change: CardChange) -> None:
        if change.file is None and not change.caught and is_settled(change.takes_at, self._now):
            return
        pending = [*change.twins, *(each.file for each in change.caught)]
        shown = change.file if change.file and change.touched else next(iter(pending), change.file)
        edit = PendingEdit(path=shown.path if shown else change.gone[0], takes_at=change.takes_at)
        self._board.card_edits[change.id] = edit
        if change.old_id:
            self._board.card_edits[change.old_id] = edit


def _has_run(card: Card | None) -> bool:
    return bool(card and card.sessions)
