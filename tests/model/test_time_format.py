from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermit.model.errors import Unreadable
from hermit.model.fields.time_format import format_duration, parse_duration, parse_time
from hermit.model.ids import new_card_id
from hermit.model.secrets.redaction import Redactor

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    "typed",
    ["5400", "90m", "1h30m", "1h 30m", "1.5 Hours", "1 hour and 30 min", "PT90M", "1:30:00"],
)
def test_a_duration_takes_the_usual_spellings(typed):
    assert parse_duration(typed) == 5400


@pytest.mark.parametrize("typed", ["soon", "-5m", "1:30", "1 month", "1,5h", "1h30", "9" * 400])
def test_an_unclear_duration_is_refused(typed):
    with pytest.raises(Unreadable):
        parse_duration(typed)


@given(st.integers(0, 10**9))
def test_a_duration_reads_back_as_it_was_written(milliseconds):
    seconds = milliseconds / 1000
    assert parse_duration(format_duration(seconds)) == pytest.approx(seconds)


@pytest.mark.parametrize(
    "typed",
    [
        *("2027-01-13 09:00", "2027-01-13T08:00:00Z", "2027/1/13 9am", "13 Jan 2027 09:00"),
        *("January 13, 2027 9:00", "13.01.2027 09:00", "2027-01-13 10:00 UTC+2"),
    ],
)
def test_a_time_without_a_zone_is_in_the_homes_zone(typed):
    assert parse_time(typed, BERLIN) == datetime(2027, 1, 13, 8, tzinfo=UTC)


@pytest.mark.parametrize(
    "typed", ["01/02/2027", "9am", "Jan 13", "tomorrow", "2027-02-30", "2027-01-13 09:00 CST"]
)
def test_an_ambiguous_or_partial_time_is_refused(typed):
    with pytest.raises(Unreadable):
        parse_time(typed, BERLIN)


@given(st.text())
def test_any_title_makes_a_short_and_harmless_id(title):
    card_id = new_card_id(title)
    assert len(card_id) <= 30
    assert card_id.replace("-", "").isalnum() and card_id.isascii() and card_id[0] != "-"


def test_a_secret_that_holds_another_is_hidden_whole():
    redactor = Redactor(["hunter22", "hunter22-and-more", "1"])
    assert redactor.clean("1: hunter22-and-more, hunter22") == "1: [redacted], [redacted]"
