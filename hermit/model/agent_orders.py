"""What a supervisor must know of an agent's CLI, beyond its first command line."""

from hermit.model.forms import ListOf, MapOf, Nested, Text, key
from hermit.model.prices import Rate
from hermit.model.records import record


@record
class AgentOrders:
    """How to go on with an agent's conversation, and how to price it."""

    resume: tuple[str, ...] = key(ListOf(Text()), "The arguments before a conversation's id.")
    prices: dict[str, tuple[Rate, ...]] = key(
        MapOf(ListOf(Nested(Rate))), "By model, for calls that the CLI has not priced.", {}
    )
