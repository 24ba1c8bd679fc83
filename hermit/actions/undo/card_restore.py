"""Puts cards back as they were before a commit. Their logs are added to, never shortened."""

import re
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from hermit.actions.cards import cards, worker_news
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import OPERATOR, QUEUED, Event, EventType, Status
from hermit.model.errors import Unreadable
from hermit.model.rules.why import DRAFT_AGAIN
from hermit.model.text import one_line
from hermit.store.git.git import Difference, Version
from hermit.store.git.history import LoggedCommit
from hermit.store.layout import classify_path
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.card_text import differences, read_card, rewrite, with_keys

DUPLICATE_EVENT = "twin"  # the event of a commit that only keeps the bytes of a duplicate
# The events that leave a card where the operator put it, so that its move can still be undone.
_NOT_MOVES = {
    *(
        EventType.FILED,
        EventType.EDITED,
        EventType.COMMENTED,
        EventType.ASSIGNED,
        EventType.LINKED,
        EventType.UNLINKED,
    ),
    *(DUPLICATE_EVENT, EventType.ATTACHED),
    *(EventType.INTERRUPTED, "session_ended"),  # the end of the worker that the move stopped
}


class CannotUndo(Exception):
    """Raised when a commit cannot be undone. The message gives the cause and the fix."""


class _CardVersion(NamedTuple):
    """A card's file as it was just before, or just after, the commit that is being undone."""

    path: str
    data: bytes
    entry: Entry | None  # None if it could not be read


