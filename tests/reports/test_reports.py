"""The reports of a real home, as commands and as a routine's news."""

import json
import socket
from datetime import UTC, datetime, timedelta

import pytest

from hermit.model.fields.time_format import to_millisecond
from hermit.model.schedules.routine import Report
from hermit.reports.summaries import activity
from hermit.reports.summaries.computed import is_quick, news_of, note_sent, report_text
from hermit.store.home import Home
from hermit.store.local import channel_errors
from hermit.store.transaction import transaction
from hermit.tasks.cli.command import reading
from tests.support.proposal_files import propose
from tests.support.simulated_clock import YEAR

QUIET = [Report.BRIEF, Report.WEEKLY, Report.HEALTH, Report.EVOLUTION, Report.DOCTOR]


class Clock:
    def __init__(self):
        self.ahead = timedelta()

    def __call__(self):
        return to_millisecond(datetime.now(UTC)) + self.ahead

    def pass_by(self, **span):
        self.ahead += timedelta(**span)


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    monkeypatch.setattr(transaction, "clock", made)
    return made


def news(report, *, delivered=True):
    with reading() as state:
        text = news_of(state, report)
        if text and delivered:
            note_sent(state, report)
    return text


def ended(home, card, at, **fields):
    id = f"{at:%Y%m%d-%H%M%S}-{card}"
    times = dict.fromkeys(["started_at", "ended_at"], at.isoformat())
    usual = {"id": id, "card": card, "profile": "claude", "source": "operator"}
    record = usual | times | {"outcome": "completed"} | fields
    home.write(f"state/sessions/{at:%Y-%m-%d}/{id}.yaml", json.dumps(record))


def worked(home, id, at, folder="done", last=None, source=None):
    """A card with the log that a worker would have left."""
    maker = {"by": "watcher", "source": source} if source else {"by": "operator"}
    log = [
        {"event": "created", "to": "todo", "id": id} | maker,
        {"event": "claimed", "by": "watcher", "to": "running", "session": id},
        {"event": "completed", "by": "claude", "to": folder, "session": id} | (last or {}),
    ]
    home.card(id, folder, log=[{"at": at.isoformat()} | each for each in log])


def asks(home, id, at, source=None):
    worked(home, id, at, "blocked", {"event": "blocked", "text": "Which port?"}, source)


def commit(home):
    home.git("add", "-A")
    home.git("commit", "-m", "History")


def test_a_new_home_answers_a_person_and_no_routine_speaks(home, clock, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("used the network"))
    home.write("state/routines/brief.yaml", "every: 1h\nreport: brief\n")
    home.run("pause")
    for _ in range(2):
        assert [news(report) for report in QUIET] == [None] * 5
        clock.pass_by(days=7)
    with reading() as state:
        assert all(report_text(state, report) for report in Report)
    assert news(Report.STATUS) and news(Report.STATUS) and news(Report.COST)


def test_real_work_is_reported_once_also_after_it_is_archived(home):
    home.card("good", run="true")
    home.card("bad", run="echo no disk >&2; exit 3", failure_limit=2)
    home.until_idle()
    home.run("card.archive", "good")
    brief = home.json("report.brief", "--since", "1h")
    assert [each["id"] for each in brief["finished"]] == ["good"]
    assert [each["subject"] for each in brief["needs"]["cards"]] == ["bad"]
    (week,) = home.json("report.evolution")["weeks"]
    assert (week["attempts"], week["failures"], week["autonomy"]) == (3, 2, 1)
    assert [each["name"] for each in home.json("report.health")["fragile"]] == ["bad"]
    text = home.run("report.weekly")
    assert text.index("Needs you:") < text.index("1 card finished, 1 without you.")
    for report in (Report.BRIEF, Report.WEEKLY, Report.HEALTH, Report.EVOLUTION):
        assert news(report, delivered=False)
        assert news(report)
        assert news(report) is None
    home.assert_sound()


