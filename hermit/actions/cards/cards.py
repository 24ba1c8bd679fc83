"""The actions that add a card, edit its fields, link it to parents and comment on it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from hermit.actions.cards import worker_news
from hermit.actions.cards.unused_command import (
    has_unused_command,
    note_unused_command,
    refuse_unused_command,
)
from hermit.actions.intake.intake import take_card
from hermit.actions.settings import require_no_secret
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import OPERATOR, QUEUED, Event, EventType, Status
from hermit.model.cards.graph import link_obstacle
from hermit.model.errors import Refusal
from hermit.model.ids import resolve
from hermit.model.rules.plan import folder_for
from hermit.model.rules.problems import change_of_project
from hermit.store.scan.files import Content
from hermit.store.transaction.draft import PROSE, Draft
from hermit.store.yaml.reading import read_argument
from hermit.store.yaml.rendering import render, render_log


def read_fields(draft: Draft, typed: Mapping[str, str | None]) -> dict[str, Any]:
    """Return a card's fields from a command line. `None` is a flag that was not given."""
    zone = draft.board.config.zone
    for name, text in typed.items():
        if text and name not in PROSE:
            require_no_secret(draft.state, text, f"`{name}`")
    fields = {
        name: read_argument(Card, name, text, zone)
        for name, text in typed.items()
        if text is not None
    }
    require_project(draft, fields.get("project"))
    return fields


def require_project(draft: Draft, name: str | None) -> None:
    """Raise `Refusal` if a name is given, and no project has it."""
    if name and name not in draft.board.projects:
        raise Refusal(draft.board.projects.unknown(name))


def find_parents(draft: Draft, typed: Sequence[str]) -> tuple[str, ...]:
    """Return the full ids of the cards that the user named, without repeats."""
    return tuple(dict.fromkeys(map(draft.state.find, typed)))


def find_by_key(draft: Draft, key: str | None) -> Entry | None:
    """Return the card that has this deduplication `key`, if any."""
    if key is None:
        return None
    draft.state.cards.load(draft.state.cards.ids)
    return next((each for each in draft.board.cards.values() if each.card.key == key), None)


def add(draft: Draft, card: Card, status: Status = Status.TODO) -> Entry:
    """Add a card for the operator. If a card already has its `key`, return that one instead."""
    if existing := find_by_key(draft, card.key):
        return existing
    refuse_unused_command(draft.board, card)
    return create(draft, card, status, OPERATOR)


def create(
    draft: Draft,
    card: Card,
    status: Status,
    by: str,
    source: str | None = None,
    id: str | None = None,
    **details: Any,
) -> Entry:
    """Put a new card on the board, and log who created it, with any further `details`.

    A card for the queue goes to whichever of `todo/`, `scheduled/` and `ready/` fits it.
    """
    card = replace(card, **draft.clean_fields({name: getattr(card, name) for name in PROSE}))
    entry = draft.new_entry(card, status, id)
    if status in QUEUED:
        entry = draft.new_entry(card, folder_for(draft.board, entry, draft.now), entry.id)
    created = Event(
        at=draft.now, event=EventType.CREATED, by=by, to=entry.status, id=entry.id, source=source
    )
    created = replace(created, **details)
    # With the event in its text already, the file is parsed once, and not again after a splice.
    text = render(replace(card, log=())) + render_log([created])
    entry = draft.log(entry, created, source=Content(text))
    return note_unused_command(draft, entry)


def edit(draft: Draft, typed: str, fields: Mapping[str, Any]) -> Entry:
    """Set fields of the card that `typed` names, and tell its worker if it is running."""
    entry = take_card(draft, typed)
    changed = {
        name: new
        for name, new in draft.clean_fields(fields).items()
        if new != getattr(entry.card, name)
    }
    if not changed:
        return entry
    if changed.keys() & {"run", "assignee"}:
        refuse_unused_command(draft.board, replace(entry.card, **changed))
    if changed.keys() & {"project", "workspace", "assignee"}:
        _refuse_change_of_project(draft, replace(entry.card, **changed))
    event = Event(at=draft.now, event=EventType.EDITED, by=OPERATOR, text=", ".join(changed))
    entry = draft.log(entry, event, **changed)
    worker_news.report_edit(draft, entry)
    return entry


