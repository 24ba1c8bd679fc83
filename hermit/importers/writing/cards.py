"""Writes imported cards, and builds the log of each from its history in the other tool.

Nothing that comes from the other tool is logged as if the operator had said it.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from graphlib import CycleError, TopologicalSorter

from hermit.actions.cards.attachments import read_for_operator
from hermit.importers.batch import (
    Fingerprint,
    ImportedCard,
    distinct_fingerprints,
    fingerprint,
    with_progress,
)
from hermit.importers.holding import is_held, source_status_text, why_approval
from hermit.importers.writing.context import ImportContext
from hermit.importers.writing.naming import Names
from hermit.importers.writing.record_files import FACTS, card_text, facts_text, write_card
from hermit.importers.writing.sessions import write_run
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import FINISHED, IMPORT, OPERATOR, WATCHER, Event, EventType, Status
from hermit.model.cards.graph import link_obstacle
from hermit.model.errors import Refusal, Unreadable
from hermit.model.secrets.redaction import Redactor
from hermit.model.text import head, one_line
from hermit.store.layout import ARTIFACTS, MAX_RECORD_BYTES
from hermit.store.scan.files import Content
from hermit.store.yaml.rendering import inline
from hermit.store.yaml.tree import MAX_VALUES, load

# An imported card may use half of each size limit, so that its log can still grow.
_MOST_BYTES, _MOST_VALUES = MAX_RECORD_BYTES // 2, MAX_VALUES // 2
_CUT_TEXT = 500  # the characters kept of each event's text, on a card that is too long
_FULL_CARD_FILE = "whole-card.txt"


class CardWriter:
    """The writer of one import's cards, which adds new ones and updates earlier imports."""

    def __init__(self, context: ImportContext, cards: list[ImportedCard]) -> None:
        self._filing, self._draft, self._ledger = context, context.draft, context.ledger
        state = self._draft.state
        state.cards.load(state.cards.ids)
        self._board = state.board
        self._by_first_id = {each.first_id: each for each in self._board.cards.values()}
        self._ids: dict[
            Fingerprint, str
        ] = {}  # each card's current id here; a deleted card has none
        self.source_ids: dict[str, str] = {}  # each card's id in the other tool, by first id
        self._new: list[ImportedCard] = []
        self._known: list[ImportedCard] = []
        fingerprints = distinct_fingerprints(each.fingerprints for each in cards)
        self._sort(
            [replace(card, fingerprints=own) for card, own in zip(cards, fingerprints, strict=True)]
        )

    def _sort(self, cards: list[ImportedCard]) -> None:
        """Split the cards into new ones, which get an id, and those that were imported before."""
        state, result = self._draft.state, self._filing.result
        retired = state.index.retired_ids(state.snapshot)
        names = Names({*state.cards.ids, *retired, *self._by_first_id})
        for old in cards:
            first_id = self._ledger.name_of(old.fingerprints)
            if first_id is None:
                first_id = self._ids[old.fingerprints[0]] = names.take(old.id, old.fingerprints[0])
                result.renamed += [(old.id, first_id)] if first_id != old.id else []
                self._new.append(old)
            else:
                result.known += 1
                self._find_again(old, first_id)
            self._ledger.enter(old.fingerprints, first_id)
            self.source_ids[first_id] = old.id

    def _find_again(self, old: ImportedCard, first_id: str) -> None:
        """Find a card that was imported before, and queue its update unless it is being edited."""
        entry, board = self._by_first_id.get(first_id), self._board
        id = entry.id if entry else first_id
        if entry or id in board.broken_cards:
            self._ids[old.fingerprints[0]] = id
        if id in board.broken_cards or (entry and id in board.card_edits):
            self._filing.warn(
                id, "it is being edited, so what is new on it waits for the next import"
            )
        elif entry:
            self._known.append(old)

    def write_all(self) -> None:
        """Add the new cards to the draft, and update those that were imported before."""
        parents = {self._ids[old.fingerprints[0]]: self._new_parents(old) for old in self._new}
        for child, parent in break_cycles(parents):
            self._filing.warn(child, f"its link to {parent} is left out: it would close a cycle")
        for old in with_progress(self._new, "writing cards", self._filing.progress):
            self._add(old, parents[self._ids[old.fingerprints[0]]])
        for old in self._known:
            self._update(old)
        for id in parents:
            self._warn_of_waits(self._board.cards[id])

    def _new_parents(self, old: ImportedCard) -> list[str]:
        """Return the ids of a card's parents, except for links that were imported before."""
        id, found = self._ids[old.fingerprints[0]], []
        for parent in old.parents:
            if self._is_new(old, fingerprint("parent", self._ledger.name_of([parent]))):
                if parent in self._ids:
                    found.append(self._ids[parent])
                else:
                    self._filing.warn(id, "a link is left out: its parent was deleted here")
        return found

    def _is_new(self, old: ImportedCard, part: Fingerprint) -> bool:
        """Enter a card's link, comment, run or file in the ledger, and return whether it is new."""
        return self._ledger.is_new(fingerprint(self._ledger.name_of(old.fingerprints), part))

    def _add(self, old: ImportedCard, parents: list[str]) -> None:
        id, tool = self._ids[old.fingerprints[0]], self._filing.result.tool
        own = {
            FACTS: facts_text({"from": tool, "id": old.id, "status": old.source_status} | old.facts)
        }
        if old.part_of in self._ids:
            own = {"x-part-of": f"x-part-of: {inline(self._ids[old.part_of])}"} | own
        card = replace(old.card, parents=tuple(parents), own=own)
        text = self._status_text(old)
        created = Event(
            at=old.created_at,
            event=EventType.CREATED,
            by=IMPORT,
            to=Status.TRIAGE,
            id=id,
            text=text,
        )
        log = [created, *self._history(old, id, id, with_runs=True), *self._ending(old)]
        if old.target_status not in FINISHED:
            log += self._hold(old, id, card, text)
        card = replace(card, log=tuple(log))
        data = card_text(card)
        if _is_too_long(data):
            card = self._shortened(id, card, data)
            data = card_text(card)
        if _is_too_long(data):
            self._filing.warn(id, "its fields are far too long, so only its title is on the card")
            card = Card(title=card.title, parents=card.parents, log=card.log)
            data = card_text(card)
        write_card(self._draft, id, card, old.done_at or old.created_at, data)
        self._filing.note("card", id)
        self._filing.result.added["link"] += len(parents)

    def _status_text(self, old: ImportedCard) -> str:
        """Return the log text that gives a card's status in the other tool."""
        tool = self._filing.result.tool
        text = f"imported from {tool}, where it was {old.source_status or 'without a status'}"
        return f"{text}: {one_line(old.note)}" if old.note and old.done_at is None else text

    def _status_change(self, old: ImportedCard, entry: Entry) -> list[Event]:
        """Return an event if a card's status in the other tool changed since the last import."""
        text = self._status_text(old)
        if source_status_text(entry) in (text, head(text, _CUT_TEXT)):
            return []
        self._filing.result.added["changed card"] += 1
        return [Event(at=self._draft.now, event=EventType.EDITED, by=IMPORT, text=text)]

    def _hold(self, old: ImportedCard, id: str, card: Card, text: str) -> list[Event]:
        """Enter a card for release, and return its `needs_approval` event if it needs one."""
        if old.target_status is not Status.TRIAGE:
            self._ledger.cards[id] = old.target_status
        if (cause := why_approval(self._board, card)) is None:
            return []
        # Logged as the operator's event, so that no notice is sent for each card.
        now, kind = self._draft.now, EventType.NEEDS_APPROVAL
        return [Event(at=now, event=kind, by=OPERATOR, to=Status.TRIAGE, text=f"{cause}; {text}")]

    def _history(
        self, old: ImportedCard, id: str, first_id: str, *, with_runs: bool
    ) -> list[Event]:
        """Import a card's new comments, runs and files, and return the events for its log.

        None of these events moves the card.
        """
        events = []
        for run in (each for each in old.runs if self._is_new(old, each.fingerprint)):
            session, by = write_run(self._filing, id, run), _author_name(run.worker)
            text = one_line(run.error or run.summary or "", 300) or None
            events += [
                (
                    run.started_at,
                    Event(at=at, event=kind, by=by, session=session.id, text=event_text),
                )
                for at, kind, event_text in (
                    (run.started_at, EventType.CLAIMED, None),
                    (run.ended_at, run.outcome, text),
                )
                if with_runs
            ]
        for each in old.comments:
            if self._is_new(old, each.fingerprint):
                comment = Event(
                    at=each.at,
                    event=EventType.COMMENTED,
                    by=_author_name(each.author),
                    text=each.text,
                )
                events.append((each.at, comment))
                self._filing.result.added["comment"] += 1
        # A run is sorted by its start, so that nothing comes between a run's claim and its outcome.
        ordered = [event for _, event in sorted(events, key=lambda pair: pair[0])]
        return ordered + self._attachments(old, id, first_id)

    def _attachments(self, old: ImportedCard, id: str, first_id: str) -> list[Event]:
        events = []
        for each in (each for each in old.attachments if self._is_new(old, each.fingerprint)):
            try:
                name, content = read_for_operator(self._draft.state, str(each.file))
                secrets = Redactor(self._filing.secrets)
                if secrets.finds_in(content.data) or secrets.finds_in(name.encode()):
                    raise Refusal("it holds a secret, and would be committed")
            except Refusal as refusal:
                self._filing.warn(id, f"an attachment is left out: {refusal}")
            else:
                events.append(replace(self._attach(first_id, name, content), at=each.at))
                self._filing.result.added["attachment"] += 1
        return events

    def _attach(self, first_id: str, name: str, content: Content) -> Event:
        while self._draft.content(path := f"{ARTIFACTS}/{first_id}/attachments/{name}"):
            name = f"_{name}"
        self._draft.write(path, content)
        return Event(
            at=self._draft.now, event=EventType.ATTACHED, by=IMPORT, source=path, text=name
        )

    def _ending(self, old: ImportedCard) -> list[Event]:
        """Return the events that move a finished card to done/ or archived/."""
        if old.done_at is None:
            cancelled = Event(
                at=old.created_at, event=EventType.CANCELLED, by=IMPORT, to=Status.ARCHIVED
            )
            return [cancelled] if old.target_status is Status.ARCHIVED else []
        done = Event(
            at=old.done_at, event=EventType.COMPLETED, by=IMPORT, to=Status.DONE, text=old.note
        )
        # Archive an old card here: the watcher would take minutes to archive thousands.
        is_old = self._draft.now - old.done_at > timedelta(seconds=self._board.config.archive_after)
        archived = Event(at=old.done_at, event=EventType.ARCHIVED, by=IMPORT, to=Status.ARCHIVED)
        return [done, archived] if is_old or old.target_status is Status.ARCHIVED else [done]

    def _shortened(self, id: str, card: Card, whole: bytes) -> Card:
        """Return a card that is cut to fit the size limits, with its full text attached."""
        self._filing.warn(
            id, f"it is too long, and is cut; all of it is in its attachment {_FULL_CARD_FILE}"
        )
        recent = [each for each in card.log if each.to is None][-50:]
        log = [card.log[0], *recent, *(each for each in card.log[1:] if each.to)]
        log = [replace(each, text=each.text and head(each.text, _CUT_TEXT)) for each in log]
        log.append(self._attach(id, _FULL_CARD_FILE, Content(whole)))
        body = card.body and head(card.body, 40_000)
        return replace(card, title=head(card.title, 1000), body=body, log=tuple(log))

    def _update(self, old: ImportedCard) -> None:
        """Add the new history and links to a card that was imported before.

        Its other fields now belong to the operator, and are left alone. Its status follows the
        other tool only while the card waits for release.
        """
        entry = self._board.cards[self._ids[old.fingerprints[0]]]
        held = is_held(entry)
        # A run in its log would count towards the failures of a card that is at work here.
        at_rest = held or (entry.status in FINISHED and not entry.tally.open_session)
        events = self._history(old, entry.id, entry.first_id, with_runs=at_rest)
        parents = [each for each in self._new_parents(old) if self._may_link(entry, each)]
        self._filing.result.added["link"] += len(parents)
        if held and old.target_status in FINISHED:
            # Logged as the operator's, since only the operator can finish a card in triage/.
            events += [replace(each, by=OPERATOR) for each in self._ending(old)]
            self._filing.result.added["finished card"] += 1
        elif old.target_status in FINISHED and entry.status not in FINISHED:
            self._filing.warn(
                entry.id, f"it is {old.source_status} there, but in {entry.status}/ here"
            )
        elif held:
            events += self._status_change(old, entry)
        # Also for one that was moved, since an undo can make it wait again.
        if old.target_status in (*FINISHED, Status.TRIAGE):
            self._ledger.cards.pop(entry.first_id, None)
        elif held or entry.first_id in self._ledger.cards:
            self._ledger.cards[entry.first_id] = old.target_status
        for parent in parents:
            text = f"waits for {parent}"
            events.append(Event(at=self._draft.now, event=EventType.LINKED, by=IMPORT, text=text))
        try:
            if events:
                self._draft.log(entry, *events, parents=(*entry.card.parents, *parents))
        except Refusal as refusal:
            self._filing.warn(entry.id, f"what is new on it is left out: {refusal}", damaged=True)

    def _may_link(self, entry: Entry, parent: str) -> bool:
        if parent in entry.card.parents:
            return False
        if obstacle := link_obstacle(self._board, entry.id, parent):
            self._filing.warn(entry.id, f"its link to {parent} is left out: {obstacle}")
        return obstacle is None

    def _warn_of_waits(self, entry: Entry) -> None:
        """Warn if an open card waits for a parent that was cancelled."""
        for id in entry.card.parents if entry.status not in FINISHED else ():
            parent = self._board.cards.get(id)
            if parent and parent.status is Status.ARCHIVED and not parent.satisfies_children:
                fix = f"hermit card.unlink {entry.id} {id}"
                self._filing.warn(entry.id, f"it waits for {id}, which was cancelled: {fix}")


def _is_too_long(data: bytes) -> bool:
    if len(data) <= 2 * _MOST_VALUES:  # a value takes two bytes at the least
        return False
    try:
        root = None if len(data) > _MOST_BYTES else load(data).root
    except Unreadable:
        return True
    return root is None or root.values > _MOST_VALUES


def _author_name(author: str) -> str:
    """Return the name to log for an imported author, which is never `operator` or `watcher`."""
    return f"imported {author}" if author.lower() in (OPERATOR, WATCHER) else author or IMPORT


def break_cycles(parents: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """Remove one link of each cycle from `parents`, and yield it as (child, parent)."""
    while True:
        try:
            TopologicalSorter(parents).prepare()
        except CycleError as error:
            parent, child = error.args[1][-2:]
            parents[child].remove(parent)
            yield child, parent
        else:
            return
