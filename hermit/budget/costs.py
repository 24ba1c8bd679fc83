"""Adds up what sessions have used, by day, card, model or source."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, tzinfo
from enum import StrEnum, auto
from typing import NamedTuple

from hermit.model.fields.records import record
from hermit.model.money.usage import CostBasis, Tokens, Usage, cost_in, tokens_in
from hermit.model.sessions.session import Session


class Charge(NamedTuple):
    """What one session used of one model on one day."""

    session: Session
    usage: Usage


class CostGrouping(StrEnum):
    """What costs can be grouped by."""

    DAY = auto()
    CARD = auto()
    MODEL = auto()
    SOURCE = auto()

    def name_of(self, charge: Charge) -> str:
        """Return the name of the group that a charge belongs to."""
        session, usage = charge
        names = {
            CostGrouping.CARD: session.card,
            CostGrouping.MODEL: usage.model,
            CostGrouping.SOURCE: session.source,
        }
        return names.get(self) or usage.day.isoformat()


@record
class CostTotal:
    """The sessions, tokens and dollars of one group of charges."""

    name: str
    sessions: int
    tokens: Tokens
    cache_hit_rate: float | None  # None if nothing was read
    cost_usd: float | None  # of the calls that have a price; None if none has
    unpriced: bool  # some calls have no price
    estimated: bool  # some are priced like a similar model

    @property
    def known_usd(self) -> float:
        return self.cost_usd or 0.0


def charges_of(sessions: Iterable[Session], since: date, zone: tzinfo | None) -> list[Charge]:
    """Return the sessions' charges from the day `since` on."""
    every = (Charge(each, usage) for each in sessions for usage in each.usage_by_day(zone))
    return [charge for charge in every if charge.usage.day >= since]


def total(charges: Sequence[Charge], name: str = "all") -> CostTotal:
    """Add up charges into one total."""
    usage = [charge.usage for charge in charges]
    tokens = tokens_in(usage) or Tokens()
    return CostTotal(
        name=name,
        sessions=len({charge.session.id for charge in charges}),
        tokens=tokens,
        cache_hit_rate=tokens.cache_hit_rate,
        cost_usd=cost_in(usage) if usage else 0.0,
        unpriced=any(each.cost_usd is None for each in usage),
        estimated=any(each.basis is CostBasis.SIMILAR for each in usage),
    )


def sums(charges: Iterable[Charge], by: CostGrouping) -> list[CostTotal]:
    """Return a total for each group: days newest first, and other groups costliest first."""
    groups = defaultdict(list)
    for charge in charges:
        groups[by.name_of(charge)].append(charge)
    found = [total(group, name) for name, group in sorted(groups.items())]
    return (
        found[::-1] if by is CostGrouping.DAY else sorted(found, key=lambda each: -each.known_usd)
    )