class CardUndoer:
    """Reverts what the commit `target` did to cards.

    `since` maps each card's id to the events that the card has had after that commit.
    """

    def __init__(self, draft: Draft, target: LoggedCommit, since: Mapping[str, Set[str]]) -> None:
        self._draft, self._board = draft, draft.board
        self._target, self._since = target, since
        self._has_several_cards = len({id for _, id in target.events}) > 1
        self.touched: list[str] = []  # the ids of the cards that the undo changed
        self.held: list[str] = []  # those that went to triage/ instead of the queue

    def restore(self, changes: list[Difference]) -> None:
        """Revert these changes to card files in the draft, or raise `CannotUndo`."""
        before: dict[str, _CardVersion] = {}
        after: dict[str, _CardVersion] = {}
        versions = {version for _, *pair in changes for version in pair if version}
        blobs = self._draft.state.index.history.blobs(versions) if versions else {}
        # Where a card had two files, the one that stayed is the real one, so it comes last.
        for path, old, new in sorted(changes, key=lambda change: bool(change.old and change.new)):
            if old:
                before[classify_path(path).name] = self._read_version(path, old, blobs[old])
            if new:
                after[classify_path(path).name] = self._read_version(path, new, blobs[new])
        for card_id in before.keys() | after.keys():
            if card_id in self._board.card_edits or card_id in self._draft.changed_cards:
                raise CannotUndo(f"{card_id} has just been changed again; edit it yourself")

        for card_id, made in after.items():
            if was := before.pop(card_id, None) or self._renamed_from(made, before):
                self._undo_change(card_id, was, made)
            else:
                self._remove(card_id, made)
        for card_id, was in before.items():
            if (EventType.DELETED, card_id) in self._target.events:
                self._undelete(card_id, was)
        self._refuse_orphans()

    def _read_version(self, path: str, version: Version, data: bytes) -> _CardVersion:
        _, card_id, status = classify_path(path)
        card = self._draft.state.index.read_past(Card, version, self._board.config.zone)
        entry = Entry.of(card_id, status, path, card) if card else None
        return _CardVersion(path, data, entry)

    @staticmethod
    def _renamed_from(made: _CardVersion, before: dict[str, _CardVersion]) -> _CardVersion | None:
        created = made.entry and made.entry.tally.created
        for card_id, was in before.items():
            if created and was.entry and was.entry.tally.created == created:
                return before.pop(card_id)
        return None

    def _undone_event(self, to: Status | None, more: str = "", new_id: str | None = None) -> Event:
        subject = self._target.subject.partition(": ")[2]
        # The rest of the subject of a change to several cards is about the others.
        subject = re.split(r"; [^\s:]+: ", subject)[0] if self._has_several_cards else subject
        text = f"took back {self._target.commit[:7]} ({one_line(subject, 60)}){more}"
        now = self._draft.now
        return Event(at=now, event=EventType.UNDONE, by=OPERATOR, to=to, id=new_id, text=text)

    def _return_events(self, was: Entry) -> list[Event]:
        """Return the events that move a card back to its folder, or to triage/ if it was queued."""
        if was.status in QUEUED:
            self.held.append(was.id)
            return [self._undone_event(Status.TRIAGE, f"; in {was.status}/ it could have started")]
        if was.status is Status.ARCHIVED and was.satisfies_children:
            # Its children count it only if it was archived from done/.
            return [self._undone_event(Status.DONE), self._undone_event(Status.ARCHIVED)]
        if _is_draft(was):
            return [self._undone_event(Status.TRIAGE, DRAFT_AGAIN)]
        reason = was.tally.arrival and was.tally.arrival.text
        held_for = f"; it is held for: {reason}" if reason and was.status is Status.BLOCKED else ""
        return [self._undone_event(was.status, held_for)]

    def _refuse_if_changed(self, card_id: str, harmless: Set[str]) -> None:
        if later := self._since.get(card_id, set()) - harmless:
            what = ", ".join(sorted(later))
            fix = f"see `hermit card.show {card_id}`, and change it yourself"
            raise CannotUndo(f"{card_id} has changed since ({what}); {fix}")

    def _remove(self, card_id: str, made: _CardVersion) -> None:
        self._refuse_if_changed(card_id, {EventType.FILED, DUPLICATE_EVENT})
        found = self._board.cards.pop(card_id, None) or self._board.broken_cards.pop(card_id, None)
        if found is None:
            raise CannotUndo(f"{made.path} is already gone; name another commit")
        self._draft.write(found.path, None)
        self._draft.note(EventType.DELETED, card_id, OPERATOR, "by undo")
        self.touched.append(card_id)

    def _undelete(self, card_id: str, was: _CardVersion) -> None:
        if self._draft.state.cards.has(card_id):
            raise CannotUndo(f"{card_id} is on the board again; see `hermit card.show {card_id}`")
        entry = self._readable(was)
        self._draft.log(entry, *self._return_events(entry), source=Content(was.data), reply=None)
        self.touched.append(card_id)

    def _readable(self, was: _CardVersion) -> Entry:
        if was.entry is None or not was.entry.card.log:
            fix = f"see it with `git show {self._target.commit[:7]}`, and edit it yourself"
            raise CannotUndo(f"before that, {was.path} was not a card that Hermit had read; {fix}")
        return was.entry

    def _undo_change(self, card_id: str, was: _CardVersion, made: _CardVersion) -> None:
        """Revert the commit's edit, move, rename or comment on a card that it did not create."""
        old = self._readable(was)
        if made.entry is None:
            self._undo_unreadable_save(card_id, was, made)
            return
        logged = made.entry.card.log[len(old.card.log) :]
        own = [event for event in logged if event.by == OPERATOR]
        edited = self._without_log(was.data) != self._without_log(made.data)
        if not (own or edited):
            return  # it was only filed, as a result of what happened to another card
        if card_id not in self._board.cards or card_id in self._board.broken_cards:
            raise CannotUndo(f"{card_id} is gone or unreadable since; see `hermit board.show`")
        entry = self._board.cards[card_id]
        source = self._without_edit(entry, was.data, made.data)

        events = [self._undone_event(None)]
        if any(event.to for event in own) and not {old.status, made.entry.status} <= QUEUED:
            self._refuse_if_changed(card_id, _NOT_MOVES)
            events = self._return_events(old)
        if old.id != card_id:
            entry = self._rename_back(entry, old.id)
            events[0] = replace(events[0], id=old.id)
        entry = self._draft.log(entry, *events, source=source, reply=None)
        if edited:
            worker_news.report_edit(self._draft, entry)
        for comment in (
            event.text for event in own if event.event is EventType.COMMENTED and event.text
        ):
            # Workers read every comment in the log, so it has to be taken back there.
            entry = cards.comment(self._draft, entry, f"Disregard this: {one_line(comment, 200)}")
        for event in own:
            if event.event is EventType.REJECTED:
                what = f"Disregard this rejection, and any comments on lines with it: {event.text}"
                entry = cards.comment(self._draft, entry, one_line(what, 260))
        self.touched += [card_id, entry.id]

    def _undo_unreadable_save(self, card_id: str, was: _CardVersion, made: _CardVersion) -> None:
        """Take back a save that made the card unreadable."""
        current, old = self._draft.content(made.path), self._readable(was)
        if current is None or current.data != made.data or card_id in self._board.cards:
            raise CannotUndo(f"{made.path} has changed since; edit it yourself")
        self._board.broken_cards.pop(card_id, None)
        stays = was.path == made.path and (old.session or old.status not in QUEUED)
        events = [self._undone_event(None)] if stays else self._return_events(old)
        if was.path != made.path:
            self._draft.write(made.path, None)
        self._draft.log(old, *events, source=current._replace(data=was.data), reply=None)
        self.touched.append(card_id)

    def _rename_back(self, entry: Entry, old_id: str) -> Entry:
        if self._draft.state.cards.has(old_id):
            raise CannotUndo(f"another card is called {old_id} now; rename the file yourself")
        self._draft.write(entry.path, None)
        del self._board.cards[entry.id]
        folder, _, name = entry.path.rpartition("/")
        return replace(entry, id=old_id, path=f"{folder}/{old_id}{name[len(entry.id) :]}")

    def _without_log(self, data: bytes) -> bytes:
        """Return a card's file without its log."""
        try:
            return rewrite(data, {}, (), self._board.config.zone)[0]
        except Unreadable:
            return data

    def _without_edit(self, entry: Entry, before: bytes, after: bytes) -> Content:
        """Return the card's file with the commit's edit taken out, and later edits left in."""
        current = self._draft.content(entry.path)
        assert current, f"{entry.path} is on the board, so it has a file"
        if self._without_log(current.data) == self._without_log(after):
            return current._replace(data=before)
        keys = differences(before, after)
        again = {name.lower() for name in differences(current.data, after)}
        fix = f"use `hermit card.edit {entry.id}`"
        if clash := sorted(again & {name.lower() for name in keys}):
            raise CannotUndo(f"`{clash[0]}` of {entry.id} has changed since; {fix}")
        try:
            data = with_keys(current.data, keys)
            read_card(data, self._board.config.zone)
        except Unreadable as error:
            raise CannotUndo(f"{entry.id} has changed since: {error}; {fix}") from None
        return current._replace(data=data)

    def _refuse_orphans(self) -> None:
        """Refuse an undo that would remove a card which another card has as a parent."""
        removed = set(self.touched) - self._board.cards.keys()
        for child in self._board.cards.values():
            for parent in removed.intersection(child.card.parents):
                unlink = f"hermit card.unlink {child.id} {parent}"
                raise CannotUndo(f"{child.id} has {parent} as a parent; first: {unlink}")


def _is_draft(entry: Entry) -> bool:
    """Return whether a card is in triage/ because the operator chose that, and so needs nobody."""
    arrival = entry.tally.arrival
    if entry.status is not Status.TRIAGE or arrival is None or arrival.by != OPERATOR:
        return False
    if arrival.event is EventType.UNDONE:
        return (arrival.text or "").endswith(DRAFT_AGAIN)
    return arrival.source is None