def test_the_time_of_day_is_the_homes_and_flags_choose(home, monkeypatch):
    home.configure(timezone="Asia/Tokyo")
    monkeypatch.setattr(transaction, "clock", lambda: datetime(2090, 5, 1, 23, tzinfo=UTC))
    assert home.run("report.brief").startswith("Morning brief, since 2090-05-01 18:00")
    assert home.run("report.brief", "--evening").startswith("Evening brief, since 2090-05-02 00:00")
    monkeypatch.setattr(transaction, "clock", lambda: datetime(2090, 5, 2, 3, tzinfo=UTC))
    assert home.json("report.brief")["occasion"] == "evening"


def test_bad_flags_are_refused(home):
    assert "give one" in home.refusal("report.brief", "--morning", "--evening")
    assert "not a time" in home.refusal("report.brief", "--since", "a while")
    assert "future" in home.refusal("report.brief", "--since", "2999-01-01")
    assert "from 1 to 52" in home.refusal("report.evolution", "--weeks", "0")
    home.write("state/routines/often.yaml", "every: 1s\nrun: 'true'\n")
    assert home.run("report.brief", "--since", "1970-01-01").startswith("Catching up")


def test_catching_up_is_short_and_has_questions_unlanded_work_and_skipped_routines(home, clock):
    home.write("state/routines/nightly.yaml", "every: 1d\nrun: 'true'\nlate: 1m\n")
    for number in range(40):
        worked(home, f"job-{number}", clock() + timedelta(hours=number + 1))
    asks(home, "port", clock() - timedelta(days=90))
    worked(home, "feature", clock(), last={"branch": "hermit/feature"})
    commit(home)
    clock.pass_by(days=20, hours=1)
    text = home.run("report.brief", "--since", "21d")
    assert "port: claude asks: Which port?" in text
    assert "→ hermit card.land feature\n" in text
    assert "nightly: skipped 20 times" in text
    assert "41 cards finished" in text and "and 36 more" in text
    assert len(text.splitlines()) < 35
    assert "nightly: skipped 3 times" in home.run("report.brief", "--since", "3d")


def test_a_question_is_news_once_and_so_is_the_routine_that_it_holds_up(home, clock):
    home.write("state/routines/nightly.yaml", "every: 1d\nrun: 'true'\nlate: 1m\n")
    asks(home, "port", clock(), "routine:nightly")
    commit(home)
    told = []
    for _ in range(8):
        told.append(news(Report.BRIEF))
        clock.pass_by(hours=12, minutes=5)
    assert [bool(each) for each in told] == [True, False, True, *[False] * 5]
    worked(home, "job", clock())
    commit(home)
    assert "Which port?" in news(Report.BRIEF)


def test_hermits_own_work_is_no_news_and_its_cost_is_in_the_next_brief(home, clock):
    for source in ("heartbeat", "channel:telegram"):
        worked(home, source[:7], clock(), source=source)
        ended(home, source[:7], clock(), source=source, cost_usd=0.25)
    ended(home, "reflect", clock(), source="reflection", cost_usd=0.25, outcome="failed")
    commit(home)
    assert [news(report) for report in QUIET] == [None] * 5
    clock.pass_by(days=3)
    assert news(Report.BRIEF) is None
    worked(home, "job", clock())
    commit(home)
    assert "1 card finished, 1 without you.\nSpent $0.75." in news(Report.BRIEF)


def test_weeks_are_compared_and_a_broken_session_hides_no_other(home, clock):
    ended(home, "a", clock() - timedelta(days=15), cost_usd=7, outcome="failed")
    ended(home, "b", clock() - timedelta(days=1), cost_usd=2, lessons=["Pin the version."])
    home.write(f"state/sessions/{clock():%Y-%m-%d}/torn.yaml", "id: [")
    text = home.run("report.evolution")
    assert "█▁▃ cost $2.00\n█·▁ failures 0%" in text and "torn.yaml" in text
    weekly = home.run("report.weekly")
    assert "Spent $2.00 ($0.00 the week before)." in weekly and "Pin the version." in weekly


def test_a_history_that_is_not_cached_is_read_a_little_at_a_time(home, clock, monkeypatch):
    for id in "abc":
        ended(home, id, clock())
    monkeypatch.setattr(activity, "_TIME_SLICE", 0)
    with reading() as state:
        assert [is_quick(state, Report.WEEKLY) for _ in range(3)] == [False, False, True]


