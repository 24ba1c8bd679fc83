"""What the guard of one session checks."""

from dataclasses import dataclass

from hermit.model.conduct import GuardLevel
from hermit.model.forms import Choice, key


@dataclass(frozen=True, kw_only=True)
class GuardOrders:
    """What a supervisor must know to judge an agent's tool calls."""

    level: GuardLevel = key(Choice(GuardLevel), "Which of the built-in rules hold.")
