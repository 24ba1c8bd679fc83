"""Schedules in plain words, and times to come as people type them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from hermit.model.errors import Refusal
from hermit.model.fields.future_times import read_future_time
from hermit.model.schedules.in_words import coming_time_in_words, timing_in_words

TOKYO = ZoneInfo("Asia/Tokyo")
MONDAY_EVENING = datetime(2027, 1, 4, 18, 0, 30, tzinfo=TOKYO).astimezone(UTC)


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ("0 8 * * mon-fri", "weekdays at 08:00"),
        ("30 9 * * 6,7", "weekends at 09:30"),
        ("0 8,18 * * *", "every day at 08:00 and 18:00"),
        ("0 8 * * 3-3", "Wednesdays at 08:00"),
        ("0 8 * * sun,mon,fri", "Mondays, Fridays and Sundays at 08:00"),
        ("*/15 * * * *", "every 15 minutes"),
        ("0 9-17 * * 1-5", "weekdays, every hour from 09:00 to 17:00"),
        ("@hourly", "every hour"),
        ("@yearly", "the 1st of January at 00:00"),
        ("0 9 2,13,23 * *", "the 2nd, 13th and 23rd of each month at 09:00"),
        ("0 9 1 * mon", "the 1st of each month, and Mondays at 09:00"),
        ("0 9 1-31 * mon", "every day at 09:00"),
        ("0 9 * jul wed", "Wednesdays in July at 09:00"),
        *(
            (each, f"on the schedule `{each}`")
            for each in ("0 9 */2 * mon", "0 9 l * *", "0 9 * * mon#2", "*/7 * * * *")
        ),
    ],
)
def test_a_schedule_in_words(schedule, words):
    assert timing_in_words(schedule, None) == words


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("in 2 minutes", "today at 18:02"),
        ("90m", "today at 19:30"),
        ("19:00", "today at 19:00"),
        ("at 5pm", "tomorrow at 17:00"),
        ("12 a.m.", "tomorrow at 00:00"),
        ("Tomorrow 9.30am", "tomorrow at 09:30"),
        ("mon 17:00", "on Monday 11 January at 17:00"),
        ("on Friday at 09:00", "on Friday 8 January at 09:00"),
        ("2027-01-04 18:00", "today at 18:00"),
        ("2028-03-01T00:00Z", "on Wednesday 1 March 2028 at 09:00"),
    ],
)
def test_a_time_to_come(typed, words):
    moment = read_future_time(typed, MONDAY_EVENING, TOKYO)
    assert coming_time_in_words(moment, MONDAY_EVENING, TOKYO) == words


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        *(
            (each, "is not a time")
            for each in ("5", "25:00", "13pm", "soon", "someday 9am", "", "2028-01-01")
        ),
        ("today 17:00", "has passed"),
        ("2026-01-04 19:00", "has passed"),
    ],
)
def test_a_time_that_is_unclear_or_has_passed_is_refused(typed, cause):
    with pytest.raises(Refusal, match=cause):
        read_future_time(typed, MONDAY_EVENING, TOKYO)
