"""Where the real Claude Code would wait for a person, the operator is asked instead."""

import pytest

from tests.claude.messages_api import USAGE, Reply, bash, board, finish, say


@pytest.mark.parametrize(("answer", "runs"), [("Allow", True), ("yes, but not there", False)])
def test_a_call_that_needs_a_permission_waits_for_the_operators_yes(
    agent, home, user, answer, runs
):
    agent.profile(tools=["Bash(ls *)"])
    touch = bash(f"touch {user}/ran")
    asked = agent.work(touch, touch, *finish())
    assert (asked["outcome"], asked["options"]) == ("blocked", ["Allow", "Deny"])
    assert f"May I use Bash for this? touch {user}/ran" in home.why("x")["cause"]
    assert not (user / "ran").exists()

    home.run("card.unblock", "x", "--reply", answer)
    agent.until_idle()
    assert (user / "ran").exists() == runs
    assert home.json("card.runs", "x")[-1]["resumes"] == asked["id"]


def test_a_yes_allows_only_the_call_that_was_shown(agent, home, user):
    agent.profile(tools=["Bash(ls *)"])
    agent.work(bash(f"touch {user}/asked"), bash(f"touch {user}/other"), *finish())
    home.run("card.unblock", "x", "--reply", "allow")
    agent.until_idle()

    assert not (user / "other").exists() and "other" in home.why("x")["cause"]


def test_after_a_compaction_it_gets_its_card_and_its_progress_back(agent, home):
    nearly_full = Reply(bash("true").blocks, USAGE | {"input_tokens": 900_000})
    agent.api.script_for("Your last progress", *finish())
    note = board("note", text="Two of five walls are done " + "x" * 900)
    agent.work(note, nearly_full, say("A summary."), title="Paint", body="Blue. " * 900)

    after = agent.api.requests_with("Your last progress")[0].text
    capsule = after[after.index("You work the card x") : after.rindex("xxx…")]
    assert "Paint" in capsule and "Two of five walls" in capsule and len(capsule) < 1_200
