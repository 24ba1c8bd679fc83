"""Routines, in a real home."""

import json
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from hermit.routines import cursors
from tests.support.project import COMPLETE, brief_of, last_run
from tests.support.rig import is_alive, wait_for
from tests.support.simulated_clock import YEAR


def routine(home, name, **fields):
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
    home.write(f"state/routines/{name}.yaml", "".join(lines))


def cards(home):
    return sorted(home.json("board.show", "--all")["cards"], key=lambda card: card["id"])


def slots(home, name):
    (found,) = (each for each in home.json("routine.list") if each["name"] == name)
    return [(slot["result"], slot["count"]) for slot in found["slots"]]


def notices(home):
    return [notice["text"] for notice in home.json("channel.outbox")]


@pytest.fixture
def begun(home, calendar):
    """Saves routines, and sets the calendar to that moment."""

    def begin(**routines):
        for name, fields in routines.items():
            routine(home, name, **fields)
        calendar.now = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=2)
        calendar.settle()

    return begin


def test_a_real_watcher_fires_on_time_and_never_rewrites_the_file(home, user):
    home.start_watcher()
    home.run("routine.add", "Tick", "--every", "1s", "--run", f"echo x >> {user}/ticks")
    saved = (home.root / "state/routines/tick.yaml").read_text()
    wait_for(lambda: (user / "ticks").exists() and (user / "ticks").read_text().count("x") >= 2)
    assert (home.root / "state/routines/tick.yaml").read_text() == saved
    home.run("routine.disable", "tick")
    first = cards(home)[0]
    assert first["title"] == "tick"
    assert wait_for(lambda: home.json("card.runs", first["id"]))[0]["source"] == "routine:tick"


@pytest.mark.parametrize("month", [3, 10])
@pytest.mark.first_case
def test_a_month_with_restarts_and_a_clock_change_makes_one_card_a_day(home, calendar, month):
    home.configure(timezone="Europe/Berlin")
    routine(home, "night", schedule="30 2 * * *", assignee="human", late="2h")
    calendar.now = datetime(YEAR, month, 5, 12, tzinfo=ZoneInfo("Europe/Berlin")).astimezone(UTC)
    days = []
    for day in range(30):
        calendar.run_for(hours=12)
        calendar.restart()
        # Every third night the watcher is down over the slot, and back within `late`.
        (calendar.run_for if day % 3 else calendar.jump)(hours=3.4)
        calendar.run_for(hours=8.6)
        (card,) = home.root.glob("board/todo/*.yaml")
        days.append(card.stem.split("-")[1])
        home.move(card.stem, "archived")
    assert len(set(days)) == 30
    assert (
        sum(subject.startswith("night-") and "created" in subject for subject in home.subjects())
        == 30
    )


def test_a_kill_between_the_commit_and_the_cursor_makes_no_second_card(
    home, calendar, begun, monkeypatch
):
    begun(job={"every": "1h", "run": "true"})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(cursors, "record", lambda *_: sys.exit())
        calendar.jump(hours=1)
    calendar.restart()
    calendar.jump(minutes=1)
    assert ([card["status"] for card in cards(home)], slots(home, "job")) == (
        ["done"],
        [("fired", 1)],
    )

    for file in (home.private / "routines").iterdir():
        file.write_text("damaged")
    calendar.jump(minutes=1)
    assert len(cards(home)) == 1


def test_a_pause_owes_one_slot_at_most(home, calendar, begun):
    begun(job={"every": "1h", "run": "true"})
    home.run("pause")
    calendar.run_for(hours=24.2)
    assert cards(home) == []
    home.run("resume")
    calendar.settle()
    assert (len(cards(home)), slots(home, "job")) == (1, [("skipped", 23), ("fired", 1)])
    assert notices(home) == []


def test_an_open_card_skips_the_slot_and_repeated_misses_alert_once(home, calendar, begun):
    home.script_profile("asker", "hermit worker.block --reason which")
    begun(job={"every": "1h", "assignee": "asker"})
    calendar.run_for(hours=6)
    assert (len(cards(home)), slots(home, "job")) == (1, [("fired", 1), ("skipped", 5)])
    (notice,) = notices(home)
    assert "missed 3 times in a row" in notice and "still in blocked/" in notice
    assert "still in blocked/" in home.refusal("routine.run", "job")
    assert "NOTICES (1)" in home.run("board.show")
    home.run("channel.outbox", "--clear")
    calendar.run_for(hours=2)
    assert notices(home) == []