def assign(draft: Draft, typed: str, assignee: str) -> Entry:
    """Give the card that `typed` names to another profile."""
    entry = take_card(draft, typed)
    name = read_argument(Card, "assignee", assignee, None)
    if name == entry.card.assignee:
        return entry
    assigned = replace(entry.card, assignee=name)
    # A card that an agent already has may go to another, as `card.why` suggests after a halt.
    if not has_unused_command(draft.board, entry.card):
        refuse_unused_command(draft.board, assigned)
    _refuse_change_of_project(draft, assigned)  # a profile may have a directory of its own
    to = draft.board.assignee(assigned)
    event = Event(at=draft.now, event=EventType.ASSIGNED, by=OPERATOR, text=f"to {to}")
    return draft.log(entry, event, assignee=name)


def tag(draft: Draft, typed: str, tags: Sequence[str]) -> Entry:
    """Give a card each of these tags that it does not have yet, in any case."""
    entry = take_card(draft, typed)
    present = {each.lower() for each in entry.card.tags}
    added = [each for each in tags if each.lower() not in present]
    return edit(draft, entry.id, {"tags": (*entry.card.tags, *added)})


def untag(draft: Draft, typed: str, tags: Sequence[str]) -> Entry:
    """Take these tags, in any case, off a card."""
    entry, unwanted = take_card(draft, typed), {each.lower() for each in tags}
    kept = tuple(each for each in entry.card.tags if each.lower() not in unwanted)
    return edit(draft, entry.id, {"tags": kept})


def _refuse_change_of_project(draft: Draft, edited: Card) -> None:
    if message := change_of_project(draft.board, edited):
        raise Refusal(message)


def link(draft: Draft, typed: str, typed_parent: str) -> Entry:
    """Make the card that `typed` names wait for a parent."""
    entry = take_card(draft, typed)
    parent = draft.state.find(typed_parent)
    if parent in entry.card.parents:
        return entry
    if obstacle := link_obstacle(draft.board, entry.id, parent):
        raise Refusal(f"{entry.id} cannot wait for {parent}: {obstacle}")
    event = Event(at=draft.now, event=EventType.LINKED, by=OPERATOR, text=f"waits for {parent}")
    return draft.log(entry, event, parents=(*entry.card.parents, parent))


def unlink(draft: Draft, typed: str, typed_parent: str) -> Entry:
    """Remove a parent from the card that `typed` names.

    The parent's name is matched against the card's own list, since that card may no longer exist.
    """
    entry = take_card(draft, typed)
    parent = resolve(typed_parent, entry.card.parents, "parent", f"card.show {entry.id}")
    event = Event(at=draft.now, event=EventType.UNLINKED, by=OPERATOR, text=f"from {parent}")
    return draft.log(entry, event, parents=tuple(p for p in entry.card.parents if p != parent))


def comment(
    draft: Draft, entry: Entry, text: str, by: str = OPERATOR, *, notify_worker: bool = True
) -> Entry:
    """Add a comment to a card's log, and by default pass it on to the card's running worker."""
    comment_text = read_text(text)
    if comment_text is None:
        raise Refusal("the comment is empty; give its text")
    entry = draft.log(
        entry, Event(at=draft.now, event=EventType.COMMENTED, by=by, text=comment_text)
    )
    if notify_worker:
        worker_news.report_comment(draft, entry, by, comment_text)
    return entry


def read_text(typed: str | None) -> str | None:
    """Return a typed comment, reason or summary, validated and stripped, or None if it is empty."""
    text: str | None = read_argument(Event, "text", (typed or "").strip(), None)
    return text
