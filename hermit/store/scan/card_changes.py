"""Finds which file is which card, and what has been done to each card by hand.

The result does not depend on an earlier scan. A card's log names the id and the folder that Hermit
left it with, so a move, a rename or a copy shows in the files themselves.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from hermit.model.board import Board, PendingEdit
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import QUEUED, Status
from hermit.model.cards.log_merge import is_renamed_from
from hermit.model.cards.tally import tally_of
from hermit.model.errors import Problem
from hermit.store.git.pulled_commits import PulledCommits
from hermit.store.layout import FileRole, classify_path
from hermit.store.scan.bulk_changes import made_together, moved_together
from hermit.store.scan.debounce import AT_ONCE, Debouncer, is_settled, latest
from hermit.store.scan.files import File
from hermit.store.scan.index import Index, Snapshot
from hermit.store.scan.last_logs import LastLogs, lost_a_session, paths_by_id
from hermit.store.scan.likely_copies import copy_problem
from hermit.store.scan.pulled_cards import PulledCard, PulledCards
from hermit.store.scan.unchanged_cards import Partition, UnchangedCards, split_unchanged
from hermit.store.transaction.replaced_files import LateSave


@dataclass(kw_only=True)
class CardChange:
    """A change to one card that the intake has yet to commit and act on."""

    id: str
    file: File | None  # the card's real file, or None if it was deleted
    saved: Card | None = None  # parsed from that file, or None if it is unreadable
    before: Card | None = None  # as Hermit last left it, or None if it is new
    # Like `before`, but always this clone's version. `before` may be a pulled one instead.
    local_before: Card | None = None
    old_id: str | None = None  # if it was renamed
    gone: list[str] = field(default_factory=list)  # committed paths where it no longer is
    duplicates: list[File] = field(default_factory=list)  # other files with the same id
    late_saves: list[LateSave] = field(default_factory=list)
    touched: bool = True  # False if the real file is unchanged, and only duplicates are to be taken
    from_git: bool = False  # someone else's commit or reset is involved, or its log is from history
    pulled: PulledCard | None = None  # set if a pull that is not trusted changed the card
    rewound: bool = False  # an older version has come back, whose log lacks a session
    is_copy: bool = False  # it looks like a conflict copy, so it is committed and not run
    takes_at: datetime | None = AT_ONCE  # when it settles, or None while a file is being written
    bulk_change: str | None = None  # if one `mv` or `rm` took it with others, the first's id

    @property
    def is_only_moved(self) -> bool:
        """Return whether the card was moved by hand to another folder, and not changed."""
        is_special = self.old_id or self.from_git or self.pulled or self.duplicates
        is_same = self.saved is not None and self.saved == self.before
        return bool(self.gone) and is_same and not (is_special or self.late_saves)

    @property
    def is_only_deleted(self) -> bool:
        """Return whether the file of a card that Hermit knew was deleted by hand."""
        is_special = self.from_git or self.pulled or self.late_saves
        return bool(self.file is None and self.gone and self.before and not is_special)

    @property
    def ids(self) -> list[str]:
        """Return the card's id, and its old id too if it was renamed."""
        return [self.id, self.old_id] if self.old_id else [self.id]


