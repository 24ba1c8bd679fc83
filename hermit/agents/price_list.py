"""Looks up models' list prices in the data that comes with genai-prices. Nothing is fetched."""

from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, TieredPrices

from hermit.model.money.prices import Rate


def list_prices(provider_id: str, named: str | None = None) -> dict[str, tuple[Rate, ...]]:
    """Return the rates of all of a provider's models by name, and of the model `named` too.

    All are needed, since the CLI may choose its own model, and so may a subagent.
    """
    snapshot = get_snapshot()
    provider = snapshot.find_provider(None, provider_id, None)
    models = {model.id: model for model in provider.models}
    if named:  # it may be an alias, or have a date
        with suppress(LookupError):
            models[named] = snapshot.find_provider_model(named, provider, provider_id, None)[1]
    return {name: rates for name, model in models.items() if (rates := _rates(model))}


def _rates(model: ModelInfo) -> tuple[Rate, ...]:
    """Return a model's current rates, one for each tier of request size."""
    listed = model.get_prices(datetime.now(UTC))
    if listed.input_mtok is None or listed.output_mtok is None:
        return ()
    prices = {
        "input": listed.input_mtok,
        "output": listed.output_mtok,
        "cache_read": _or_else(listed.cache_read_mtok, listed.input_mtok),
        "cache_write": _or_else(listed.cache_write_mtok, listed.input_mtok),
    }
    tiered = (price for price in prices.values() if isinstance(price, TieredPrices))
    starts = {0, *(tier.start for price in tiered for tier in price.tiers)}
    return tuple(
        Rate(above=start, **{kind: _above(start, price) for kind, price in prices.items()})
        for start in sorted(starts)
    )


def _or_else(
    price: Decimal | TieredPrices | None, full: Decimal | TieredPrices
) -> Decimal | TieredPrices:
    return full if price is None else price


def _above(start: int, price: Decimal | TieredPrices) -> float:
    """Return the price that applies to a request of more than `start` tokens."""
    if not isinstance(price, TieredPrices):
        return float(price)
    reached = [tier.price for tier in price.tiers if tier.start <= start]
    return float(reached[-1] if reached else price.base)
