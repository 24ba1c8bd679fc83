"""Hermit can tell, nudge and stop the real Claude Code, and keeps the books meanwhile."""

import pytest

from tests.support.agents.enclosure import hanging, pid_in
from tests.support.agents.heartbeats import beat, fall_silent
from tests.support.agents.messages_api import REPLY_COST, bash, board, finish, tokens_of, use
from tests.support.rig import is_alive, signal_each, wait_for


def hang(file):
    return bash(hanging(file))


def test_a_silent_agent_is_resumed_once_and_then_is_stale(agent, home, user):
    home.configure(stale_after="0s", heartbeat_within="2s", failure_limit=1)
    agent.api.script(hang(user / "first"), hang(user / "second"))
    home.card("x")
    agent.start_watcher()
    fall_silent(user, user / "first")
    fall_silent(user, user / "second")
    home.wait_until_in("x", "blocked")

    _, resumed = agent.api.requests
    assert "# The card: x" in resumed.text and "You were silent for 2s" in resumed.text
    (session,) = home.json("card.runs", "x")
    assert session["outcome"] == "stale"
    assert session["tokens"] == tokens_of(2)
    assert session["cost_usd"] == pytest.approx(2 * REPLY_COST)
    assert "stale: silent for" in home.why("x")["cause"]


def test_a_nudged_agent_can_complete(agent, home, user):
    home.configure(stale_after="0s", heartbeat_within="2s")
    agent.api.script(hang(user / "pid"), *finish())
    home.card("x")
    agent.start_watcher()
    fall_silent(user, user / "pid")
    wait_for(lambda: beat(user) or home.folder("x") == "done")

    (session,) = home.json("card.runs", "x")
    assert session["cost_usd"] == pytest.approx(3 * REPLY_COST)


def test_a_pause_interrupts_the_agent_and_keeps_its_cost(agent, home, user):
    agent.api.script(hang(user / "pid"), *finish())
    home.card("x")
    agent.start_watcher()
    pid = wait_for(lambda: pid_in(user / "pid"))
    home.run("pause")
    home.wait_until_in("x", "ready")

    assert not is_alive(pid) and home.workers() == []
    (session,) = home.json("card.runs", "x")
    assert (session["outcome"], session["cost_usd"]) == ("interrupted", REPLY_COST)
    home.run("resume")
    home.wait_until_in("x", "done")
    assert "ended as interrupted" in agent.api.requests[1].text


def test_changes_to_a_running_card_reach_the_model_before_it_can_complete(agent, home):
    def news():
        return [
            line for f in home.private.glob("runs/*/news") for line in f.read_text().split("\n")
        ]

    def edit_then_work(request):
        file = home.file_of("x")
        file.write_text("body: Make it blue\n" + file.read_text())
        wait_for(lambda: any("blue" in line for line in news()))
        return bash("true")

    def comment_then_complete(request):
        home.spawn("card.comment", "x", "And round").wait()
        return board("complete", summary="blue")

    session = agent.work(edit_then_work, comment_then_complete, *finish("blue and round"))

    first, after_edit, after_comment, _ = agent.api.requests
    assert "Make it blue" in after_edit.text and "Make it blue" not in first.text
    assert "operator commented on your card:\n> And round" in after_comment.results[-1]
    assert session["summary"] == "blue and round"


def test_long_comments_that_arrive_together_all_reach_the_model(agent, home):
    def comment_twice(request):
        for word in ("first", "second"):
            home.spawn("card.comment", "x", "filler " * 1000 + f"the {word} ends").wait()
        return bash("true")

    agent.work(comment_twice, bash("true"), *finish())

    told = agent.api.requests[2].text
    assert "the first ends" in told and "the second ends" in told


def test_a_card_that_passes_its_cost_limit_is_blocked(agent, home):
    session = agent.work(bash("true"), max_cost_usd=0.005)

    assert len(agent.api.requests) == 2
    assert session["cost_usd"] == pytest.approx(2 * REPLY_COST)
    assert (home.folder("x"), home.why("x")["code"]) == ("blocked", "over_budget")


def test_a_killed_agent_leaves_no_process_and_its_tokens_are_counted(agent, home, user):
    home.configure(failure_limit=1)
    kill = bash(f"exec 9> {user}/pid; kill -9 $CLAUDE_PID; exec sleep 600")
    session = agent.work(bash("true"), kill)

    assert (session["outcome"], session["error"]) == ("crashed", "killed by SIGKILL")
    assert not is_alive(pid_in(user / "pid"))
    assert session["tokens"] == tokens_of(2)


def test_an_agent_whose_supervisor_died_stops_with_no_watcher_to_end_it(agent, home, user):
    def orphan(request):
        watcher.kill()
        signal_each(home.supervisors())
        wait_for(lambda: not home.supervisors())
        return bash(f"touch {user}/ran")

    agent.api.script(orphan, bash(f"touch {user}/ran"))
    watcher = agent.start_watcher()
    home.card("x")
    wait_for(lambda: agent.api.requests)
    wait_for(lambda: not home.workers() or len(agent.api.requests) > 1)

    assert len(agent.api.requests) == 1
    assert not (user / "ran").exists()


def test_a_pause_while_a_subagent_waits_for_the_model_keeps_the_cost(agent, home):
    def never_in_time(request):
        wait_for(lambda: home.folder("x") == "ready")
        return bash("true")

    agent.api.script(use("Agent", description="Help", prompt="Help"), bash("true"), never_in_time)
    home.card("x")
    agent.start_watcher()
    wait_for(lambda: len(agent.api.requests) == 3)
    home.run("pause")
    home.wait_until_in("x", "ready")

    (session,) = home.json("card.runs", "x")
    assert (session["outcome"], session["tokens"]) == ("interrupted", tokens_of(2))
    assert session["cost_usd"] == pytest.approx(2 * REPLY_COST)
