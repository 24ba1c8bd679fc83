"""Counting each call of one session once: at list prices, until the CLI gives its own figure."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple, fields, replace
from datetime import date

from hermit.model.prices import Prices, price
from hermit.model.usage import Basis, Tokens, Usage

_Rows = dict[tuple[date, str, Basis], Usage]


class Meter:
    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self._settled: _Rows = {}
        self._calls: dict[str, Usage] = {}  # by id, since the last figure
        self.usage: tuple[Usage, ...] = ()

    def count(self, call_id: str, model: str, tokens: Tokens, today: date) -> Usage:
        """A call that is reported again is not added again."""
        if call_id not in self._calls:
            self._put(call_id, Usage(day=today, model=model, tokens=tokens))
        return self._calls[call_id]

    def correct(self, call_id: str, output: int) -> None:
        """A message's true length is known only at its end."""
        if call := self._calls.get(call_id):
            self._put(call_id, replace(call, tokens=replace(call.tokens, output=output)))

    def settle(self, figures: Mapping[str, tuple[Tokens, float]], today: date) -> None:
        """The CLI's figures, by model, replace the calls since its last. They cover more."""
        weights: Counter[date] = Counter()
        for call in self._calls.values():
            weights[call.day] += call.tokens.total
        for model, (tokens, dollars) in figures.items():
            for row in _spread(model, tokens, dollars, +weights or Counter([today])):
                _add(self._settled, row)
        self._calls.clear()
        self._sum()

    def close_run(self) -> None:
        """The CLI has gone. No figure of its next start covers what this one did not report."""
        for call in self._calls.values():
            _add(self._settled, call)
        self._calls.clear()

    def _put(self, call_id: str, call: Usage) -> None:
        dollars, basis = price(call.model, call.tokens, self._prices)
        self._calls[call_id] = replace(call, cost_usd=dollars, basis=basis)
        self._sum()

    def _sum(self) -> None:
        rows = dict(self._settled)
        for call in self._calls.values():
            _add(rows, call)
        self.usage = tuple(
            replace(row, cost_usd=row.cost_usd and round(row.cost_usd, 6)) for row in rows.values()
        )


def _add(rows: _Rows, more: Usage) -> None:
    place = (more.day, more.model, more.basis)
    if row := rows.get(place):
        dollars = None if more.cost_usd is None else more.cost_usd + (row.cost_usd or 0.0)
        more = replace(more, tokens=row.tokens + more.tokens, cost_usd=dollars)
    rows[place] = more


def _spread(model: str, tokens: Tokens, dollars: float, weights: Counter[date]) -> list[Usage]:
    """Over the days of a run that crossed midnight, so that the parts add up to the whole."""
    rows, so_far = [], 0
    for day, weight in sorted(weights.items()):
        before, so_far = so_far, so_far + weight
        part = {
            kind.name: count * so_far // weights.total() - count * before // weights.total()
            for kind, count in zip(fields(Tokens), astuple(tokens), strict=True)
        }
        share = dollars * weight / weights.total()
        rows.append(Usage(day=day, model=model, tokens=Tokens(**part), cost_usd=share))
    return rows
