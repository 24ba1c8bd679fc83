"""What a session used: tokens, dollars, and a share of a subscription."""

from collections.abc import Iterable
from datetime import date, datetime
from enum import StrEnum, auto

from hermit.model.fields.field_types import (
    Choice,
    Day,
    Dollars,
    Flag,
    Integer,
    Nested,
    Share,
    Time,
    Word,
    key,
)
from hermit.model.fields.records import record


@record
class Tokens:
    """Tokens used, by kind."""

    input: int = key(Integer(), "Read at full price.", 0)
    output: int = key(Integer(), "Written.", 0)
    cache_read: int = key(Integer(), "Read from the prompt cache.", 0)
    cache_write: int = key(Integer(), "Written to the prompt cache.", 0)

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
        )

    @property
    def read(self) -> int:
        """Return the number of input tokens, cached or not."""
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.read + self.output

    @property
    def cache_hit_rate(self) -> float | None:
        """Return the share of the input that was read from the cache, or None without input."""
        return round(self.cache_read / self.read, 4) if self.read else None


class CostBasis(StrEnum):
    """Where a cost comes from: the CLI's own figure, the profile, or the price list."""

    CLI = auto()
    STATED = auto()  # the profile's `prices`
    LIST = auto()
    SIMILAR = auto()  # the list price of the most similar model
    UNKNOWN = auto()


@record
class Usage:
    """A session's calls to one model on one day."""

    day: date = key(Day(), "In the home's time zone.")
    model: str = key(Word(), "As the provider names it.")
    tokens: Tokens = key(Nested(Tokens), "Subagents included.", Tokens())
    cost_usd: float | None = key(Dollars(), "Absent where it is not known.", None)
    basis: CostBasis = key(
        Choice(CostBasis),
        "The CLI's figure, the profile's `prices`, the list price, or that of a similar model.",
        CostBasis.CLI,
    )
    in_plan: bool = key(Flag(), "The CLI reported them as within a subscription's limits.", False)


@record
class UsageWindow:
    """One of a subscription's limits, as the CLI last reported it."""

    name: str = key(Word(), "As the CLI names it.")
    used: float = key(Share(), "The share that is used up, where 1 is all.")
    resets_at: datetime = key(Time(), "When it starts again from nothing.")
    model: str | None = key(Word(), "The family of models that it limits. Default: all.", None)


def tokens_in(usage: Iterable[Usage]) -> Tokens | None:
    """Return the total of the tokens used, or None if there are none."""
    total = sum((each.tokens for each in usage), Tokens())
    return total if total.total else None


def cost_in(usage: Iterable[Usage]) -> float | None:
    """Return the total cost of the calls whose price is known, or None if there are none."""
    known = [each.cost_usd for each in usage if each.cost_usd is not None]
    return round(sum(known), 6) if known else None
