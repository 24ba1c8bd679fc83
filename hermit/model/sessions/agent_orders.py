"""What a supervisor must know of an agent's CLI, beyond its first command line."""

from hermit.model.fields.field_types import ListOf, MapOf, Nested, Text, key
from hermit.model.fields.records import record
from hermit.model.money.prices import Rate


@record
class AgentOrders:
    """How to go on with an agent's conversation, and how to price it."""

    resume: tuple[str, ...] = key(ListOf(Text()), "The arguments before a conversation's id.")
    prices: dict[str, tuple[Rate, ...]] = key(
        MapOf(ListOf(Nested(Rate))), "By model, for calls that the CLI has not priced.", {}
    )