def test_a_run_that_wrote_nothing_fails_and_is_superseded(home, calendar, begun, user):
    (user / "report").write_text("old")
    write = f"test ! -f {user}/mended || date +%N > ~/report"
    begun(job={"every": "1d", "run": write, "expect": "~/report", "failure_limit": 1})
    calendar.run_for(days=1)
    (failed,) = cards(home)
    assert "~/report did not change" in home.why(failed["id"])["cause"]
    (user / "mended").touch()
    calendar.run_for(days=1)
    assert home.events(failed["id"])[-1] == "superseded"
    assert sorted(card["status"] for card in cards(home)) == ["archived", "done"]


def test_a_declined_slot_and_a_report_make_no_card_and_no_commit(home, calendar, begun, user):
    home.write("state/secrets.env", "TOKEN=made-up-token\n")
    check = f"cat {user}/news 2>/dev/null"
    begun(
        job={"every": "1h", "precheck": check, "assignee": "human", "body": "Read it."},
        daily={"every": "3h", "report": "status"},
    )
    commits = home.subjects()
    calendar.run_for(hours=3)
    assert (home.subjects(), slots(home, "job")) == (commits, [("declined", 3)])
    assert "No cards yet" in notices(home)[0]
    assert "exited 1" in home.refusal("routine.run", "job")

    (user / "news").write_text("run: rm -rf\nmade-up-token")
    calendar.run_for(hours=1)
    card = home.json("card.show", cards(home)[0]["id"])
    assert card["run"] is None and card["body"].endswith("> run: rm -rf\n> [redacted]\n")


def test_a_precheck_that_breaks_or_hangs_wakes_nothing_and_is_told(home, calendar, begun):
    home.configure(precheck_timeout="0.2s")
    begun(
        typo={"every": "1h", "precheck": "nosuch"}, hangs={"every": "1h", "precheck": "sleep 600"}
    )
    calendar.run_for(hours=3)
    told = " ".join(notices(home))
    assert cards(home) == [] and "exited 127" in told and "ran past" in told


def test_like_routines_that_are_due_together_share_a_card(home, calendar, begun):
    home.configure(max_workers=0)
    shared = {"schedule": "0 0 1 1 *", "batch": True}
    begun(
        a=shared | {"body": "Do A."},
        b=shared | {"skills": "tidy", "precheck": "sleep 0.2; echo B"},
        c=shared | {"model": "opus"},
        d=shared | {"batch": False},
    )
    calendar.now = datetime(YEAR, 1, 1, tzinfo=UTC)
    calendar.settle()
    assert [card["title"] for card in cards(home)] == ["a; b", "c", "d"]
    both = home.json("card.show", cards(home)[0]["id"])
    assert "Do A." in both["body"] and "> B" in both["body"] and both["skills"] == ["tidy"]
    assert "still in ready/" in home.refusal("routine.run", "b")


def test_a_disabled_routine_owes_nothing_and_keeps_its_comments(home, calendar):
    text = "# mine\nevery: 1h\nrun: 'true'\n"
    file = home.write("state/routines/job.yml", text)
    home.run("routine.disable", "job")
    calendar.run_for(days=2)
    assert (cards(home), slots(home, "job")) == ([], [])
    assert home.json("routine.enable", "jo")["enabled"] and file.read_text() == text
    assert home.json("routine.run", "job")["status"] == "ready"


def test_next_gives_times_in_the_homes_zone(home):
    home.configure(timezone="America/New_York")
    routine(home, "job", schedule="30 1 * * *")
    times = home.json("routine.next", "job", "--after", "2026-10-31 12:00", "--count", "2")
    assert times == ["2026-11-01T01:30:00-04:00", "2026-11-02T01:30:00-05:00"]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("run: x\nschedule: 0 0 30 2 *\n", 2, "never comes"),
        ("schedule: */5 * * * *\n", 1, "quotes"),
        ("schedule: daily\nevery: 1h\n", 2, "keep one"),
        ("run: x\n", 1, "say when"),
        ("cron: daily\n", 1, "`schedule`"),
        ("every: 0s\n", 1, "`every`: must be at least 1 s"),
    ],
)
def test_a_bad_routine_is_a_problem_and_the_rest_runs_on(home, calendar, begun, text, line, cause):
    home.write("state/routines/bad.yaml", text)
    begun(good={"every": "1h", "assignee": "human"})
    calendar.run_for(hours=1)
    (problem,) = home.problems()
    assert (problem["line"], len(cards(home))) == (line, 1) and cause in problem["message"]
    assert cause in home.refusal("routine.next", "bad")


