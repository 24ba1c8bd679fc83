"""Turns a card with `each` into one card for each of its items.

A flow does this when it starts. If the items are not known by then, the card goes on the board as
it is, and the dispatcher does it once the card's parents are done.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from hermit.actions.cards.planned import PlannedCard, add_plan, refuse_unwritable
from hermit.model.cards.card import SCRATCH, Card, Entry
from hermit.model.cards.events import OPERATOR, WATCHER, Event, EventType, Status
from hermit.model.errors import Refusal
from hermit.model.flows import parameters
from hermit.model.flows.each import DEFAULT_MAX_ITEMS, Glob, InParameter, Lines, items_source
from hermit.model.text import counted, decoded, one_line, printable
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.draft import Draft

_LONGEST_ITEM = 1_000


def most_items(card: Card) -> int:
    """Return how many cards a card with `each` may become."""
    return card.max_items or DEFAULT_MAX_ITEMS


def needs_parents(card: Card) -> bool:
    """Return whether a card's items can be known only once its parents are done."""
    assert card.each is not None
    return bool(card.parents) and isinstance(items_source(card.each), Glob | Lines)


def items_of(state: HomeState, entry: Entry) -> list[str]:
    """Return a card's items, without repeats, or raise `Refusal` if there are too many."""
    found = (state.secrets.clean(printable(each)).strip() for each in _texts(state, entry))
    items = list(dict.fromkeys(filter(None, found)))
    if len(items) > (limit := most_items(entry.card)):
        raise Refusal(f"`each` has {len(items):,} items, and `max_items` is {limit:,}")
    if long := [each for each in items if len(each) > _LONGEST_ITEM]:
        raise Refusal(f"an item has over {_LONGEST_ITEM:,} characters: {one_line(long[0], 60)}")
    return items


def _texts(state: HomeState, entry: Entry) -> Iterator[str]:
    card = entry.card
    assert card.each is not None
    match source := items_source(card.each):
        case InParameter(name):
            if name not in card.params:
                raise Refusal(f"`each`: {name} is not in `params`; for one item, write a list")
            yield from re.split(r"[,\n]", card.params[name])
        case Glob(pattern):
            yield from _file_names(state, entry, parameters.in_pattern(pattern, card.params))
        case Lines():
            yield from _lines(state, entry, source)
        case _:
            yield from source.items


def _file_names(state: HomeState, entry: Entry, pattern: str) -> list[str]:
    """Return the names of the files in a card's workspace that a pattern matches."""
    from hermit.system.file_patterns import is_absolute
    from hermit.workers.card_files import WorkspaceFiles

    if state.board.workspace(entry.card) == SCRATCH and not is_absolute(pattern):
        cause = f"`each` looks for {one_line(pattern, 200)}, but a scratch folder starts empty"
        raise Refusal(f"{cause}; give a `workspace`")
    return WorkspaceFiles(state, entry).at_start().names([pattern])


def _lines(state: HomeState, entry: Entry, source: Lines) -> Iterator[str]:
    """Yield the lines of a parent's file. If that step has fanned out too, each card has one."""
    from hermit.workers.card_files import WorkspaceFiles

    parents = filter(None, map(state.board.cards.get, entry.card.parents))
    named = [each for each in parents if source.parent in (each.id, each.step)]
    if not named:
        raise Refusal(f"`each` reads a file of {source.parent}, which is not in `parents`")
    for parent in (each for each in named if each.card.each is None):
        if (data := WorkspaceFiles(state, parent).left_by(parent).read(source.file)) is None:
            raise Refusal(f"{parent.id} has left no file {source.file}, and `each` names it")
        yield from decoded(data).splitlines()


def card_for_item(card: Card, item: str) -> Card:
    """Return the card for one item, with every parameter filled in."""
    plain = replace(card, each=None, max_items=None, key=None, log=(), own={}, lines={})
    params = parameters.named_by(plain, card.params) | {parameters.ITEM: item}
    filled = parameters.filled_in(replace(plain, params=params))
    return replace(filled, title=filled.title.strip() or item)


def fan_out(draft: Draft, entry: Entry) -> None:
    """Add a card for each item, make the children wait for them, and complete the card itself.

    The card is blocked instead if its items cannot be read, are too many, or do not fit in a card.
    """
    ended = Event(at=draft.now, event=EventType.FANNED_OUT, by=WATCHER, to=Status.DONE)
    try:
        cards = [card_for_item(entry.card, item) for item in items_of(draft.state, entry)]
        for card in cards:
            refuse_unwritable(draft, card)
    except (Refusal, OSError) as error:
        failed = replace(ended, event=EventType.FAN_OUT_FAILED, to=Status.BLOCKED, text=str(error))
        draft.log(entry, failed)
        return
    plan = (
        PlannedCard(entry.step or "", card, id=f"{entry.id}-{number}")
        for number, card in enumerate(cards, 1)
    )
    source = entry.source if entry.source != OPERATOR else None
    details = {"flow": entry.flow, "run": entry.flow_run, "forced": entry.tally.is_forced}
    ids = [each.id for each in add_plan(draft, plan, WATCHER, source=source, **details)]
    for child in [e for e in draft.board.cards.values() if ids and entry.id in e.card.parents]:
        text = f"waits for the {counted(len(ids), 'card')} of {entry.id}"
        linked = Event(at=draft.now, event=EventType.LINKED, by=WATCHER, text=text)
        draft.log(child, linked, parents=(*child.card.parents, *ids))
    draft.log(entry, replace(ended, text=f"into {counted(len(ids), 'card')}"))
