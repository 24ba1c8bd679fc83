"""Helpers that record made-up spending in a home, and read what its budget has counted."""

from datetime import UTC, datetime
from itertools import count

from hermit.model.cards.events import EventType
from hermit.model.money.usage import CostBasis, Tokens, Usage
from hermit.model.sessions.session import Session
from hermit.store.layout import ended_session_path
from hermit.store.yaml.rendering import render

_numbers = count()
TOKENS = Tokens(input=1000, cache_read=9000)


def spend(home, usd, at=None, model="claude-sonnet-5", **fields):
    at = at or datetime.now(UTC)
    basis = CostBasis.UNKNOWN if usd is None else CostBasis.CLI
    usage = (Usage(day=at.date(), model=model, tokens=TOKENS, cost_usd=usd, basis=basis),)
    fields = {"card": "old", "source": "operator", "outcome": EventType.COMPLETED} | fields
    id = f"{at:%Y%m%d-%H%M%S}-n{next(_numbers)}"
    session = Session(id=id, profile="claude", started_at=at, usage=usage, **fields)
    return home.write(ended_session_path(id), render(session))


def spent(home):
    return home.json("budget.show")["caps"][0]["spent_usd"]
