"""Finds the main causes of spending, each with the change that would lower it."""

import shlex
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from hermit.budget.costs import Charge, CostGrouping, CostTotal, sums, total
from hermit.model.cards.card import DISCOVERY, HEARTBEAT
from hermit.model.cards.events import FAILURES, EventType, Stage
from hermit.model.fields.time_format import dollars
from hermit.model.text import counted

_NOTABLE = 0.1  # of the whole
_SPIKE = 3  # times the usual day
_WASTED = FAILURES | {EventType.PROTOCOL_VIOLATION, EventType.OVER_BUDGET}
_FIXES = {
    "routine": "give it a `precheck`, a cheaper `model` or fewer slots in state/routines/{}.yaml",
    "watch": "narrow it, or have it make fewer cards, in state/watches/{}.yaml",
    "channel": "say `new` in the chat when the subject changes, so that less is read again",
    HEARTBEAT: "raise heartbeat.every, or shorten state/HEARTBEAT.md",
    DISCOVERY: "set `idle_behavior: wait`",
}


class CostDriver(NamedTuple):
    """One cause of spending, with its cost and a way to lower it."""

    code: str
    cost_usd: float
    cause: str
    fix: str


def drivers(charges: Sequence[Charge]) -> list[CostDriver]:
    """Return the causes that each account for a tenth of the cost or more, largest first.

    They overlap, so they do not add up to the whole.
    """
    whole = total(charges).known_usd
    finders = (_automatic_sources, _cards, _models, _failures, _reviews, _cold_cache, _spike)
    found = (driver for find in finders for driver in find(charges))
    notable = [each for each in found if whole and each.cost_usd >= _NOTABLE * whole]
    return sorted(notable, key=lambda driver: -driver.cost_usd)


def _sessions_text(each: CostTotal) -> str:
    mean = dollars(each.known_usd / each.sessions)
    return f"{counted(each.sessions, 'session')}" + (f" at {mean}" if each.sessions > 1 else "")


def _automatic_sources(charges: Sequence[Charge]) -> Iterator[CostDriver]:
    for each in sums(charges, CostGrouping.SOURCE):
        kind, _, name = each.name.split("/")[0].partition(":")
        if fix := _FIXES.get(kind):
            yield CostDriver(
                "source", each.known_usd, f"{each.name}: {_sessions_text(each)}", fix.format(name)
            )


def _cards(charges: Sequence[Charge]) -> Iterator[CostDriver]:
    for each in sums(charges, CostGrouping.CARD)[:3]:
        fix = f"see where it went: hermit card.runs {shlex.quote(each.name)}"
        yield CostDriver(
            "card", each.known_usd, f"the card {each.name}: {_sessions_text(each)}", fix
        )


def _models(charges: Sequence[Charge]) -> Iterator[CostDriver]:
    """Yield each model whose tokens cost at least twice those of the cheapest in use."""
    priced = [
        each for each in sums(charges, CostGrouping.MODEL) if each.cost_usd and each.tokens.total
    ]
    rates = {each.name: each.known_usd / each.tokens.total for each in priced}
    for each in priced:
        cheapest = min(rates, key=rates.__getitem__)
        if (times := rates[each.name] / rates[cheapest]) >= 2:
            cause = f"{each.name}, whose tokens cost {times:.0f} times those of {cheapest}"
            yield CostDriver(
                "model", each.known_usd, cause, "set a cheaper `model` for routine work"
            )


def _failures(charges: Sequence[Charge]) -> Iterator[CostDriver]:
    failed = [each for each in charges if each.session.outcome in _WASTED]
    for worst in sums(failed, CostGrouping.CARD)[:1]:
        wasted = total(failed)
        cause = f"{counted(wasted.sessions, 'session')} that failed, most of all on {worst.name}"
        yield CostDriver(
            "failures", wasted.known_usd, cause, f"hermit card.runs {shlex.quote(worst.name)}"
        )


def _reviews(charges: Sequence[Charge]) -> Iterator[CostDriver]:
    if reviews := [each for each in charges if each.session.stage is Stage.REVIEW]:
        fix = "lower review_rounds, or give the reviewer a cheaper `model`"
        yield CostDriver(
            "reviews", total(reviews).known_usd, f"reviews: {_sessions_text(total(reviews))}", fix
        )


def _cold_cache(charges: Sequence[Charge]) -> Iterator[CostDriver]:
    cold = [each for each in charges if 2 * each.usage.tokens.cache_read < each.usage.tokens.read]
    if total(cold).sessions > 1:
        cause = f"{total(cold).sessions:,} sessions that read mostly uncached text"
        fix = "each start pays for its brief in full: join small cards, or `batch` routines"
        yield CostDriver("cold_cache", total(cold).known_usd, cause, fix)


def spikes(charges: Sequence[Charge]) -> Iterator[tuple[CostTotal, float]]:
    """Yield each day that cost at least three times the median day, with that median."""
    days = sums(charges, CostGrouping.DAY)
    usual = median(each.known_usd for each in days) if days else 0.0
    return ((day, usual) for day in days if usual and day.known_usd >= _SPIKE * usual)


def _spike(charges: Sequence[Charge]) -> Iterator[CostDriver]:
    for day, usual in spikes(charges):
        cause = f"{day.name}, when a usual day costs {dollars(usual)}"
        yield CostDriver("spike", day.known_usd, cause, f"hermit cost.show --since {day.name}")
