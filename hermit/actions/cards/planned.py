"""Adds the cards of a plan to the board, for a planner's answer, a flow and a fan-out alike."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from hermit.actions.cards import cards
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Status
from hermit.model.errors import Refusal, Unreadable
from hermit.store.transaction.draft import PROSE, Draft
from hermit.store.yaml.rendering import render

_ROOM_TO_GROW = 100_000  # for a card's parents and its log


class PlannedCard(NamedTuple):
    """A card that a plan adds. Several may share a step's name, and a child waits for them all."""

    step: str
    card: Card
    after: tuple[str, ...] = ()  # steps that come earlier in the plan, besides the card's `parents`
    id: str | None = None
    status: Status = Status.TODO
    details: Mapping[str, Any] = {}  # for its `created` event, beside those of the whole plan


def refuse_unwritable(draft: Draft, card: Card) -> None:
    """Raise `Refusal` if a card's file could not be written, and change nothing.

    This is for a caller whose transaction must go on, since `add_plan` would stop half-way.
    """
    from hermit.store.yaml.card_text import rewrite

    card = replace(card, **draft.clean_fields({name: getattr(card, name) for name in PROSE}))
    try:
        rewrite(render(card), {}, (), draft.board.config.zone, _ROOM_TO_GROW)
    except Unreadable as error:
        raise Refusal(f"a card cannot be written: {error}") from None


def add_plan(draft: Draft, plan: Iterable[PlannedCard], by: str, **details: Any) -> list[Entry]:
    """Create a plan's cards in order, each with `details` in its `created` event."""
    ids: dict[str, list[str]] = {}
    entries = []
    for each in plan:
        parents = dict.fromkeys([*each.card.parents, *(id for n in each.after for id in ids[n])])
        card = replace(each.card, parents=tuple(parents))
        facts = details | {"step": each.step or None, **each.details}
        entries.append(cards.create(draft, card, each.status, by, id=each.id, **facts))
        ids.setdefault(each.step, []).append(entries[-1].id)
    return entries
