"""Reminders come once, on time, and with no model."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from hermit.model.schedules.reminder import Reminder
from hermit.reminders import job
from tests.support.clones import Hub, converge
from tests.support.simulated_clock import YEAR


def notices(home):
    return [each["text"] for each in home.json("channel.outbox")]


def test_it_comes_once_even_at_night_and_in_a_pause_and_makes_no_card(home, calendar):
    home.configure(timezone="Asia/Tokyo")
    home.run("pause")
    home.run("reminder.add", "Call the dentist", "--at", f"{YEAR}-01-02 03:00")
    home.run("reminder.add", "Call the dentist", "--at", f"{YEAR}-01-02 03:00")
    calendar.run_for(hours=17.99)
    assert notices(home) == [] and len(home.json("reminder.list")) == 1
    calendar.run_for(hours=0.01)
    assert notices(home) == ["Reminder: Call the dentist"]

    commits = home.subjects()
    calendar.jump(days=366)
    assert (len(notices(home)), home.json("reminder.list"), home.subjects()) == (1, [], commits)
    assert home.json("board.show", "--all")["cards"] == []
    home.assert_sound()


def test_a_failed_commit_does_not_send_it_twice(home, calendar, monkeypatch):
    home.write("state/reminders/tea.yaml", f"text: Tea\nat: {YEAR}-01-01 00:00Z\nevery: 1h\n")
    with monkeypatch.context() as patch:
        patch.setattr(job, "rewrite", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            calendar.settle()
    calendar.restart()
    calendar.jump(minutes=10)
    assert notices(home) == ["Reminder: Tea"]


def test_after_an_outage_each_comes_once_and_says_that_it_is_late(home, calendar):
    home.configure(timezone="UTC")
    calendar.settle()
    typed = f"# mine\ntext: Bins\nschedule: 0 19 * * *  # evenings\nsince: {YEAR}-01-01\n"
    home.write("state/reminders/bins.yaml", typed)
    home.write("state/reminders/off.yaml", f"text: Off\nat: {YEAR}-01-02\nenabled: no\n")
    calendar.jump(days=5)
    (late,) = notices(home)
    assert late.startswith("Reminder: Bins\n\nIt was due on ") and "1 January at 19:00" in late
    calendar.run_for(days=2)
    assert notices(home)[1:] == ["Reminder: Bins"] * 2
    assert (home.root / "state/reminders/bins.yaml").read_text().startswith(typed[:-12])


def test_an_interval_of_days_keeps_its_time_when_the_clocks_change():
    berlin = ZoneInfo("Europe/Berlin")
    for month in (3, 10):
        at = datetime(2027, month, 20, 9, tzinfo=berlin).astimezone(UTC)
        reminder = Reminder(text="x", at=at, every=14 * 86400)
        assert reminder.after_sending(at, berlin).at.astimezone(berlin).hour == 9
        just_before = reminder.after_sending(at, berlin).at - timedelta(minutes=1)
        assert reminder.after_sending(just_before, berlin).at == just_before + timedelta(minutes=1)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["x"], "say when"),
        (["x", "--at", "five"], "is not a time"),
        (["x", "--every", "1M"], "use a `schedule`"),
        (["x", "--at", "9am", "--schedule", "daily"], "only one"),
        (["x" * 1001, "--at", "9am"], "1,000 characters"),
        ([" ", "--at", "9am"], "text"),
    ],
)
def test_bad_input_is_refused(home, flags, cause):
    assert cause in home.refusal("reminder.add", *flags)
    assert home.json("reminder.list") == []


def test_an_unreadable_file_is_a_problem_on_the_board_and_can_be_removed(home):
    home.write("state/reminders/tea.yaml", "text: Tea\nat: 17:00\n")
    assert "state/reminders/tea.yaml:2" in home.run("board.show")
    assert "removed" in home.run("reminder.remove", "tea")
    assert "at: 17:00" in home.git("log", "-p")


def test_a_missed_time_outlives_a_later_save_of_the_file(home):
    yesterday = datetime.now(UTC) - timedelta(days=1, minutes=1)
    home.write("state/reminders/a.yaml", f"text: A\nschedule: daily\nsince: {yesterday}\n")
    home.until_idle()
    assert [text[:11] for text in notices(home)] == ["Reminder: A"]


def test_two_clones_keep_their_reminders_of_one_text(home):
    with Hub(home) as hub:
        laptop = hub.clone("laptop")
        home.run("reminder.add", "Call mum", "--at", "in 1h")
        laptop.run("reminder.add", "Call mum", "--at", "in 5h")
        converge(home, laptop)
        assert len(home.json("reminder.list")) == 2


def test_it_goes_to_the_chat_that_asked(home, phone):
    phone.bot["allowed_users"].append(77)
    home.configure(channels={"telegram": phone.bot})
    home.write("state/reminders/a.yaml", "text: Clinic\nat: 2020-01-01\nchat: telegram-user-77\n")
    home.start_watcher()
    assert phone.next().to == 77
