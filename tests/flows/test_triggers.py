"""Routines and watches that start flows, and a routine that is up to date."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.flows import save_flow
from tests.support.rig import wait_for

HUMAN = {"assignee": "human"}


def next_slot(calendar):
    calendar.now = calendar.now + timedelta(minutes=61)
    calendar.settle()


def test_a_routine_starts_one_run_at_a_time_and_replaces_one_that_failed(home, calendar):
    steps = {"a": {"each": "~/none/{{word}}*/x", **HUMAN}, "b": {"parents": "a", **HUMAN}}
    steps |= {"c": {"parents": "b", "each": "b/missing"}, "d": {"parents": "c"}}
    save_flow(home, "night", steps, params={"word": {}})
    assert "needs a value for word" in home.refusal(
        "routine.add", "r", "--every", "1h", "--flow", "night"
    )
    home.run("routine.add", "r", "--every", "1h", "--flow", "night", "--param", "word=hi")
    calendar.now = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2)
    calendar.settle()
    next_slot(calendar)
    next_slot(calendar)
    (first,) = home.json("flow.runs")
    assert [slot["result"] for slot in home.json("routine.list")[0]["slots"]] == [
        "fired",
        "skipped",
    ]
    assert f"fired {first['id']}, now waiting" in home.run("routine.list")

    home.run("card.complete", f"{first['id']}-b")
    calendar.settle()
    assert home.json("flow.runs")[0]["state"] == "failed"
    next_slot(calendar)
    assert [run["state"] for run in home.json("flow.runs")] == ["waiting", "cancelled"]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"each": ["x", "y"], "max_items": 1}, "`max_items` is 1"),
        ({"each": ["x", "y" * 900], "body": "{{item}}" * 2_000}, "over the limit of 1 MB"),
    ],
)
def test_a_routine_that_could_not_start_its_flow_says_why(home, calendar, step, cause):
    save_flow(home, "night", {"a": step})
    home.write("state/routines/typo.yaml", "every: 1h\nflow: nihgt\n")
    home.write("state/routines/lost.yaml", "every: 1h\nflow: night\nverify: pytest\n")
    home.write("state/routines/r.yaml", "every: 1h\nflow: night\n")
    lost, typo = home.problems()
    assert (lost["line"], "no effect beside `flow`" in lost["message"]) == (3, True)
    assert (typo["line"], "did you mean night?" in typo["message"]) == (2, True)
    calendar.now = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2)
    calendar.settle()
    next_slot(calendar)
    assert any(cause in notice["text"] for notice in home.json("channel.outbox"))
    assert home.json("flow.runs") == []


def test_a_routine_that_is_up_to_date_runs_nothing_unless_it_is_forced(home, user):
    (user / "log").write_text("line\n")
    home.run("routine.add", "r", "--every", "1d", "--run", "wc ~/log", "--sources", "~/log")
    outcomes = []
    for flags in ([], [], ["--force"]):
        card = home.json("routine.run", "r", *flags)["id"]
        home.until_idle()
        outcomes.append(home.outcomes(card))
    assert outcomes == [["completed"], [], ["completed"]]


def test_a_watch_starts_its_flow_and_only_steps_without_sources_read_what_it_saw(home, user):
    steps = {"tell": HUMAN, "build": {"sources": "~/value", **HUMAN}}
    save_flow(home, "react", steps, params={"x": {"default": "1"}})
    (user / "value").write_text("{{x}} happened\n")
    home.run(
        "watch.add",
        "w",
        "--stream",
        "cat ~/value; sleep 600",
        "--flow",
        "react",
        "--debounce",
        "0s",
    )
    home.start_watcher()
    (run,) = wait_for(lambda: home.json("flow.runs"))
    bodies = {card["step"]: home.json("card.show", card["id"])["body"] for card in run["cards"]}
    assert bodies["build"] is None and "> {{x}} happened" in bodies["tell"]
