"""What a model's tokens cost, for an agent CLI that reports tokens and no dollars."""

from collections.abc import Sequence
from dataclasses import dataclass

from hermit.model.forms import Dollars, Whole, key
from hermit.model.session import Tokens


@dataclass(frozen=True, kw_only=True)
class Rate:
    """Dollars for a million tokens of each kind."""

    above: int = key(Whole(), "It applies to a request that reads more tokens than this.", 0)
    input: float = key(Dollars(), "Read at full price.")
    output: float = key(Dollars(), "Written.")
    cache_read: float = key(Dollars(), "Read from the prompt cache.")
    cache_write: float = key(Dollars(), "Written to the prompt cache.")


def cost_of(request: Tokens, rates: Sequence[Rate]) -> float:
    """`rates` are in rising order. The last that applies prices the whole request."""
    read = request.input + request.cache_read + request.cache_write
    rate = next((each for each in reversed(rates) if read > each.above), rates[0])
    millionths = (
        request.input * rate.input
        + request.output * rate.output
        + request.cache_read * rate.cache_read
        + request.cache_write * rate.cache_write
    )
    return millionths / 1_000_000
