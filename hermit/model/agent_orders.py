"""What a supervisor must know of an agent's CLI, beyond its first command line."""

from dataclasses import dataclass

from hermit.model.forms import ListOf, Text, key


@dataclass(frozen=True, kw_only=True)
class AgentOrders:
    """How to go on with an agent's conversation."""

    resume: tuple[str, ...] = key(ListOf(Text()), "The arguments before a conversation's id.")
