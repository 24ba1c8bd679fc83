"""Adds the cards of a plan to the board, for a planner's answer, a flow and a fan-out alike."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from hermit.actions.cards import cards
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Status
from hermit.store.transaction.draft import Draft


class PlannedCard(NamedTuple):
    """A card that a plan adds. Several may share a step's name, and a child waits for them all."""

    step: str
    card: Card
    after: tuple[str, ...] = ()  # steps that come earlier in the plan, besides the card's `parents`
    id: str | None = None
    status: Status = Status.TODO
    details: Mapping[str, Any] = {}  # for its `created` event, beside those of the whole plan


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
