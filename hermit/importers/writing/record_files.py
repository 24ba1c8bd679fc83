"""The files of imported cards and sessions.

Parsing a file takes a few milliseconds, which is too long for thousands. So these are written in
one go, and the cache is told what they read as.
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
    lines = (f"  {inline(name)}: {inline(value)}" for name, value in facts.items())
    return "\n".join([f"{FACTS}:", *lines])


def card_text(card: Card) -> bytes:
    """Of a card that has a log."""
    own = "".join(f"{text}\n" for text in card.own.values())
    # Text is indented or quoted, so only a key can begin a line.
    fields, key, rest = render(card).partition(b"\nlog:\n")
    return fields + b"\n" + own.encode() + key[1:] + rest


def write_card(draft: Draft, id: str, card: Card, month: datetime, data: bytes) -> Entry:
    """`data` is its `card_text`, and `month` says where it goes if it is archived."""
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
    """As `Draft.log`, which it leaves every file to that is not as the import wrote it."""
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
