"""Writes the files of imported cards and sessions, without parsing them again.

Parsing a file takes a few milliseconds, which is too long for thousands. So each file is rendered
in one go, and its record is put straight into the index's cache.
"""

from dataclasses import replace
from datetime import datetime

from hermit.importers.batch import Facts
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Event
from hermit.model.sessions.session import Session
from hermit.store.layout import card_path, ended_session_path
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.rendering import inline, render

FACTS = "x-imported"


def facts_text(facts: Facts) -> str:
    """Return the `x-imported` YAML block, which keeps the fields that Hermit has no key for."""
    lines = (f"  {inline(name)}: {inline(value)}" for name, value in facts.items())
    return "\n".join([f"{FACTS}:", *lines])


def card_text(card: Card) -> bytes:
    """Render a card as YAML, with its `x-` keys before its log. The card must have a log."""
    own = "".join(f"{text}\n" for text in card.own.values())
    # Text is indented or quoted, so only a key can begin a line.
    fields, key, rest = render(card).partition(b"\nlog:\n")
    return fields + b"\n" + own.encode() + key[1:] + rest


def write_card(draft: Draft, id: str, card: Card, month: datetime, data: bytes) -> Entry:
    """Write a card to the folder that its log ends in, and add it to the board and the cache.

    `data` is the card's `card_text`. `month` chooses the dated folder of an archived card.
    """
    status = next(each.to for each in reversed(card.log) if each.to)
    path, content = card_path(id, status, month), Content(data)
    lines = enumerate(data.split(b"\n"), 1)
    keys = {line.partition(b":")[0].decode(): n for n, line in lines if line[:1].isalpha()}
    version = content.version(draft.home.git.hash_name)
    draft.state.index.remember(replace(card, lines=keys), version, draft.board.config.zone)
    draft.write(path, content)
    draft.board.cards[id] = Entry.of(id, status, path, card)
    return draft.board.cards[id]


def move_card(draft: Draft, entry: Entry, event: Event) -> Entry:
    """Log an event that moves a card, as `Draft.log` does but without parsing the file.

    A file that is no longer exactly as the import wrote it is left to `Draft.log`.
    """
    content = draft.content(entry.path)
    if event.to is entry.status or not content or content.data != card_text(entry.card):
        return draft.log(entry, event)
    card = replace(entry.card, log=(*entry.card.log, event))
    draft.write(entry.path, None)
    draft.note(event.event, entry.id, event.by, f"to {event.to}")
    return write_card(draft, entry.id, card, draft.now, card_text(card))


def write_session(draft: Draft, session: Session, facts: Facts) -> None:
    own = f"{facts_text(facts)}\n" if facts else ""
    content = Content(render(session) + own.encode())
    draft.state.index.remember(session, content.version(draft.home.git.hash_name), None)
    draft.write(ended_session_path(session.id), content)