def test_health_names_stale_proposals_and_only_channels_that_are_set_up(home, clock):
    propose(home)
    home.configure(channels={"telegram": {"allowed_users": [1]}})
    assert news(Report.HEALTH) is None
    for name in ("telegram", "discord"):
        channel_errors.note(Home.at(home.root), name, "the token was refused")
    clock.pass_by(days=15)
    text = news(Report.HEALTH)
    assert "telegram: the token was refused" in text and "discord" not in text
    assert "PROP-001: open for 15d: Tidy up" in text
    clock.pass_by(days=7)
    assert news(Report.HEALTH) is None


def test_doctor_tells_a_finding_once_and_again_if_it_comes_back(home):
    secrets = home.write("state/secrets.env", "KEY=made-up\n")
    secrets.chmod(0o644)
    assert news(Report.DOCTOR, delivered=False)
    assert "other users can use" in news(Report.DOCTOR)
    home.write("board/todo/torn.yaml", "title: a\npriority: high\n")
    text = news(Report.DOCTOR)
    assert "torn.yaml" in text and "other users" not in text
    home.write("board/todo/torn.yaml", "title: a\n\n\npriority: high\n")
    secrets.chmod(0o600)
    assert news(Report.DOCTOR) is None
    secrets.chmod(0o644)
    assert "other users can use" in news(Report.DOCTOR)
    (home.private / "reports/doctor.json").write_text("\0")
    assert "torn.yaml" in news(Report.DOCTOR)


def test_doctors_warnings_wait_for_work_and_it_runs_no_command_of_the_project(home, clock, user):
    project = user / "project"
    home.git("init", "-q", str(project))
    (project / "a.py").write_text("")
    home.git("-C", str(project), "add", ".")
    home.git("-C", str(project), "commit", "-m", "Begin")
    home.script_profile("w", "true", workspace="worktree", verify=f"touch {user}/ran", pass_env="K")
    home.configure(project=str(project))
    assert news(Report.DOCTOR) is None
    ended(home, "a", clock())
    assert "New findings" in news(Report.DOCTOR)
    assert not (user / "ran").exists()


def test_a_routine_sends_the_brief_under_one_heading(home, calendar):
    home.write("state/config.yaml", "settle: 0s\ntimezone: UTC\nheartbeat: {enabled: false}\n")
    home.add_starter_routines()
    home.card("poem", "review")
    calendar.settle(full_scan=True)
    calendar.run_for(hours=9)
    texts = [each["text"] for each in home.json("channel.outbox") if each["topic"] == "report"]
    assert any(each.startswith("Morning brief, since") and "poem" in each for each in texts)


def test_the_brief_is_about_the_day(home, project, calendar):
    home.configure(timezone="Asia/Tokyo")
    price = ("--run", "echo Clay is at 31 euros", "--workspace", "scratch")
    home.run("routine.add", "clay-price", "--schedule", "0 9,10,15 * * *", *price)
    home.run("reminder.add", "Call the dentist", "--at", f"{YEAR}-01-01 17:00")
    home.run("reminder.add", "Bins", "--at", f"{YEAR}-01-02 00:00")
    home.card("notes", title="Write the notes", run="echo Wrote 3 pages", workspace="scratch")
    calendar.run_for(hours=1.5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", calendar.now.isoformat())
        (project.root / "glaze.py").write_text("x")
        project.git("add", ".")
        project.git("commit", "-m", "Add a glaze")

    morning = home.run("report.brief")
    assert "Due today:\n• 15:00 clay-price\n• 17:00 Call the dentist\n\n" in morning
    assert "• clay-price (2 runs; the last)\n  Clay is at 31 euros\n" in morning
    assert "• Write the notes (notes)\n  Wrote 3 pages\n" in morning
    assert "Changed in the code:\n• project: Add a glaze (" in morning
    assert "Bins" not in morning
    assert "Due tomorrow:\n• 00:00 Bins\n• 09:00 clay-price, every day" in home.run(
        "report.brief", "--evening"
    )
