"""Keeps a save from an outdated editor buffer from reverting what a command changed since."""

from typing import Any

from hermit.model.cards.card import Card
from hermit.model.cards.events import Event, EventType, Status
from hermit.model.fields.field_types import keys_of
from hermit.store.scan.home_state import HomeState


def fields_to_restore(state: HomeState, card_id: str, saved: Card, before: Card) -> dict[str, Any]:
    """Return the fields that a save would revert by accident, with the values to keep.

    These are the fields that were set by events missing from the saved log, and that the person who
    saved did not touch.
    """
    missed = [event for event in before.log if _fields_set_by(event) and event not in saved.log]
    names = {name for event in missed for name in _fields_set_by(event)}
    differing = [name for name in names if getattr(saved, name) != getattr(before, name)]
    head = state.snapshot.head.commit
    if not differing or head is None:
        return {}
    for version in state.index.history.card_versions(head, card_id, limit=100):
        loaded = state.index.read_past(Card, version, state.board.config.zone)
        if loaded and loaded.log and missed[0] not in loaded.log:
            untouched = (
                name for name in differing if getattr(saved, name) == getattr(loaded, name)
            )
            return {name: getattr(before, name) for name in untouched}
    return {}


def _fields_set_by(event: Event) -> list[str]:
    match event.event:
        case EventType.LINKED | EventType.UNLINKED:
            return ["parents"]
        case EventType.BLOCKED if event.to is Status.TODO:
            return ["parents"]
        case EventType.ASSIGNED:
            return ["assignee"]
        case EventType.EDITED:
            return [name for name in (event.text or "").split(", ") if name in keys_of(Card)]
    return []
