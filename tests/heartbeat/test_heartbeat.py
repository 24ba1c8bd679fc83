"""The heartbeat: code decides, and a model is asked only when something has changed."""

import pytest

from tests.support.agents import messages_api as m
from tests.support.project import Project
from tests.support.rig import wait_for

ANSWER = (
    'echo "$HERMIT_CARD" >> ~/calls; hermit worker.complete --summary ok --answer "$(cat ~/answer)"'
)


@pytest.fixture
def calls(home, user):
    """The cards that the model has been woken for."""
    home.script_profile("model", ANSWER)
    home.configure(default_profile="model")
    (user / "answer").write_text("{}")
    (user / "calls").touch()
    return lambda: [id.split("-")[0] for id in (user / "calls").read_text().split()]


def notices(home):
    return [(each["topic"], each["text"]) for each in home.json("channel.outbox")]


def test_an_idle_week_as_hatched_calls_no_model_and_makes_no_commit(home, calendar, calls):
    home.add_starter_routines()
    calendar.settle()
    commits = home.subjects()
    calendar.run_for(days=7)
    assert (calls(), home.subjects(), notices(home)) == ([], commits, [])


def test_only_a_change_within_active_hours_wakes_the_model(home, calendar, calls, user):
    project = Project(user / "project")
    home.configure(project=str(project.root))
    home.write("state/HEARTBEAT.md", "- Is all well?\n")
    calendar.run_for(hours=7.9)
    assert calls() == []
    calendar.run_for(days=9)
    assert calls() == ["heartbeat"]

    home.card("new", assignee="human")
    calendar.run_for(days=1)
    assert len(calls()) == 2
    project.commit({"x": "x"})
    calendar.run_for(days=1)
    assert len(calls()) == 3


def test_an_alert_is_told_once_then_daily_and_is_checked_until_it_clears(
    home, calendar, calls, user
):
    home.configure(active_hours="always")
    (user / "answer").write_text('{"alerts": [{"name": "disk", "text": "The disk is full"}]}')
    home.write("state/HEARTBEAT.md", "- Is the disk full?\n")
    calendar.run_for(hours=5)
    assert (len(calls()), notices(home)) == (2, [("alert", "The disk is full")])
    assert "Open alerts:\n• disk: The disk is full" in home.run("report.brief")
    calendar.run_for(days=2)
    assert [topic for topic, _ in notices(home)] == ["alert", "digest", "digest"]
    assert len(calls()) == 9  # and not 26, since the checks of an old alert grow rarer

    (user / "answer").write_text('{"alerts": []}')
    calendar.run_for(days=5)
    assert len(calls()) == 10 and notices(home)[-1] == ("alert", "Cleared: The disk is full")


def test_a_line_is_checked_as_often_as_it_says_within_active_hours(home, calendar, calls):
    home.configure(active_hours="08:00-10:30")
    lines = ["Is the shop up? (every 1h)", "Weekly: are the keys old?", "Is a card stuck?"]
    home.write("state/HEARTBEAT.md", "".join(f"- {line}\n" for line in lines))
    calendar.run_for(hours=8.5)
    calendar.restart()
    calendar.run_for(hours=24)

    cards = home.json("board.show", "--all")["cards"]
    bodies = [home.json("card.show", each["id"])["body"] for each in cards]
    due = sorted(body.partition("so skip the others:\n")[2].partition("\n\n")[0] for body in bodies)
    assert due == ["", *[f"- {lines[0]}"] * 3]  # all at 08:00; then at 09:00, 10:00 and 08:00
    assert "checks every week: Weekly: are the keys old?" in home.run("routine.list")


def test_a_timed_check_that_fails_is_tried_less_and_less_often(home, calendar, calls, user):
    home.configure(violation_limit=1, active_hours="always")
    (user / "answer").write_text("not json")
    home.write("state/HEARTBEAT.md", "- Is the shop up? Every 5 minutes\n")
    calendar.run_for(hours=13)
    assert len(calls()) == 3 and "NEEDS YOU (1)" in home.run("board.show")  # at 0, 2 and 6 hours


def test_an_unanswered_question_is_reported_by_code_and_wakes_no_model(home, calendar, calls):
    home.write("state/HEARTBEAT.md", "- Is all well?\n")
    home.script_profile("asker", "hermit worker.block --reason 'which database?'")
    home.card("job", assignee="asker")
    calendar.run_for(days=3)
    assert calls() == ["heartbeat"]
    assert [topic for topic, _ in notices(home)] == ["alert", "digest"]
    assert "for an answer: which database?" in notices(home)[0][1]


def test_a_card_with_no_progress_is_reported(home):
    home.configure(active_hours="always", heartbeat={"every": "1s", "stale_threshold": "1s"})
    home.card("job", run="sleep 600")
    home.start_watcher()
    assert "job has been running" in wait_for(lambda: notices(home))[0][1]


def test_a_failing_heartbeat_is_not_tried_again_until_something_changes(
    home, calendar, calls, user
):
    home.configure(violation_limit=1)
    (user / "answer").write_text("not json")
    home.write("state/HEARTBEAT.md", "- Is all well?\n")
    calendar.run_for(days=2)
    assert len(calls()) == 1 and "NEEDS YOU (1)" in home.run("board.show")
    (user / "answer").write_text("{}")
    home.card("new", "triage")
    calendar.run_for(days=1)
    assert len(calls()) == 2 and "NEEDS YOU" not in home.run("board.show")


def test_discovery_is_daily_at_most_and_stops_at_three_suggestions(home, calendar, calls, user):
    def suggest(*titles):
        items = ", ".join(f'{{"title": "{title}"}}' for title in titles)
        (user / "answer").write_text(f'{{"suggestions": [{items}]}}')

    suggest("a", "b")
    home.write("state/OPERATOR.md", "Ship it.\n")
    calendar.run_for(days=1)
    assert calls() == []
    home.configure(idle_behavior="discover")
    calendar.run_for(hours=9)
    suggest("a", "c", "d")
    home.write("state/OPERATOR.md", "Ship it soon.\n")
    calendar.run_for(hours=20)
    assert calls() == ["discover"]
    calendar.run_for(days=1)
    home.write("state/OPERATOR.md", "Ship it now.\n")
    calendar.run_for(days=2)
    waiting = home.json("board.show", "--status", "triage")["cards"]
    assert (len(calls()), sorted(card["title"] for card in waiting)) == (2, ["a", "b", "c"])


def test_until_idle_starts_no_heartbeat_and_the_real_claude_does_one_on_haiku(home, claude):
    home.write("state/HEARTBEAT.md", "- Is the moon out?\n")
    home.configure(active_hours="always", heartbeat={"every": "1s"})
    alerts = {"alerts": [{"name": "moon", "text": "It is out"}]}
    claude.api.script(m.board("complete", summary="looked", answer=alerts), m.say("Done."))
    claude.until_idle()
    assert home.json("board.show")["cards"] == []

    claude.start_watcher()
    assert wait_for(lambda: notices(home)) == [("alert", "It is out")]
    (session,) = home.json("session.list")
    assert session["source"] == "heartbeat" and "haiku" in session["model"]
    assert "Is the moon out?" in claude.api.requests[0].text
