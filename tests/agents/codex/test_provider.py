"""What the provider does is not the card's fault, and `why` names it."""

import time
from datetime import datetime

import pytest

from tests.support.agents.codex import command
from tests.support.agents.responses_api import bash, cost_of
from tests.support.agents.scripted_api import Failure

# By card: what the API answers, the outcome, and words of its cause.
CASES = {
    "too-many": (Failure(429, "rate_limit_exceeded", "Slow down"), "rate_limited", "429"),
    "overloaded": (Failure(503, "server_is_overloaded", "Busy"), "rate_limited", "capacity"),
    "broken": (Failure(500, "server_error", "Sorry"), "rate_limited", "temporary errors"),
    "bad-key": (Failure(401, "invalid_api_key", "Wrong key"), "profile_halted", "codex login"),
    "no-credit": (Failure(429, "insufficient_quota", "None"), "profile_halted", "billing failed"),
    "no-model": (Failure(404, "model_not_found", "No 401 or 429"), "failed", "No 401 or 429"),
}


def test_each_error_has_its_outcome_and_what_was_spent_is_kept(agent, home):
    home.configure(failure_limit=1, max_sessions=1)
    for name, (failure, _, _) in CASES.items():
        agent.profile(name)
        agent.api.script_for(f"# The card: {name}", bash("true"), failure)
        home.card(name, assignee=name)
    # Nothing listens on this port of the namespace's own loopback.
    agent.profile("unreachable", command=command(port=8909))
    home.card("unreachable", assignee="unreachable")
    agent.until_idle()

    for name, (_, outcome, words) in CASES.items():
        (session,) = home.json("card.runs", name)
        assert (name, session["outcome"]) == (name, outcome)
        assert words in home.why(name)["cause"]
        assert session["cost_usd"] == pytest.approx(cost_of(1))
        assert home.folder(name) == ("blocked" if outcome == "failed" else "ready")
    assert home.outcomes("unreachable") == ["rate_limited"]


def test_a_subscriptions_limit_rests_the_profile_until_its_reset(agent, home):
    reset = int(time.time()) + 3 * 3600
    headers = {
        "x-codex-primary-used-percent": "100.0",
        "x-codex-primary-reset-at": str(reset),
        "x-codex-secondary-used-percent": "40.0",
        "x-codex-secondary-reset-at": str(reset + 86_400),
    }
    session = agent.work(Failure(429, "usage_limit_reached", "Used up", headers))

    assert session["outcome"] == "rate_limited" and "usage limit" in session["error"]
    until = home.json("profile.show", "codex")["until"]
    assert datetime.fromisoformat(until).timestamp() == reset
