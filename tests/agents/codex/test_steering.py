"""Hermit can tell, nudge and stop the real Codex, and keeps the books meanwhile."""

from contextlib import suppress

import psutil
import pytest

from tests.support.agents.enclosure import hanging, pid_in
from tests.support.agents.heartbeats import beat, fall_silent
from tests.support.agents.responses_api import bash, board, cost_of, finish, tokens_of
from tests.support.rig import is_alive, signal_each, wait_for


def hang(file):
    return bash(hanging(file))


def test_a_silent_agent_is_resumed_and_both_parts_are_counted_once(agent, home, user):
    home.configure(stale_after="0s", heartbeat_within="2s")
    agent.api.script(hang(user / "pid"), *finish())
    home.card("x", assignee="codex")
    agent.start_watcher()
    fall_silent(user, user / "pid")
    wait_for(lambda: beat(user) or home.folder("x") == "done")

    resumed = agent.api.requests[1]
    assert "# The card: x" in resumed.text and "You were silent for 2s" in resumed.text
    (session,) = home.json("card.runs", "x")
    assert session["tokens"] == tokens_of(3)
    assert session["cost_usd"] == pytest.approx(cost_of(3))


def test_after_a_pause_no_tool_call_starts_and_the_cost_is_kept(agent, home, user):
    def pause_then_work(request):
        # Its supervisor is held back, so that only the hook can keep the tool from running.
        (supervisor,) = (each for each in home.supervisors() if each.children())
        supervisor.suspend()
        home.spawn("pause").wait()
        held.append(supervisor)
        return bash(f"touch {user}/ran")

    def hook_is_asking():
        with suppress(psutil.Error):
            return any(each.cmdline()[-1:] == ["codex"] for each in home.workers())

    held = []
    agent.profile(network="open")  # or the reply would be held back with the supervisor
    agent.api.script(bash("true"), pause_then_work, bash(f"touch {user}/ran"))
    home.card("x", assignee="codex")
    agent.start_watcher()
    wait_for(lambda: held and hook_is_asking())
    held[0].resume()
    home.wait_until_in("x", "ready")

    assert not (user / "ran").exists() and home.workers() == []
    (session,) = home.json("card.runs", "x")
    assert session["outcome"] == "interrupted"
    assert session["cost_usd"] >= cost_of(1)


def test_changes_to_a_running_card_reach_the_model_before_it_can_complete(agent, home):
    def edit_then_work(request):
        file = home.file_of("x")
        file.write_text("body: Make it blue\n" + file.read_text())
        wait_for(lambda: any("blue" in f.read_text() for f in home.private.glob("runs/*/news")))
        return bash("true")

    def comment_at_length(request):
        home.spawn("card.comment", "x", "filler " * 600 + "the middle " + "filler " * 600).wait()
        return bash("true")

    def comment_then_complete(request):
        home.spawn("card.comment", "x", "And round").wait()
        return board("complete", summary="blue")

    replies = (edit_then_work, comment_at_length, comment_then_complete)
    session = agent.work(*replies, *finish("blue and round"))

    first, after_edit, after_long, after_comment, _ = agent.api.requests
    assert "Make it blue" in after_edit.text and "Make it blue" not in first.text
    assert "the middle" in after_long.text
    assert "operator commented on your card:\n> And round" in after_comment.results[-1]
    assert (session["summary"], home.folder("x")) == ("blue and round", "done")


def test_a_card_that_passes_its_cost_limit_is_stopped_in_its_run(agent, home, user):
    session = agent.work(bash("true"), hang(user / "pid"), max_cost_usd=cost_of(1.5))

    assert len(agent.api.requests) == 2
    assert session["cost_usd"] == pytest.approx(cost_of(2))
    assert (home.folder("x"), home.why("x")["code"]) == ("blocked", "over_budget")
    assert home.workers() == []


def test_a_killed_agent_leaves_no_process_and_its_tokens_are_counted(agent, home, user):
    home.configure(failure_limit=1)
    agent.api.script(hang(user / "pid"))
    home.card("x", assignee="codex")
    agent.start_watcher()
    pid = wait_for(lambda: pid_in(user / "pid"))
    wait_for(lambda: home.json("card.runs", "x")[0]["tokens"], "the live count")
    for worker in home.workers():
        with suppress(psutil.NoSuchProcess):  # such as a hook that has just ended
            if "--json" in worker.cmdline():
                worker.kill()
    home.wait_until_in("x", "blocked")

    (session,) = home.json("card.runs", "x")
    assert (session["outcome"], session["tokens"]) == ("crashed", tokens_of(1))
    assert not is_alive(pid)


def test_an_agent_whose_supervisor_died_stops_with_no_watcher_to_end_it(agent, home, user):
    def orphan(request):
        watcher.kill()
        signal_each(home.supervisors())
        wait_for(lambda: not home.supervisors())
        return bash(f"touch {user}/ran")

    agent.api.script(orphan, bash(f"touch {user}/ran"))
    watcher = agent.start_watcher()
    home.card("x", assignee="codex")
    wait_for(lambda: agent.api.requests)
    wait_for(lambda: not home.workers() or len(agent.api.requests) > 5)

    assert home.workers() == [] and not (user / "ran").exists()
