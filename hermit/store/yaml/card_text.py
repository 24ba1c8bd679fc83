"""Rewrites the fields and the log in a card's file, and leaves the rest of its text alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import Any

from hermit.model.cards.card import Card
from hermit.model.cards.events import Event, EventType
from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import keys_of, to_json
from hermit.store.layout import MAX_RECORD_BYTES, TOO_LARGE
from hermit.store.yaml import splice
from hermit.store.yaml.reading import read_record, read_values
from hermit.store.yaml.tree import Document, load

# The top-level keys that a save changed or removed, in lower case, each with that save.
Differences = dict[str, Document]

# Enough for the two events that can end a session, once their texts are cut.
_ROOM_FOR_AN_END = 3_000
_KEPT_OF_A_TEXT = 200
_CUT = "… [cut to keep the card under 1 MB; the rest is in git's history]"
_FULL = (
    "the card is too near the limit of 1 MB for its log to grow; shorten its `body`, or copy the "
    "file to a new name, which starts a new log, and delete this one"
)


def bytes_to_reserve(events: Sequence[Event], *, is_running: bool) -> int:
    """Return how many bytes must stay free after these events, so that a session can end."""
    kinds = {event.event for event in events}
    if EventType.CLAIMED in kinds:
        return 2 * _ROOM_FOR_AN_END
    return _ROOM_FOR_AN_END if is_running and EventType.COMMENTED in kinds else 0


def rewrite(
    data: bytes,
    fields: Mapping[str, Any],
    log: tuple[Event, ...],
    zone: tzinfo | None,
    room: int = 0,
) -> tuple[bytes, Card]:
    """Return a card's file with these fields and this log, and the card that it then holds.

    If that leaves less than `room` bytes under the limit, long texts in the log are cut short.
    """
    if len(data) > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE)
    result, card = _rewritten(data, fields, log, zone)
    excess = len(result) + room - MAX_RECORD_BYTES
    if excess > 0 and (shorter := _with_texts_cut(log, excess + _ROOM_FOR_AN_END)) != log:
        result, card = _rewritten(data, fields, shorter, zone)
    if len(result) + room > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE if len(result) - len(data) > _ROOM_FOR_AN_END else _FULL)
    return result, card


def _with_texts_cut(log: tuple[Event, ...], wanted: int) -> tuple[Event, ...]:
    """Return the log, shorter by about `wanted` bytes. Only what git holds elsewhere is cut.

    That is an earlier comment, or the end of a session that is being logged, whose file has it all.
    """
    shorter = []
    for event in log:
        text = event.text or ""
        cut = text[:_KEPT_OF_A_TEXT] + _CUT
        saved = len(text.encode(errors="replace")) - len(cut.encode(errors="replace"))
        if event.at == log[-1].at:
            may_cut = bool(event.session) or event.event is EventType.BLOCK_LOOP_DETECTED
        else:
            may_cut = event.event is EventType.COMMENTED
        is_cut = may_cut and min(wanted, saved) > 0
        shorter.append(replace(event, text=cut) if is_cut else event)
        wanted -= saved if is_cut else 0
    return tuple(shorter)


def _rewritten(
    data: bytes, fields: Mapping[str, Any], log: tuple[Event, ...], zone: tzinfo | None
) -> tuple[bytes, Card]:
    document = original = load(data)
    old = read_record(Card, document, zone)
    for name, value in fields.items():
        if value != getattr(old, name):
            declared = keys_of(Card)[name]
            plain = None if value == declared.default else declared.form.to_json(value)
            document = splice.set_key(document, name, plain)
    if log != old.log:
        document = _with_log(document, old.log, log)

    new = old if document is original else read_record(Card, document, zone)
    meant = replace(old, **fields, log=log)
    for name in keys_of(Card):
        if getattr(new, name) != getattr(meant, name):
            raise splice.cannot_rewrite(name)
    return document.encode(), new


def _with_log(document: Document, old: tuple[Event, ...], log: tuple[Event, ...]) -> Document:
    whole = [to_json(event) for event in log]
    if old and log[: len(old)] == old:
        return splice.append_items(document, "log", whole[len(old) :], whole)
    return splice.set_key(document, "log", whole or None)


def read_card(data: bytes, zone: tzinfo | None) -> Card:
    """Parse a card's file, or raise `Unreadable`."""
    if len(data) > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE)
    return read_record(Card, load(data), zone)


def is_fragment(data: bytes) -> bool:
    """Return whether this holds only some of a card's keys, without a title.

    Appending `reply:` to a path that a card has left makes such a file.
    """
    try:
        return len(data) <= MAX_RECORD_BYTES and "title" not in read_values(Card, load(data), None)
    except Unreadable:
        return False


def differences(duplicate: bytes, base: bytes | None) -> Differences:
    """Return the top-level keys, other than the log, that a save changed or removed from `base`."""
    source = load(duplicate)
    saved = source.pairs
    earlier = load(base).pairs if base else {}
    changed = [
        name
        for name, (_, value) in saved.items()
        if name not in earlier or earlier[name][1].content() != value.content()
    ]
    removed = [] if is_fragment(duplicate) else [name for name in earlier if name not in saved]
    removed.reverse()  # an alias must go before its anchor
    return {name: source for name in (*changed, *removed) if name != "log"}


def with_keys(data: bytes, keys: Differences) -> bytes:
    """Return a card's file with these keys as the save has them."""
    document = load(data)
    for name, source in keys.items():
        _, old = document.pairs.get(name, (None, None))
        if name not in source.pairs:
            document = splice.set_key(document, name, None)
        elif old is None or old.content() != source.pairs[name][1].content():
            document = splice.copy_key(document, source, name)
    return document.encode()