class CardChangeDetector:
    """Puts the cards on a board, and collects those that were changed by hand in `changes`.

    Each card on the board has the fields of its file, and the log that was committed.
    """

    def __init__(
        self,
        index: Index,
        snapshot: Snapshot,
        partition: Partition,
        board: Board,
        pulled_commits: PulledCommits,
        debouncer: Debouncer,
        now: datetime,
    ) -> None:
        self._index, self._snapshot, self._board = index, snapshot, board
        self._debouncer, self._now = debouncer, now
        self._zone = board.config.zone
        self._pulls = PulledCards(index, snapshot, board, pulled_commits)
        self._pulled_ids = self._pulls.to_judge_anyway()
        if (basis := index.basis(self._zone)) != partition.unchanged.basis:
            partition = Partition(UnchangedCards(basis=basis), snapshot.listings)
        elif self._pulled_ids:
            partition = split_unchanged(
                partition.unchanged, snapshot.listings, None, self._pulled_ids
            )
        self._unchanged, self._others = partition
        # These three map ids to paths, and leave out the unchanged cards.
        self._present = paths_by_id(partition.others.files)
        self._committed = paths_by_id(partition.others.committed)
        self._baseline = paths_by_id(partition.others.baseline)
        self._last_logs = LastLogs(
            index, snapshot, self._zone, self._baseline, self._unchanged.paths
        )
        self._late_saves: dict[str, list[LateSave]] = defaultdict(list)
        for each in snapshot.caught:
            if (place := classify_path(each.file.path)).role is FileRole.CARD:
                self._late_saves[place.name].append(each)
        self._unwritable = index.unwritable()
        self._asked_for: set[str] = set()  # the archived cards that are no longer unread
        self.changes: dict[str, CardChange] = {}
        self._add_closed_namesakes()
        self._detect()

    @property
    def ids(self) -> set[str]:
        """Return the id of every card, including unreadable and archived ones."""
        return self._ids_with(self._snapshot.closed.ids())

    def _ids_with(self, closed: Iterable[str]) -> set[str]:
        """Return the ids of the cards outside closed months, and these of cards in them."""
        unread = {*self._unchanged.paths, *closed} - self._asked_for
        unread -= self._unchanged.entries.keys()
        return {*self._board.cards, *self._board.broken_cards, *unread}

    def has(self, id: str) -> bool:
        """Return whether `ids` has an id, without listing the archive."""
        board = self._board
        return id in board.cards or id in board.broken_cards or bool(self._unread_among([id]))

    @property
    def unread_count(self) -> int:
        """Return how many archived cards are not on the board, since nobody asked for them."""
        listed = len(self._unchanged.paths) - len(self._unchanged.entries)
        return listed + self._snapshot.closed.card_count - len(self._asked_for)

    def linked(self) -> set[str]:
        """Return a set of ids that includes every open card with parents or a workspace."""
        return {*self._unchanged.linked, *filter(self._board.cards.__contains__, self._present)}

    def _unread_among(self, ids: Iterable[str]) -> list[str]:
        """Return those of these ids that are archived cards which have not been asked for."""
        unchanged = self._unchanged
        left = set(ids) - self._asked_for
        left = {id for id in left if id not in unchanged.entries and id not in self._board.cards}
        listed = [id for id in left if id in unchanged.paths]
        return [*listed, *self._snapshot.closed.paths_of(left.difference(listed))]

    def _add_closed_namesakes(self) -> None:
        """Add the cards of closed months that have the id of a file that has changed."""
        ids = {*self._present, *self._committed, *self._baseline}
        for id, card in self._snapshot.closed.read(
            {*ids, *self._late_saves, *self._pulled_ids}
        ).items():
            self._asked_for.add(id)
            self._snapshot.add(card.committed)
            for paths in (self._present, self._committed, self._baseline):
                paths[id] = list(dict.fromkeys([*paths.get(id, []), card.committed.path]))

    def _file_named(self, id: str) -> File | None:
        paths = (
            [self._unchanged.paths[id]] if id in self._unchanged.paths else self._present.get(id)
        )
        closed = None if paths else self._snapshot.closed.read([id]).get(id)
        return self._snapshot.files[paths[0]] if paths else closed and closed.committed

    def made_as(self, ids: Iterable[str]) -> set[str]:
        """Return the ids of these cards, or for the id of a flow's run those of its cards."""
        wanted = set(ids)
        starts = tuple(f"{id}-" for id in wanted)
        known = self._ids_with(self._snapshot.closed.ids(wanted)) if wanted else ()
        return {id for id in known if id in wanted or id.startswith(starts)}

    def load(self, card_ids: Iterable[str]) -> None:
        """Put these cards on the board, if they are archived."""
        wanted, snapshot = self._unread_among(card_ids), self._snapshot
        if not wanted:
            return
        self._asked_for.update(wanted)
        closed = snapshot.closed.read(wanted)
        for card in closed.values():
            # If it was saved since, a transaction that changes it is raced, and then scans it.
            snapshot.add(card.committed)
        paths = {
            id: closed[id].committed.path if id in closed else self._unchanged.paths[id]
            for id in wanted
        }
        files = {id: snapshot.files[path] for id, path in paths.items()}
        self._index.preload_archived(list(files.values()), self._zone)
        for id, file in files.items():
            if not self._enter_unchanged(file):
                self._present[id] = self._baseline[id] = self._committed[id] = [file.path]
                self._detect_change(id)
            elif id in closed and (saved := closed[id].file) and saved is not file:
                self._show_save(id, saved)

    def _show_save(self, id: str, file: File) -> None:
        """Give a closed month's card the fields of a save that the next scan will take."""
        committed, saved = self._board.cards.pop(id, None), self._read(file)
        if isinstance(saved, Problem):
            self._board.broken_cards[id] = saved
        elif committed:
            card = replace(saved, log=committed.card.log)
            self._board.cards[id] = Entry.of(id, committed.status, file.path, card)

    def _detect(self) -> None:
        """Put every card on the board, and record a change for each one that was changed."""
        board, changed = self._board, []
        unchanged: dict[str, File] = {}
        archived: dict[str, File] = {}
        for id in self._present.keys() | self._late_saves.keys():
            if (file := self._unchanged_file(id)) is None:
                changed.append(id)
            else:
                is_archived = classify_path(file.path).status is Status.ARCHIVED
                (archived if is_archived else unchanged)[id] = file
        board.cards |= self._unchanged.entries
        self._index.preload(Card, list(unchanged.values()), self._zone)
        changed += [id for id, file in unchanged.items() if not self._enter_unchanged(file)]
        newly_unchanged = archived | {
            id: file for id, file in unchanged.items() if id in board.cards
        }
        self._unchanged = self._unchanged.with_cards(newly_unchanged, board.cards)
        self._index.remember_unchanged(
            self._snapshot, Partition(self._unchanged, self._others), len(newly_unchanged)
        )
        for id in sorted(changed):
            self._detect_change(id)
        renamed = {change.old_id for change in self.changes.values()}
        for id in sorted((self._baseline.keys() | self._committed.keys()) - self._present.keys()):
            if id not in renamed and id not in self.changes:
                self._detect_change(id)
        self.load([parent for id in self.linked() for parent in board.cards[id].card.parents])
        self._hold_renames_for_children()
        self._join_possible_renames()
        self._join_bulk_moves()
        self._join_bulk_deletions()
        for change in self.changes.values():
            self._mark_pending(change)

    def _unchanged_file(self, id: str) -> File | None:
        """Return a card's file if it is the only one, and is as Hermit committed it."""
        paths = self._present.get(id, [])
        if len(paths) != 1 or id in self._late_saves or id in self._pulled_ids:
            return None
        snapshot, file = self._snapshot, self._snapshot.files[paths[0]]
        same_place = self._baseline.get(id) == paths == self._committed.get(id)
        if not same_place or self._is_from_git(file.path):
            return None
        return file if snapshot.baseline[file.path] == file.version else None

    def _enter_unchanged(self, file: File) -> bool:
        """Put an unchanged card on the board, and return whether there is nothing to take.

        A file that was committed, but not by Hermit, must still be taken.
        """
        _, id, status = classify_path(file.path)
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

    def _detect_change(self, id: str) -> None:
        """Work out what happened to one card, and record it if there is anything to take."""
        snapshot = self._snapshot
        files = [snapshot.files[path] for path in self._present.get(id, [])]
        known = {*self._baseline.get(id, []), *self._committed.get(id, [])}
        before = self._card_to_continue(id, files)
        change = CardChange(
            id=id,
            file=self._real_file(files, before),
            before=before,
            gone=sorted(known - snapshot.files.keys()),
            late_saves=self._late_saves.get(id, []),
            from_git=any(map(self._is_from_git, known)),
        )
        if change.file:
            self._enter(change, change.file)
            if change.file.fault:
                return
        self._add_duplicates(change, files)
        self._find_pull(change, files)
        is_deferred = id in self._board.broken_cards or self._board.runs_elsewhere(id)
        to_judge = change.pulled and (change.from_git or not is_deferred)
        if change.touched or change.duplicates or change.late_saves or change.gone or to_judge:
            change.takes_at = self._takes_at(change)
            self.changes[id] = change

    def _find_pull(self, change: CardChange, files: list[File]) -> None:
        # `before` may be the pulled file itself. Hermit continues its log, but cannot trust it.
        known = self._local_before(change.id, files)
        if change.old_id:
            known = self._last_logs.last_left(change.old_id) or known
        change.local_before = known
        change.pulled = self._pulls.of(change.ids, files, known, by_git=change.from_git)
        change.from_git |= change.pulled is not None and self._snapshot.seen is None

    def _enter(self, change: CardChange, file: File) -> None:
        """Put a changed card on the board, and note whether it was renamed or rewound."""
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
        status = classify_path(file.path).status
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

    def _add_duplicates(self, change: CardChange, files: list[File]) -> None:
        """Add the card's other files to the change as duplicates.

        An unreadable duplicate is committed and stays, and stops its card until it is fixed.
        """
        for file in files:
            if file is change.file:
                continue
            problem = self._duplicate_problem(file)
            if problem:
                self._board.broken_cards.setdefault(change.id, problem)
            is_new = not file.fault and self._snapshot.committed.get(file.path) != file.version
            if is_new or not (problem or change.saved is None):
                change.duplicates.append(file)

    def _duplicate_problem(self, file: File) -> Problem | None:
        from hermit.store.yaml.card_text import is_fragment

        reading = self._read(file)
        if not isinstance(reading, Problem):
            return None
        stuck = file.fault or file.version in self._unwritable
        return reading if stuck or not is_fragment(self._index.content(file).data) else None

    def _is_from_git(self, path: str) -> bool:
        """Return whether a commit or a reset that Hermit has not reviewed changed this path."""
        return self._snapshot.baseline.get(path) != self._snapshot.committed.get(path)

    def _local_before(self, id: str, files: list[File]) -> Card | None:
        """Return the card as Hermit last left it in this clone."""
        before = self._last_logs.last_left(id)
        if before is None and any(self._is_from_git(file.path) for file in files):
            return self._last_logs.latest(id)
        return None if before and self._was_displaced(id, before, files) else before

    def _was_displaced(self, id: str, before: Card, files: list[File]) -> bool:
        """Return whether a sync renamed this card, because another clone's card has its id."""
        created = tally_of(before.log).created
        pulled = (self._read(file) for file in files if self._is_from_git(file.path))
        if not any(isinstance(card, Card) and created not in card.log for card in pulled):
            return False
        new = (paths[0] for other, paths in self._present.items() if other not in self._baseline)
        readings = (self._read(self._snapshot.files[path]) for path in new)
        return any(
            isinstance(card, Card) and is_renamed_from(card, before, id) for card in readings
        )

    def _card_to_continue(self, id: str, files: list[File]) -> Card | None:
        """Return the card whose log is continued: Hermit's last, or a longer one from a pull."""
        before = self._local_before(id, files)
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

    def _real_file(self, files: list[File], before: Card | None) -> File | None:
        """Choose which of the files with one id is the card. The others are duplicates."""
        folder = tally_of(before.log).folder if before else None

        def rank(file: File) -> tuple[bool, bool, bool, bool, float]:
            in_place = classify_path(file.path).status is folder
            # If a card with a duplicate was moved by hand, its log tells the two apart.
            card = self._read(file)
            up_to_date = bool(before and isinstance(card, Card) and card.log == before.log)
            committed = file.path in self._snapshot.baseline
            return in_place, committed and in_place, up_to_date, committed, -file.placed_at

        return max(files, key=rank, default=None)

    def _follow_rename(self, change: CardChange, saved: Card) -> None:
        """Mark a new file as a renamed card, if its log names a card whose file is gone."""
        old_id = tally_of(saved.log).id or self._last_logs.id_in_text(change.id)
        if not old_id or not self._is_vacant(old_id):
            return
        if old_id in self._baseline:
            if before := self._last_logs.last_left(old_id):
                self._rename(change, old_id, before)
        elif self._was_unreadable(change.id):
            # The rename could not be seen, so the card counted as deleted and lost its worker.
            before = self._last_logs.latest(old_id)
            if before and _has_run(before) and tally_of(before.log).id == old_id:
                self._rename(change, old_id, before)
                assert change.file
                change.rewound = classify_path(change.file.path).status in QUEUED

    def _follow_rename_back(self, change: CardChange, saved: Card, last_id: str) -> None:
        """Handle a card whose earlier name has been brought back by git."""
        assert change.before
        if self._is_vacant(last_id):
            self._rename(change, last_id, change.before)
        else:  # the card is still there, and keeps its sessions to itself
            change.before, change.rewound = self._last_logs.last_named(change.id) or saved, True

    def _is_vacant(self, id: str) -> bool:
        """Return whether an id has no file, and is not already the old id of a rename."""
        is_there = id in self._present or id in self._unchanged.paths or self.has(id)
        return not is_there and all(each.old_id != id for each in self.changes.values())

    def _was_unreadable(self, id: str) -> bool:
        """Return whether this file, or one that has just gone, was never readable by its name."""
        ids = {id} if id in self._baseline else self._baseline.keys() - self._present.keys()
        return any(self._last_logs.last_left(each) is None for each in ids)

    def _rename(self, change: CardChange, old_id: str, before: Card) -> None:
        paths = self._baseline.get(old_id, [])
        change.old_id, change.before = old_id, before
        change.gone += paths
        change.from_git |= any(map(self._is_from_git, paths))

    def _takes_at(self, change: CardChange) -> datetime | None:
        """Return when a change has settled, or `None` while one of its files is being written."""
        debouncer, now, file = self._debouncer, self._now, change.file
        moments = [debouncer.of_duplicate(duplicate) for duplicate in change.duplicates]
        moments += [debouncer.of_duplicate(each.file) for each in change.late_saves]
        if change.from_git:
            return AT_ONCE
        if file is None:
            moments += [debouncer.of_deletion(path, now) for path in change.gone]
        elif change.gone:
            moments += [debouncer.of_move(path, now) for path in change.gone]
            moments.append(debouncer.of_immediate(file))
            if change.saved and change.before and change.saved.log != change.before.log:
                moments.append(debouncer.of_old_copy(file))
        elif change.touched:
            moments.append(debouncer.of_save(file))
        return latest(*moments)

    def _hold_renames_for_children(self) -> None:
        """Delay a rename while a child is being edited, since the rename rewrites the children."""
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

    def _join_bulk_moves(self) -> None:
        """Mark the cards that one `mv` moved, and let them settle together."""
        moves = [each for each in self.changes.values() if each.is_only_moved]
        # One that an editor still holds must not keep the others waiting.
        files = [each.file for each in moves if each.file and each.takes_at == AT_ONCE]
        for group in moved_together(files):
            ids = [classify_path(file.path).name for file in group]
            takes_at = self._debouncer.of_bulk_move(group)
            for id in ids:
                self.changes[id].bulk_change, self.changes[id].takes_at = ids[0], takes_at

    def _join_bulk_deletions(self) -> None:
        """Mark the cards that one `rm` deleted, and let them settle together."""
        settle_at = {
            each.id: each.takes_at
            for each in self.changes.values()
            if each.is_only_deleted and each.takes_at
        }
        for ids in made_together(sorted(settle_at), lambda id: settle_at[id].timestamp()):
            for id in ids:
                self.changes[id].bulk_change, self.changes[id].takes_at = ids[0], settle_at[ids[-1]]

    def _mark_pending(self, change: CardChange) -> None:
        """Mark the card on the board as being edited, until its change is taken."""
        if change.file is None and not change.late_saves and is_settled(change.takes_at, self._now):
            return
        pending = [*change.duplicates, *(each.file for each in change.late_saves)]
        shown = change.file if change.file and change.touched else next(iter(pending), change.file)
        edit = PendingEdit(path=shown.path if shown else change.gone[0], takes_at=change.takes_at)
        self._board.card_edits[change.id] = edit
        if change.old_id:
            self._board.card_edits[change.old_id] = edit


def _has_run(card: Card | None) -> bool:
    return bool(card and card.sessions)
