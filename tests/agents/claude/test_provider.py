"""What the provider does is not the card's fault, and `why` names it."""

import time
from datetime import datetime

import pytest

from tests.support.agents.messages_api import (
    BAD_KEY,
    LOW_CREDIT,
    OVERLOADED,
    REPLY_COST,
    TOO_MANY,
    bash,
    finish,
)
from tests.support.agents.scripted_api import Failure

NO_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "0"}


@pytest.fixture(autouse=True)
def one_failure_would_give_up(home):
    home.configure(failure_limit=1, max_sessions=1)


def assert_waits(home, code, words):
    assert home.outcomes("x") == [code]
    assert home.folder("x") == "ready"
    why = home.why("x")
    assert why["code"] == code
    assert words in why["cause"]
    assert why["fix"].endswith("hermit profile.resume claude")


def test_a_429_rests_the_profile_and_what_was_spent_is_kept(agent, home):
    session = agent.work(bash("true"), TOO_MANY)
    assert_waits(home, "rate_limited", "429")
    assert session["cost_usd"] == REPLY_COST


def test_a_subscriptions_limit_rests_the_profile_until_its_reset(agent, home):
    reset = int(time.time()) + 3 * 3600
    headers = {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": str(reset),
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
    }
    home.write("state/secrets.env", "CLAUDE_CODE_OAUTH_TOKEN=made-up-token\n")
    agent.profile(pass_env=["CLAUDE_CODE_OAUTH_TOKEN"])
    agent.work(TOO_MANY._replace(headers=headers))

    assert_waits(home, "rate_limited", "hit your")
    until = home.json("profile.show", "claude")["until"]
    assert datetime.fromisoformat(until).timestamp() == reset


def test_a_529_rests_the_profile(agent, home):
    agent.work(OVERLOADED)
    assert_waits(home, "rate_limited", "529")


def test_an_api_that_cannot_be_reached_rests_the_profile(agent, home):
    # Nothing listens on this port of the namespace's own loopback.
    agent.profile(env={"ANTHROPIC_BASE_URL": "http://127.0.0.1:8909"} | NO_RETRIES)
    agent.work()
    assert_waits(home, "rate_limited", "onnect")


def test_a_401_halts_the_profile_until_it_is_resumed(agent, home):
    agent.work(BAD_KEY)
    assert_waits(home, "profile_halted", "login failed")

    agent.api.script(*finish())
    home.run("profile.resume", "claude")
    agent.until_idle()
    assert home.outcomes("x") == ["profile_halted", "completed"]
    home.assert_sound()


def test_low_credit_halts_the_profile(agent, home):
    agent.work(LOW_CREDIT)
    assert_waits(home, "profile_halted", "Credit balance is too low")


def test_a_key_that_the_profile_does_not_name_is_not_used(agent, home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key-of-the-watcher")
    agent.profile(pass_env=[])
    agent.work(*finish())

    assert agent.api.requests == []
    assert_waits(home, "profile_halted", "Not logged in")


def test_a_model_that_does_not_exist_is_a_failure_that_names_it(agent, home):
    session = agent.work(Failure(404, "not_found_error", "model: sonet"), model="sonet")
    assert session["outcome"] == "failed"
    assert "sonet" in home.why("x")["cause"]
