"""Filing cards. Their logs are written here, and nothing in them speaks for the operator."""

from dataclasses import replace
from datetime import timedelta

from hermit.actions.cards.attachments import read_for_operator
from hermit.importers.batch import ImportedCard, Mark, counting, distinct_marks, mark
from hermit.importers.holding import is_held, standing_there, why_approval
from hermit.importers.writing.context import ImportContext
from hermit.importers.writing.linking import break_cycles
from hermit.importers.writing.naming import Names
from hermit.importers.writing.record_files import FACTS, card_text, facts_text, write_card
from hermit.importers.writing.sessions import file_run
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

# A card must leave room for what is yet to happen to it.
_MOST_BYTES, _MOST_VALUES = MAX_RECORD_BYTES // 2, MAX_VALUES // 2
_CUT_TEXT = 500  # of each event, on a card that is too long
_WHOLE = "whole-card.txt"


class CardWriter:
    def __init__(self, filing: ImportContext, cards: list[ImportedCard]) -> None:
        self._filing, self._draft, self._ledger = filing, filing.draft, filing.ledger
        state = self._draft.state
        state.cards.load(state.cards.ids)
        self._board = state.board
        self._by_first_id = {each.first_id: each for each in self._board.cards.values()}
        self._ids: dict[Mark, str] = {}  # here and now; a deleted card has none
        self.met: dict[str, str] = {}  # by first id, its id in the source
        self._new: list[ImportedCard] = []
        self._known: list[ImportedCard] = []
        marks = distinct_marks(each.marks for each in cards)
        self._sort([replace(card, marks=own) for card, own in zip(cards, marks, strict=True)])

    def _sort(self, cards: list[ImportedCard]) -> None:
        state, result = self._draft.state, self._filing.result
        retired = state.index.retired_ids(state.snapshot)
        names = Names({*state.cards.ids, *retired, *self._by_first_id})
        for old in cards:
            first_id = self._ledger.name_of(old.marks)
            if first_id is None:
                first_id = self._ids[old.marks[0]] = names.take(old.id, old.marks[0])
                result.renamed += [(old.id, first_id)] if first_id != old.id else []
                self._new.append(old)
            else:
                result.known += 1
                self._find_again(old, first_id)
            self._ledger.enter(old.marks, first_id)
            self.met[first_id] = old.id

    def _find_again(self, old: ImportedCard, first_id: str) -> None:
        entry, board = self._by_first_id.get(first_id), self._board
        id = entry.id if entry else first_id
        if entry or id in board.broken_cards:
            self._ids[old.marks[0]] = id
        if id in board.broken_cards or (entry and id in board.card_edits):
            self._filing.gap(
                id, "it is being edited, so what is new on it waits for the next import"
            )
        elif entry:
            self._known.append(old)

    def file(self) -> None:
        parents = {self._ids[old.marks[0]]: self._new_parents(old) for old in self._new}
        for child, parent in break_cycles(parents):
            self._filing.gap(child, f"its link to {parent} is left out: it would close a cycle")
        for old in counting(self._new, "writing cards", self._filing.progress):
            self._add(old, parents[self._ids[old.marks[0]]])
        for old in self._known:
            self._bring_up_to_date(old)
        for id in parents:
            self._warn_of_waits(self._board.cards[id])

    def _new_parents(self, old: ImportedCard) -> list[str]:
        id, found = self._ids[old.marks[0]], []
        for parent in old.parents:
            if self._is_new(old, mark("parent", self._ledger.name_of([parent]))):
                if parent in self._ids:
                    found.append(self._ids[parent])
                else:
                    self._filing.gap(id, "a link is left out: its parent was deleted here")
        return found

    def _is_new(self, old: ImportedCard, part: Mark) -> bool:
        return self._ledger.is_new(mark(self._ledger.name_of(old.marks), part))

    def _add(self, old: ImportedCard, parents: list[str]) -> None:
        id, tool = self._ids[old.marks[0]], self._filing.result.tool
        own = {FACTS: facts_text({"from": tool, "id": old.id, "status": old.was} | old.facts)}
        if old.part_of in self._ids:
            own = {"x-part-of": f"x-part-of: {inline(self._ids[old.part_of])}"} | own
        card = replace(old.card, parents=tuple(parents), own=own)
        text = self._standing(old)
        created = Event(
            at=old.created_at,
            event=EventType.CREATED,
            by=IMPORT,
            to=Status.TRIAGE,
            id=id,
            text=text,
        )
        log = [created, *self._history(old, id, id, with_runs=True), *self._ending(old)]
        if old.goes_to not in FINISHED:
            log += self._hold(old, id, card, text)
        card = replace(card, log=tuple(log))
        data = card_text(card)
        if _is_too_long(data):
            card = self._shortened(id, card, data)
            data = card_text(card)
        if _is_too_long(data):
            self._filing.gap(id, "its fields are far too long, so only its title is on the card")
            card = Card(title=card.title, parents=card.parents, log=card.log)
            data = card_text(card)
        write_card(self._draft, id, card, old.done_at or old.created_at, data)
        self._filing.note("card", id)
        self._filing.result.added["link"] += len(parents)

    def _standing(self, old: ImportedCard) -> str:
        tool = self._filing.result.tool
        text = f"imported from {tool}, where it was {old.was or 'without a status'}"
        return f"{text}: {one_line(old.note)}" if old.note and old.done_at is None else text

    def _new_standing(self, old: ImportedCard, entry: Entry) -> list[Event]:
        text = self._standing(old)
        if standing_there(entry) in (text, head(text, _CUT_TEXT)):
            return []
        self._filing.result.added["changed card"] += 1
        return [Event(at=self._draft.now, event=EventType.EDITED, by=IMPORT, text=text)]

    def _hold(self, old: ImportedCard, id: str, card: Card, text: str) -> list[Event]:
        if old.goes_to is not Status.TRIAGE:
            self._ledger.cards[id] = old.goes_to
        if (cause := why_approval(self._board, card)) is None:
            return []
        # The operator's own doing, so that it is not sent to their phone card by card.
        now, kind = self._draft.now, EventType.NEEDS_APPROVAL
        return [Event(at=now, event=kind, by=OPERATOR, to=Status.TRIAGE, text=f"{cause}; {text}")]

    def _history(
        self, old: ImportedCard, id: str, first_id: str, *, with_runs: bool
    ) -> list[Event]:
        """What is new of its comments, runs and files. None of these events moves the card."""
        events = []
        for run in (each for each in old.runs if self._is_new(old, each.mark)):
            session, by = file_run(self._filing, id, run), _named(run.worker)
            text = one_line(run.error or run.summary or "", 300) or None
            events += [
                (run.started_at, Event(at=at, event=kind, by=by, session=session.id, text=told))
                for at, kind, told in (
                    (run.started_at, EventType.CLAIMED, None),
                    (run.ended_at, run.outcome, text),
                )
                if with_runs
            ]
        for each in old.comments:
            if self._is_new(old, each.mark):
                said = Event(
                    at=each.at, event=EventType.COMMENTED, by=_named(each.author), text=each.text
                )
                events.append((each.at, said))
                self._filing.result.added["comment"] += 1
        # By its start, so that nothing comes between a run's claim and its outcome.
        ordered = [event for _, event in sorted(events, key=lambda pair: pair[0])]
        return ordered + self._attachments(old, id, first_id)

    def _attachments(self, old: ImportedCard, id: str, first_id: str) -> list[Event]:
        events = []
        for each in (each for each in old.enclosures if self._is_new(old, each.mark)):
            try:
                name, content = read_for_operator(self._draft.state, str(each.file))
                secrets = Redactor(self._filing.secrets)
                if secrets.finds_in(content.data) or secrets.finds_in(name.encode()):
                    raise Refusal("it holds a secret, and would be committed")
            except Refusal as refusal:
                self._filing.gap(id, f"an attachment is left out: {refusal}")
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
        if old.done_at is None:
            cancelled = Event(
                at=old.created_at, event=EventType.CANCELLED, by=IMPORT, to=Status.ARCHIVED
            )
            return [cancelled] if old.goes_to is Status.ARCHIVED else []
        done = Event(
            at=old.done_at, event=EventType.COMPLETED, by=IMPORT, to=Status.DONE, text=old.note
        )
        # The watcher would archive it at once, and take minutes over thousands.
        is_old = self._draft.now - old.done_at > timedelta(seconds=self._board.config.archive_after)
        archived = Event(at=old.done_at, event=EventType.ARCHIVED, by=IMPORT, to=Status.ARCHIVED)
        return [done, archived] if is_old or old.goes_to is Status.ARCHIVED else [done]

    def _shortened(self, id: str, card: Card, whole: bytes) -> Card:
        self._filing.gap(id, f"it is too long, and is cut; all of it is in its attachment {_WHOLE}")
        told = [each for each in card.log if each.to is None][-50:]
        log = [card.log[0], *told, *(each for each in card.log[1:] if each.to)]
        log = [replace(each, text=each.text and head(each.text, _CUT_TEXT)) for each in log]
        log.append(self._attach(id, _WHOLE, Content(whole)))
        body = card.body and head(card.body, 40_000)
        return replace(card, title=head(card.title, 1000), body=body, log=tuple(log))

    def _bring_up_to_date(self, old: ImportedCard) -> None:
        """Its fields are the operator's now. Only one that is still held follows its source."""
        entry = self._board.cards[self._ids[old.marks[0]]]
        held = is_held(entry)
        # A run in its log would count towards the failures of a card that is at work here.
        at_rest = held or (entry.status in FINISHED and not entry.tally.open_session)
        events = self._history(old, entry.id, entry.first_id, with_runs=at_rest)
        parents = [each for each in self._new_parents(old) if self._may_link(entry, each)]
        self._filing.result.added["link"] += len(parents)
        if held and old.goes_to in FINISHED:
            # As the operator's, since no move of Hermit's leads from triage/ to the end.
            events += [replace(each, by=OPERATOR) for each in self._ending(old)]
            self._filing.result.added["finished card"] += 1
        elif old.goes_to in FINISHED and entry.status not in FINISHED:
            self._filing.gap(entry.id, f"it is {old.was} there, but in {entry.status}/ here")
        elif held:
            events += self._new_standing(old, entry)
        # Also for one that was moved, since an undo can make it wait again.
        if old.goes_to in (*FINISHED, Status.TRIAGE):
            self._ledger.cards.pop(entry.first_id, None)
        elif held or entry.first_id in self._ledger.cards:
            self._ledger.cards[entry.first_id] = old.goes_to
        for parent in parents:
            text = f"waits for {parent}"
            events.append(Event(at=self._draft.now, event=EventType.LINKED, by=IMPORT, text=text))
        try:
            if events:
                self._draft.log(entry, *events, parents=(*entry.card.parents, *parents))
        except Refusal as refusal:
            self._filing.gap(entry.id, f"what is new on it is left out: {refusal}", damaged=True)

    def _may_link(self, entry: Entry, parent: str) -> bool:
        if parent in entry.card.parents:
            return False
        if obstacle := link_obstacle(self._board, entry.id, parent):
            self._filing.gap(entry.id, f"its link to {parent} is left out: {obstacle}")
        return obstacle is None

    def _warn_of_waits(self, entry: Entry) -> None:
        for id in entry.card.parents if entry.status not in FINISHED else ():
            parent = self._board.cards.get(id)
            if parent and parent.status is Status.ARCHIVED and not parent.satisfies_children:
                fix = f"hermit card.unlink {entry.id} {id}"
                self._filing.gap(entry.id, f"it waits for {id}, which was cancelled: {fix}")


def _is_too_long(data: bytes) -> bool:
    if len(data) <= 2 * _MOST_VALUES:  # a value takes two bytes at the least
        return False
    try:
        root = None if len(data) > _MOST_BYTES else load(data).root
    except Unreadable:
        return True
    return root is None or root.values > _MOST_VALUES


def _named(author: str) -> str:
    """No name from elsewhere may pass for the operator, or for Hermit."""
    return f"imported {author}" if author.lower() in (OPERATOR, WATCHER) else author or IMPORT
