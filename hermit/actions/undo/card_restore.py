"""Putting cards back as they were before a commit. Their logs only grow."""

from collections.abc import Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from hermit.actions.cards import cards, worker_news
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import OPERATOR, QUEUED, Event, EventType, Status
from hermit.model.errors import Unreadable
from hermit.model.text import one_line
from hermit.store.git.git import Difference, Version
from hermit.store.git.history import LoggedCommit
from hermit.store.layout import place_of
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.card_text import differences, read_card, rewrite, with_keys

TWIN = "twin"  # the event of a commit that only keeps the bytes of a second save
# These leave a card where the operator put it.
_NOT_MOVES = {
    *(
        EventType.FILED,
        EventType.EDITED,
        EventType.COMMENTED,
        EventType.ASSIGNED,
        EventType.LINKED,
        EventType.UNLINKED,
    ),
    *(TWIN, EventType.ATTACHED),
    *(EventType.INTERRUPTED, "session_ended"),  # the end of the worker that the move stopped
}


class CannotUndo(Exception):
    """The message is the cause and the fix."""


class _Past(NamedTuple):
    """A card's file on one side of the commit."""

    path: str
    data: bytes
    entry: Entry | None  # None if it could not be read


class CardUndoer:
    """`since` holds the events that each id has had after the commit."""

    def __init__(self, draft: Draft, target: LoggedCommit, since: Mapping[str, Set[str]]) -> None:
        self._draft, self._board = draft, draft.board
        self._target, self._since = target, since
        self.touched: list[str] = []
        self.held: list[str] = []

    def restore(self, changes: list[Difference]) -> None:
        before: dict[str, _Past] = {}
        after: dict[str, _Past] = {}
        # Where a card had two files, the one that stayed is the real one, so it comes last.
        for path, old, new in sorted(changes, key=lambda change: bool(change.old and change.new)):
            if old:
                before[place_of(path).name] = self._past(path, old)
            if new:
                after[place_of(path).name] = self._past(path, new)
        for card_id in before.keys() | after.keys():
            if card_id in self._board.card_edits or card_id in self._draft.changed_cards:
                raise CannotUndo(f"{card_id} has just been changed again; edit it yourself")

        for card_id, made in after.items():
            if was := before.pop(card_id, None) or self._renamed_from(made, before):
                self._change_back(card_id, was, made)
            else:
                self._remove(card_id, made)
        for card_id, was in before.items():
            if (EventType.DELETED, card_id) in self._target.events:
                self._bring_back(card_id, was)
        self._refuse_orphans()

    def _past(self, path: str, version: Version) -> _Past:
        _, card_id, status = place_of(path)
        card = self._draft.state.index.read_past(Card, version, self._board.config.zone)
        entry = Entry.of(card_id, status, path, card) if card else None
        return _Past(path, self._draft.home.git.blob(version), entry)

    @staticmethod
    def _renamed_from(made: _Past, before: dict[str, _Past]) -> _Past | None:
        created = made.entry and made.entry.tally.created
        for card_id, was in before.items():
            if created and was.entry and was.entry.tally.created == created:
                return before.pop(card_id)
        return None

    def _note(self, to: Status | None, more: str = "", new_id: str | None = None) -> Event:
        subject = self._target.subject.partition(": ")[2]
        text = f"took back {self._target.commit[:7]} ({one_line(subject, 60)}){more}"
        now = self._draft.now
        return Event(at=now, event=EventType.UNDONE, by=OPERATOR, to=to, id=new_id, text=text)

    def _way_back(self, was: Entry) -> list[Event]:
        """The events that return a card to its folder, or to triage/ in place of the queue."""
        if was.status in QUEUED:
            self.held.append(was.id)
            return [self._note(Status.TRIAGE, f"; in {was.status}/ it could have started")]
        if was.status is Status.ARCHIVED and was.satisfies_children:
            # Its children count it only if it was archived from done/.
            return [self._note(Status.DONE), self._note(Status.ARCHIVED)]
        reason = was.tally.arrival and was.tally.arrival.text
        held_for = f"; it is held for: {reason}" if reason and was.status is Status.BLOCKED else ""
        return [self._note(was.status, held_for)]

    def _refuse_if_changed(self, card_id: str, harmless: Set[str]) -> None:
        if later := self._since.get(card_id, set()) - harmless:
            what = ", ".join(sorted(later))
            fix = f"see `hermit card.show {card_id}`, and change it yourself"
            raise CannotUndo(f"{card_id} has changed since ({what}); {fix}")

    def _remove(self, card_id: str, made: _Past) -> None:
        self._refuse_if_changed(card_id, {EventType.FILED, TWIN})
        found = self._board.cards.pop(card_id, None) or self._board.broken_cards.pop(card_id, None)
        if found is None:
            raise CannotUndo(f"{made.path} is already gone; name another commit")
        self._draft.write(found.path, None)
        self._draft.note(EventType.DELETED, card_id, OPERATOR, "by undo")
        self.touched.append(card_id)

    def _bring_back(self, card_id: str, was: _Past) -> None:
        if card_id in self._draft.state.cards.ids:
            raise CannotUndo(f"{card_id} is on the board again; see `hermit card.show {card_id}`")
        entry = self._readable(was)
        self._draft.log(entry, *self._way_back(entry), source=Content(was.data), reply=None)
        self.touched.append(card_id)

    def _readable(self, was: _Past) -> Entry:
        if was.entry is None or not was.entry.card.log:
            fix = f"see it with `git show {self._target.commit[:7]}`, and edit it yourself"
            raise CannotUndo(f"before that, {was.path} was not a card that Hermit had read; {fix}")
        return was.entry

    def _change_back(self, card_id: str, was: _Past, made: _Past) -> None:
        old = self._readable(was)
        if made.entry is None:
            self._mend(card_id, was, made)
            return
        logged = made.entry.card.log[len(old.card.log) :]
        own = [event for event in logged if event.by == OPERATOR]
        edited = self._text(was.data) != self._text(made.data)
        if not (own or edited):
            return  # it was only filed, as a result of what happened to another card
        if card_id not in self._board.cards or card_id in self._board.broken_cards:
            raise CannotUndo(f"{card_id} is gone or unreadable since; see `hermit board.show`")
        entry = self._board.cards[card_id]
        source = self._unedited(entry, was.data, made.data)

        events = [self._note(None)]
        if any(event.to for event in own) and not {old.status, made.entry.status} <= QUEUED:
            self._refuse_if_changed(card_id, _NOT_MOVES)
            events = self._way_back(old)
        if old.id != card_id:
            entry = self._rename_back(entry, old.id)
            events[0] = replace(events[0], id=old.id)
        entry = self._draft.log(entry, *events, source=source, reply=None)
        if edited:
            worker_news.tell_of_edit(self._draft, entry)
        for said in (
            event.text for event in own if event.event is EventType.COMMENTED and event.text
        ):
            # Workers read every comment in the log, so it has to be taken back there.
            entry = cards.comment(self._draft, entry, f"Disregard this: {one_line(said, 200)}")
        self.touched += [card_id, entry.id]

    def _mend(self, card_id: str, was: _Past, made: _Past) -> None:
        """Take back a save that made the card unreadable."""
        current, old = self._draft.content(made.path), self._readable(was)
        if current is None or current.data != made.data or card_id in self._board.cards:
            raise CannotUndo(f"{made.path} has changed since; edit it yourself")
        self._board.broken_cards.pop(card_id, None)
        stays = was.path == made.path and (old.session or old.status not in QUEUED)
        events = [self._note(None)] if stays else self._way_back(old)
        if was.path != made.path:
            self._draft.write(made.path, None)
        self._draft.log(old, *events, source=current._replace(data=was.data), reply=None)
        self.touched.append(card_id)

    def _rename_back(self, entry: Entry, old_id: str) -> Entry:
        if old_id in self._draft.state.cards.ids:
            raise CannotUndo(f"another card is called {old_id} now; rename the file yourself")
        self._draft.write(entry.path, None)
        del self._board.cards[entry.id]
        folder, _, name = entry.path.rpartition("/")
        return replace(entry, id=old_id, path=f"{folder}/{old_id}{name[len(entry.id) :]}")

    def _text(self, data: bytes) -> bytes:
        """A card's file without its log."""
        try:
            return rewrite(data, {}, (), self._board.config.zone)[0]
        except Unreadable:
            return data

    def _unedited(self, entry: Entry, before: bytes, after: bytes) -> Content:
        """The card's file with the commit's edit taken out, and later edits left in."""
        current = self._draft.content(entry.path)
        assert current, f"{entry.path} is on the board, so it has a file"
        if self._text(current.data) == self._text(after):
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
        removed = set(self.touched) - self._board.cards.keys()
        for child in self._board.cards.values():
            for parent in removed.intersection(child.card.parents):
                unlink = f"hermit card.unlink {child.id} {parent}"
                raise CannotUndo(f"{child.id} has {parent} as a parent; first: {unlink}")
