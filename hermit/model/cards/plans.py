"""A plan: named cards that wait for each other, as a planner's answer or a flow gives them."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from hermit.model.errors import Refusal, did_you_mean

# A piece's body ends with the text of the whole card, which starts with these words.
PIECE_CONTEXT = "This is one part of "


class BadLink(Refusal):
    """The refusal of a plan because of what its card `name` waits for."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


def in_order(parents: Mapping[str, Iterable[str]], noun: str) -> list[str]:
    """Return the names of a plan's cards, each after those that it waits for.

    Raises `BadLink` for an unknown parent or a cycle. Its message calls a card a `noun`.
    """
    for name, waited_for in parents.items():
        if unknown := [each for each in waited_for if each not in parents]:
            hint = did_you_mean(unknown[0], parents.keys() - {name})
            raise BadLink(f"{name} comes after {unknown[0]}, which is no {noun}{hint}", name)
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(parents, ()))
    for name, waited_for in parents.items():
        sorter.add(name, *waited_for)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        cycle = error.args[1]
        message = f"the {noun}s wait for each other in a cycle: {' → '.join(cycle[:20])}"
        raise BadLink(message, cycle[0]) from None
