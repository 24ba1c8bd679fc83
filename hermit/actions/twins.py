"""A twin is a save at a path that its card has left. It is an edit, never a second run."""

from dataclasses import replace
from typing import Any

from hermit.actions import news
from hermit.actions.replies import is_stale_reply, reply_events
from hermit.model.card import Card, Entry
from hermit.model.errors import Unreadable
from hermit.model.events import FINISHED, OPERATOR, Event, Kind, Status
from hermit.store.card_survey import CardChange
from hermit.store.card_text import differences, is_fragment, read_card, with_keys
from hermit.store.draft import Draft, Unwritable
from hermit.store.files import Content, File
from hermit.store.kept import Caught

_KEPT = "twin"


def take_twins(draft: Draft, change: CardChange, *, id_is_reused: bool) -> None:
    """Each gets two commits: its own bytes, and then what they come to."""
    on_disk = change.twins
    if id_is_reused and change.file:
        del draft.board.cards[change.id]
        on_disk = [change.file, *on_disk]
    for caught in change.caught:
        _take_caught(draft, change, caught)
        draft.seal()
    for file in on_disk:
        content = _commit_bytes(draft, change.id, file)
        if change.id not in draft.board.broken_cards:
            draft.write(file.path, None)
            _absorb(draft, change.id, file, content, _changed_keys(draft, file, content))
            draft.seal()


def _commit_bytes(draft: Draft, card_id: str, file: File) -> Content:
    content = draft.survey.index.content(file)
    draft.commit_only(file.path, content)
    draft.note(_KEPT, card_id, OPERATOR, f"saved again at {file.path}")
    draft.seal()
    return content


def _take_caught(draft: Draft, change: CardChange, caught: Caught) -> None:
    file = caught.file
    content = _commit_bytes(draft, change.id, file)
    draft.consume(file)
    draft.keep(file.path)
    saved_since = change.touched and change.file and change.file.path == file.path
    usable = _read(draft, content.data) or is_fragment(content.data)
    stuck = change.id in draft.board.broken_cards or file.version in draft.survey.index.unwritable()
    if not usable or stuck or change.id not in draft.board.cards:
        # Where it would have landed a moment later, and where its problem can be seen.
        if not saved_since and file.path not in (twin.path for twin in change.twins):
            draft.write(file.path, content)
            draft.board.cards.pop(change.id, None)
        draft.note(Kind.EDITED, change.id, OPERATOR)
        return
    base = caught.base.read_bytes() if caught.base.exists() else None
    keys = _changed_keys(draft, file, content, base)
    if saved_since and change.file:
        later = _changed_keys(draft, change.file, draft.survey.index.content(change.file), base)
        keys = {name: value for name, value in keys.items() if name not in later}
    _absorb(draft, change.id, file, content, keys)


def _read(draft: Draft, data: bytes) -> Card | None:
    try:
        return read_card(data, draft.board.config.zone)
    except Unreadable:
        return None


def _changed_keys(
    draft: Draft, file: File, content: Content, base: bytes | None = None
) -> dict[str, Any]:
    """What the save changed, against the last readable version that was seen at its path."""
    survey = draft.survey
    head = survey.snapshot.head.commit
    if base and _read(draft, base):
        return differences(content.data, base)
    itself = survey.snapshot.committed.get(file.path) == file.version
    for version in survey.index.history.versions(head, file.path) if head else ():
        earlier = survey.index.read_past(Card, version, draft.board.config.zone)
        if earlier and not (itself and version == file.version):
            return differences(content.data, draft.home.git.blob(version))
    return differences(content.data, None)


def _absorb(draft: Draft, card_id: str, file: File, content: Content, keys: dict[str, Any]) -> None:
    real = draft.board.cards.get(card_id)
    over = real is None or real.status in FINISHED
    target = (_earlier_spin_off(draft, file) if over else None) or real
    twin = _read(draft, content.data)
    if target is None:
        _spin_off(draft, file, content, f"{card_id} had been deleted or renamed")
        return
    if twin and is_stale_reply(twin, target.card.log):
        keys = {name: value for name, value in keys.items() if name.lower() != "reply"}
    old = draft.content(target.path)
    assert old
    try:
        merged = old._replace(data=with_keys(old.data, keys))
        card = read_card(merged.data, draft.board.config.zone)
    except Unreadable as error:
        raise Unwritable(file.path, f"it does not fit {target.path}: {error}", file) from None
    if card == target.card:
        draft.note(Kind.EDITED, card_id, OPERATOR, "which changed nothing")
    elif target.status in FINISHED:
        _spin_off(draft, file, content if twin else merged, f"{card_id} was already finished")
    else:
        _merge(draft, target, card, merged)


def _merge(draft: Draft, target: Entry, card: Card, merged: Content) -> None:
    edited = replace(card, reply=None) != target.card
    if edited:
        draft.note(Kind.EDITED, target.id, OPERATOR)
    entry = replace(target, card=card)
    events = reply_events(draft, entry, card.reply) if card.reply else []
    entry = draft.log(entry, *events, source=merged, reply=None)
    if edited:
        news.tell_of_edit(draft, entry)
    if card.reply:
        news.tell_of_comment(draft, entry, OPERATOR, card.reply)


def _earlier_spin_off(draft: Draft, file: File) -> Entry | None:
    """An editor that is still open saves again and again. That makes one card, not many."""
    board = draft.board
    for entry in board.cards.values():
        created = entry.tally.created
        free = entry.id not in board.card_edits and entry.id not in board.broken_cards
        if entry.status is Status.TRIAGE and free and created and created.source == file.path:
            return entry
    return None


def _spin_off(draft: Draft, file: File, content: Content, reason: str) -> None:
    card = _read(draft, content.data)
    if card is None:
        raise Unwritable(file.path, "`title:` is missing or empty; add it", file)
    entry = draft.new_entry(card, Status.TRIAGE)
    text = f"saved as {file.path}, but {reason}"
    events = [
        Event(
            at=draft.now,
            event=Kind.CREATED,
            by=OPERATOR,
            to=Status.TRIAGE,
            id=entry.id,
            source=file.path,
            text=text,
        )
    ]
    events += reply_events(draft, entry, card.reply) if card.reply else []
    try:
        draft.log(entry, *events, source=content, reply=None)
    except Unwritable as error:
        raise Unwritable(file.path, error.message, file) from None