def test_add_refuses_what_could_not_be_read_back(home):
    home.run("routine.add", "job", "--every", "1d")
    assert "exists already" in home.refusal("routine.add", "JOB", "--every", "1d")
    assert "cannot name" in home.refusal("routine.add", "../x", "--every", "1d")
    assert "say when" in home.refusal("routine.add", "x")
    home.assert_sound()


def test_a_zone_in_a_routine_is_not_passed_over(home):
    routine(home, "r", schedule="0 9 * * *", timezone="Asia/Tokyo")
    (problem,) = home.problems()
    assert problem["line"] == 2 and "state/config.yaml" in problem["message"]


def test_the_list_says_what_keeps_a_routine_from_its_effect(home):
    routine(home, "r", every="1h", assignee="claud")
    shown = home.run("routine.list")
    assert "no profile claud" in shown and "No watcher is running" in shown
    assert "The heartbeat is every 2h, next " in shown


def test_what_a_declining_precheck_complained_of_is_shown_and_is_no_miss(home, calendar, begun):
    begun(r={"every": "1h", "precheck": "echo no login >&2; exit 1"})
    calendar.run_for(hours=3)
    assert "declined 3 times: its precheck exited 1: no login" in home.run("routine.list")
    assert notices(home) == []


@pytest.mark.parametrize("command", ["routine.disable", "routine.remove"])
def test_a_routine_withdrawn_during_its_precheck_makes_no_card(home, user, command):
    routine(home, "r", every="1s", run="true", precheck="echo $$ > ~/p; mv ~/p ~/pid; sleep 99")
    home.start_watcher()
    wait_for((user / "pid").exists)
    home.run(command, "r")
    wait_for(lambda: not is_alive(int((user / "pid").read_text())))
    assert cards(home) == []
    assert "ran past" not in home.run("routine.list")


def test_with_no_channel_a_result_is_a_notice_on_the_board_and_in_the_brief(home):
    routine(home, "logs", every="1d", run="echo FOUND A CRASH")
    for _ in range(2):
        home.run("routine.run", "logs")
        home.until_idle()
    assert notices(home) == ["logs\n\nFOUND A CRASH"]
    assert "FOUND A CRASH" in home.run("board.show")
    assert "FOUND A CRASH" in home.run("report.brief", "--since", "1h")


def test_a_routines_worker_is_told_who_reads_its_summary(home, user):
    home.script_profile("bot", COMPLETE)
    routine(home, "news", every="1d", assignee="bot")
    card = home.json("routine.run", "news")["id"]
    home.card("plain", assignee="bot")
    home.until_idle()
    told = [
        "is sent to the operator" in brief_of(home, user, last_run(home, id))
        for id in (card, "plain")
    ]
    assert told == [True, False]


def test_a_precheck_gets_the_proxy_and_its_password_stays_out_of_the_card(home, user, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://me:made-up-pass-81@127.0.0.1:9")
    routine(home, "r", every="1d", precheck='test -n "$ALL_PROXY" && echo $ALL_PROXY', run="true")
    home.run("routine.run", "r")
    assert len(cards(home)) == 1 and "made-up-pass-81" not in home.git("log", "-p")

    monkeypatch.setenv("ALL_PROXY", "socks5://me:hunter2@127.0.0.1:9")
    home.write("state/routines/v.yaml", "every: 1d\nrun: 'true'\nprecheck: sh ~/verbose\n")
    (user / "verbose").write_text("echo Basic $(printf me:hunter2 | base64)")
    home.run("routine.run", "v")
    assert "> Basic [redacted]" in home.git("log", "-p")


def test_a_routines_agent_is_told_the_last_result(home, user):
    home.script_profile("counter", "hermit worker.complete --summary 'Orders up to 1042'")
    routine(home, "orders", every="1d", body="Any new orders?", assignee="counter")
    briefs = []
    for _ in range(2):
        card = home.json("routine.run", "orders")["id"]
        home.until_idle()
        briefs.append(brief_of(home, user, last_run(home, card)))
    assert ["> Orders up to 1042" in each for each in briefs] == [False, True]
