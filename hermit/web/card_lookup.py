"""Finds the card that a page or a form means.

A command accepts any part of an id. The dashboard never does: once `backup` is gone, that would
turn its open page into the page of `backup-db`.
"""

from hermit.model.errors import Refusal
from hermit.model.secrets.redaction import MARK
from hermit.model.text import one_line
from hermit.store.scan.home_state import HomeState


def exact_id(state: HomeState, id: str) -> str:
    """Return the present id of the card that has this id, or had it before a rename."""
    if not id:
        raise Refusal("this address names no card; choose one on the board")
    found = _with_id(state, id) or _renamed_from(state, id)
    if len(found) != 1:
        raise Refusal(f"there is no card {one_line(id, 60)!r}; it may have been deleted")
    state.cards.load(found)
    return found[0]


def picked_ids(state: HomeState, typed: str) -> list[str]:
    """Return the cards that a picker's text names, each by its whole id or its whole title."""
    names = [typed.strip().removesuffix(",")]
    if not (_with_id(state, names[0]) or _with_title(state, names[0])):
        names = [name.strip() for name in typed.split(",")]
    return list(dict.fromkeys(_picked_id(state, name) for name in names if name))


def _picked_id(state: HomeState, name: str) -> str:
    found = _with_id(state, name) or _with_title(state, name)
    if len(found) != 1:
        cause = f"{len(found)} cards have the title" if found else "no card has the id or title"
        raise Refusal(f"{cause} {one_line(name, 60)!r}; pick one from the list under the field")
    return found[0]


def _with_id(state: HomeState, id: str) -> list[str]:
    if state.cards.has(id):
        return [id]
    # An id that was made from a title with a secret is shown redacted.
    redacted = state.cards.ids if MARK in id else ()
    return [each for each in redacted if state.secrets.clean_for_display(each) == id]


def _with_title(state: HomeState, title: str) -> list[str]:
    words = title.casefold().split()
    return [id for id, e in state.board.cards.items() if e.card.title.casefold().split() == words]


def _renamed_from(state: HomeState, id: str) -> list[str]:
    state.cards.load(state.cards.ids)
    entries = state.board.cards.values()
    return [each.id for each in entries if any(event.id == id for event in each.card.log)]
