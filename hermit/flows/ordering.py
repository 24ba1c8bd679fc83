"""Puts the cards and the steps of a run in the order in which they can start."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from hermit.model.cards.card import Entry
from hermit.model.flows.runs import FlowRun


def generations(parents: Mapping[str, Collection[str]]) -> list[list[str]]:
    """Group names so that each comes after its parents. Parents that are not keys are ignored.

    A hand edit can leave a cycle. Its names then make up the last group.
    """
    sorter = TopologicalSorter({name: parents.keys() & own for name, own in parents.items()})
    with suppress(CycleError):
        sorter.prepare()
    groups = []
    while ready := sorter.get_ready():
        groups.append(set(ready))
        sorter.done(*ready)
    groups.append(set(parents).difference(*groups))
    return [sorted(group, key=_numbers_in_order) for group in groups if group]


def cards_in_order(run: FlowRun) -> list[Entry]:
    """Return a run's cards, parents first."""
    cards = {each.id: each for each in run.entries}
    groups = generations({id: each.card.parents for id, each in cards.items()})
    return [cards[id] for group in groups for id in group]


def _numbers_in_order(name: str) -> str:
    """Return a sort key by which `page-2` comes before `page-10`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name)
