"""What a supervisor must know of an agent's CLI, beyond its first command line."""

from hermit.model.fields.field_types import ListOf, MapOf, Nested, Text, key
from hermit.model.fields.records import record
from hermit.model.money.prices import Rate


@record
class AgentOrders:
    """The arguments that resume an agent's conversation, and the prices of its models."""

    resume: tuple[str, ...] = key(ListOf(Text()), "The arguments before a conversation's id.")
    prices: dict[str, tuple[Rate, ...]] = key(
        MapOf(ListOf(Nested(Rate))), "By model, for calls that the CLI has not priced.", {}
    )
