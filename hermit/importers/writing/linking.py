"""Keeping the links that a board can hold."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter


def break_cycles(parents: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """Removes one link of each cycle, and yields it as (child, parent)."""
    while True:
        try:
            TopologicalSorter(parents).prepare()
        except CycleError as error:
            parent, child = error.args[1][-2:]
            parents[child].remove(parent)
            yield child, parent
        else:
            return
