"""A twin is a save at a path that its card has left. It is an edit, never a second run."""

from collections.abc import Iterator
from dataclasses import replace

from hermit.actions.cards import worker_news
from hermit.actions.cards.replies import is_stale_reply, reply_events
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import FINISHED, OPERATOR, Event, EventType, Status
from hermit.model.errors import Unreadable
from hermit.store.layout import place_of
from hermit.store.scan.card_changes import CardChange
from hermit.store.scan.files import Content, File
from hermit.store.transaction.draft import Draft, Unwritable
from hermit.store.transaction.replaced_files import LateSave
from hermit.store.yaml.card_text import Differences, differences, is_fragment, read_card, with_keys

_KEPT = "twin"


def take_twins(draft: Draft, change: CardChange, *, id_is_reused: bool) -> None:
    """Each gets two commits: its own bytes, and then what they come to."""
    on_disk = change.twins
    if id_is_reused and change.file:
        del draft.board.cards[change.id]
        on_disk = [change.file, *on_disk]
    for caught in change.late_saves:
        _take_caught(draft, change, caught)
        draft.seal()
    for file in on_disk:
        content = _commit_bytes(draft, change.id, file)
        if change.id not in draft.board.broken_cards:
            draft.write(file.path, None)
            _absorb(draft, change.id, file, content, _changed_keys(draft, file, content))
            draft.seal()


def _commit_bytes(draft: Draft, card_id: str, file: File) -> Content:
    content = draft.redacted(file.path, draft.state.index.content(file))
    draft.commit_only(file.path, content)
    draft.note(_KEPT, card_id, OPERATOR, f"saved again at {file.path}")
    draft.seal()
    return content


def _take_caught(draft: Draft, change: CardChange, caught: LateSave) -> None:
    file = caught.file
    content = _commit_bytes(draft, change.id, file)
    draft.consume(file)
    draft.keep(file.path)
    saved_since = change.touched and change.file and change.file.path == file.path
    usable = _read(draft, content.data) or is_fragment(content.data)
    stuck = change.id in draft.board.broken_cards or file.version in draft.state.index.unwritable()
    if not usable or stuck or change.id not in draft.board.cards:
        # Where it would have landed a moment later, and where its problem can be seen.
        if not saved_since and file.path not in (twin.path for twin in change.twins):
            draft.write(file.path, content)
            draft.board.cards.pop(change.id, None)
        draft.note(EventType.EDITED, change.id, OPERATOR)
        return
    base = caught.base.read_bytes() if caught.base.exists() else None
    keys = _changed_keys(draft, file, content, base)
    if saved_since and change.file:
        later = _changed_keys(draft, change.file, draft.state.index.content(change.file), base)
        keys = {name: save for name, save in keys.items() if name not in later}
    _absorb(draft, change.id, file, content, keys)


def _read(draft: Draft, data: bytes) -> Card | None:
    try:
        return read_card(data, draft.board.config.zone)
    except Unreadable:
        return None


def _changed_keys(
    draft: Draft, file: File, content: Content, base: bytes | None = None
) -> Differences:
    """What the save changed, against the last readable version that was seen at its path."""
    state = draft.state
    head = state.snapshot.head.commit
    if base and _read(draft, base):
        return differences(content.data, base)
    itself = state.snapshot.committed.get(file.path) == file.version
    for version in state.index.history.versions(head, file.path) if head else ():
        earlier = state.index.read_past(Card, version, draft.board.config.zone)
        if earlier and not (itself and version == file.version):
            return differences(content.data, draft.home.git.blob(version))
    return differences(content.data, _version_copied(draft, file, content))


def _version_copied(draft: Draft, file: File, content: Content) -> bytes | None:
    """For a twin at a path that is new to its card, as after a merge: the first with its log."""
    state, zone = draft.state, draft.board.config.zone
    head, twin = state.snapshot.head.commit, _read(draft, content.data)
    if not (head and twin and twin.log):
        return None
    for version in reversed(state.index.history.card_versions(head, place_of(file.path).name)):
        earlier = state.index.read_past(Card, version, zone)
        if earlier and earlier.log == twin.log:
            return draft.home.git.blob(version)
    return None


def _absorb(draft: Draft, card_id: str, file: File, content: Content, keys: Differences) -> None:
    real = draft.board.cards.get(card_id) or _renamed_from(draft, card_id)
    over = real is None or real.status in FINISHED
    target = (_earlier_spin_off(draft, file) if over else None) or real
    twin = _read(draft, content.data)
    if target is None:
        _spin_off(draft, file, content, f"{card_id} had been deleted or renamed")
        return
    if twin and is_stale_reply(twin, target.card.log):
        keys = {name: save for name, save in keys.items() if name != "reply"}
    old = draft.content(target.path)
    assert old
    try:
        merged = old._replace(data=with_keys(old.data, keys))
        card = read_card(merged.data, draft.board.config.zone)
    except Unreadable as error:
        raise Unwritable(file.path, f"it does not fit {target.path}: {error}", file) from None
    if card == target.card:
        draft.note(EventType.EDITED, card_id, OPERATOR, "which changed nothing")
    elif target.status in FINISHED:
        reason = f"{card_id} was already finished"
        _spin_off(draft, file, content if twin else merged, reason, with_reply="reply" in keys)
    else:
        _merge(draft, target, card, merged)


def _merge(draft: Draft, target: Entry, card: Card, merged: Content) -> None:
    edited = replace(card, reply=None) != target.card
    if edited:
        draft.note(EventType.EDITED, target.id, OPERATOR)
    entry = replace(target, card=card)
    events = reply_events(draft, entry, card.reply) if card.reply else []
    entry = draft.log(entry, *events, source=merged, reply=None)
    if edited:
        worker_news.tell_of_edit(draft, entry)
    if card.reply:
        worker_news.tell_of_comment(draft, entry, OPERATOR, card.reply)


def _free_cards(draft: Draft) -> Iterator[Entry]:
    board = draft.board
    return (entry for entry in board.cards.values() if not board.is_being_edited(entry.id))


def _renamed_from(draft: Draft, old_id: str) -> Entry | None:
    named = (each for each in _free_cards(draft) if any(e.id == old_id for e in each.card.log))
    return next(named, None)


def _earlier_spin_off(draft: Draft, file: File) -> Entry | None:
    """An editor that is still open saves again and again. That makes one card, not many."""
    for entry in _free_cards(draft):
        created = entry.tally.created
        if entry.status is Status.TRIAGE and created and created.source == file.path:
            return entry
    return None


def _spin_off(
    draft: Draft, file: File, content: Content, reason: str, *, with_reply: bool = True
) -> None:
    card = _read(draft, content.data)
    if card is None:
        raise Unwritable(file.path, "`title:` is missing or empty; add it", file)
    entry = draft.new_entry(card, Status.TRIAGE)
    text = f"saved as {file.path}, but {reason}"
    events = [
        Event(
            at=draft.now,
            event=EventType.CREATED,
            by=OPERATOR,
            to=Status.TRIAGE,
            id=entry.id,
            source=file.path,
            text=text,
        )
    ]
    events += reply_events(draft, entry, card.reply) if card.reply and with_reply else []
    try:
        draft.log(entry, *events, source=content, reply=None)
    except Unwritable as error:
        raise Unwritable(file.path, error.message, file) from None
