"""Rewriting a card's file: its fields and its log, and nothing else."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import tzinfo
from typing import Any

from hermit.model.card import Card
from hermit.model.errors import Unreadable
from hermit.model.events import Event
from hermit.model.forms import keys_of, to_json
from hermit.store import splice
from hermit.store.layout import MAX_RECORD_BYTES, TOO_LARGE
from hermit.store.reading import read_record, read_values
from hermit.store.yaml_tree import Document, load

# The top-level keys that a save changed or removed, in lower case, each with that save.
Differences = dict[str, Document]


def rewrite(
    data: bytes, fields: Mapping[str, Any], log: tuple[Event, ...], zone: tzinfo | None
) -> tuple[bytes, Card]:
    """The file with these fields and this log, and the card that it then reads as."""
    if len(data) > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE)
    document = load(data)
    old = read_record(Card, document, zone)
    for name, value in fields.items():
        if value != getattr(old, name):
            declared = keys_of(Card)[name]
            plain = None if value == declared.default else declared.form.to_json(value)
            document = splice.set_key(document, name, plain)
    if log != old.log:
        document = _with_log(document, old.log, log)

    new = read_record(Card, document, zone)
    meant = replace(old, **fields, log=log)
    for name in keys_of(Card):
        if getattr(new, name) != getattr(meant, name):
            raise splice.cannot_rewrite(name)
    result = document.encode()
    if len(result) > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE)
    return result, new


def _with_log(document: Document, old: tuple[Event, ...], log: tuple[Event, ...]) -> Document:
    whole = [to_json(event) for event in log]
    if old and log[: len(old)] == old:
        return splice.append_items(document, "log", whole[len(old) :], whole)
    return splice.set_key(document, "log", whole or None)


def read_card(data: bytes, zone: tzinfo | None) -> Card:
    if len(data) > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE)
    return read_record(Card, load(data), zone)


def is_fragment(data: bytes) -> bool:
    """Whether this is some of a card's keys, as when `reply:` is appended to a path it has left."""
    try:
        return len(data) <= MAX_RECORD_BYTES and "title" not in read_values(Card, load(data), None)
    except Unreadable:
        return False


def differences(twin: bytes, base: bytes | None) -> Differences:
    source = load(twin)
    saved = source.pairs
    earlier = load(base).pairs if base else {}
    changed = [
        name
        for name, (_, value) in saved.items()
        if name not in earlier or earlier[name][1].content() != value.content()
    ]
    removed = [] if is_fragment(twin) else [name for name in earlier if name not in saved]
    removed.reverse()  # an alias must go before its anchor
    return {name: source for name in (*changed, *removed) if name != "log"}


def with_keys(data: bytes, keys: Differences) -> bytes:
    """The file with these keys as the save has them."""
    document = load(data)
    for name, source in keys.items():
        _, old = document.pairs.get(name, (None, None))
        if name not in source.pairs:
            document = splice.set_key(document, name, None)
        elif old is None or old.content() != source.pairs[name][1].content():
            document = splice.copy_key(document, source, name)
    return document.encode()
