"""Schedules and slots, with time passed in."""

import calendar
from datetime import UTC, datetime, timedelta
from itertools import islice
from random import Random
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import from_json, to_json
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.schedule import Cron, cron_times
from hermit.model.settings.active_hours import Hours, next_within
from hermit.routines.slots import Cursor, Slot, SlotResult, cursor_for, due

NEW_YORK, BERLIN = ZoneInfo("America/New_York"), ZoneInfo("Europe/Berlin")


def at(text, zone=UTC):
    return datetime.fromisoformat(text).replace(tzinfo=zone).astimezone(UTC)


def times(schedule, after, count, zone=NEW_YORK):
    found = islice(cron_times(schedule, at(after, zone), zone), count)
    return [f"{each.astimezone(zone):%d %H:%M%z}" for each in found]


def test_a_repeated_time_comes_once_and_a_skipped_one_when_the_gap_ends():
    assert times("30 1 * * *", "2026-11-01", 2) == ["01 01:30-0400", "02 01:30-0500"]
    assert times("30 2 * * *", "2027-03-14", 2) == ["14 03:00-0400", "15 02:30-0400"]
    gap = ["14 01:40-0500", "14 03:00-0400", "14 03:20-0400"]
    assert times("*/20 * * * *", "2027-03-14 01:30", 3) == gap


@pytest.mark.parametrize(
    "typed",
    [
        "0 0 30 2 *",
        "61 * * * *",
        "* * * *",
        "* * * * * *",
        "R * * * *",
        "at nine",
        "*/0 * * * *",
        "@reboot",
    ],
)
def test_an_impossible_schedule_cannot_be_read(typed):
    with pytest.raises(Unreadable):
        Cron().parse(typed, None)


@pytest.mark.parametrize(
    "typed", ["0 0 29 2 *", "0  9 * * MON-FRI", "Daily", "@weekly", "0 0 L * *"]
)
def test_a_rare_or_loosely_typed_schedule_has_times(typed):
    found = cron_times(Cron().parse(typed, None), at("2027-01-01"), UTC)
    assert len(set(islice(found, 3))) == 3


@pytest.mark.parametrize("start", ["2026-10-15", "2027-03-01"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"schedule": "30 1 * * *"}, 30),
        ({"schedule": "30 2 * * *"}, 30),
        ({"every": 6 * 3600}, 120),
    ],
)
def test_a_month_with_restarts_and_a_clock_change_fires_each_slot_once(
    fields, expected, seed, start
):
    random, routine, now = Random(seed), Routine(**fields), at(start, NEW_YORK)
    cursor, fired, end = cursor_for(routine, None, now, now), [], now + timedelta(days=30)
    while now <= end:
        slot, skipped, upcoming = due(routine, cursor, now, NEW_YORK)
        assert skipped is None
        if slot:
            fired.append(slot)
            cursor = cursor.after(Slot(at=slot, result=SlotResult.FIRED, card="x"))
        cursor = cursor_for(routine, from_json(Cursor, to_json(cursor)), now, now)
        downtime = timedelta(minutes=random.choice([0, 0, 1, 59, 170]))
        early = now + timedelta(minutes=random.randrange(1, 900))
        now = (
            min(early, upcoming + downtime) if now == end else min(early, upcoming + downtime, end)
        )
    assert len(set(fired)) == len(fired) == expected


@pytest.mark.parametrize(
    ("fields", "now", "fires", "skips"),
    [
        ({"schedule": "0 9 * * *"}, "2027-01-01 20:59", "2027-01-01 09:00", 0),
        ({"schedule": "0 9 * * *"}, "2027-01-01 21:01", None, 1),
        ({"schedule": "0 9 * * *", "late": 60}, "2027-01-01 09:02", None, 1),
        ({"schedule": "0 9 * * mon"}, "2027-01-04 21:01", None, 1),
        ({"schedule": "0 * * * *"}, "2027-01-02 00:20", "2027-01-02 00:00", 23),
        ({"schedule": "0 * * * *"}, "2027-01-02 00:40", None, 24),
        ({"schedule": "* * * * *"}, "2028-01-01 00:00:10", "2028-01-01 00:00", 999),
    ],
)
def test_missed_slots_collapse_into_one_within_late(fields, now, fires, skips):
    routine, start = Routine(**fields), at("2027-01-01")
    slot, skipped, _ = due(routine, cursor_for(routine, None, start, start), at(now), UTC)
    assert (slot, skipped.count if skipped else 0) == (fires and at(fires), skips)


def test_a_clock_that_is_set_back_repeats_nothing():
    routine, start = Routine(schedule="0 * * * *"), at("2027-01-01 12:00")
    earlier = at("2027-01-01 10:00")
    cursor = cursor_for(routine, cursor_for(routine, None, start, start), start, earlier)
    assert due(routine, cursor, earlier, UTC) == (None, None, at("2027-01-01 13:00"))


@pytest.mark.parametrize(
    ("hours", "now", "then"),
    [
        ("08:00 to 23:00", "01 07:00", "01 08:00"),
        ("8-23", "01 23:00", "02 08:00"),
        ("10pm-6am", "01 23:30", "01 23:30"),
        ("22:00-06:00", "01 05:59", "01 05:59"),
        ("22:00-06:00", "01 06:00", "01 22:00"),
        ("00:00-24:00", "01 03:00", "01 03:00"),
        ("Always", "01 03:00", "01 03:00"),
    ],
)
def test_active_hours_are_in_the_homes_zone_and_may_cross_midnight(hours, now, then):
    moment = next_within(Hours().parse(hours, None), at(f"2027-01-{now}", BERLIN), BERLIN)
    assert moment == at(f"2027-01-{then}", BERLIN)


def random_field(random, low, high, names=()):
    def part():
        first = random.randint(low, high)
        last = random.choice([first, random.randint(first, high)])
        step = random.choice(["", "", f"/{random.randint(1, 9)}"])
        if last - low < len(names) and random.random() < 0.3:
            ends = [random.choice([names[each - low], each]) for each in (first, last)]
            return f"{ends[0]}-{ends[1]}{step}"
        return random.choice([f"{first}", f"{first:02}", f"{first}-{last}{step}", f"{first}{step}"])

    listed = ",".join(part() for _ in range(random.randint(1, 3)))
    return random.choice(["*", f"*/{random.randint(1, 9)}", listed, listed])


def test_a_schedule_means_what_it_does_to_a_second_library_that_follows_crontab():
    random, start = Random(5), datetime(2027, 1, 1)  # noqa: DTZ001
    months = [name.lower() for name in calendar.month_abbr[1:]]
    days = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
    bounds = [(0, 59), (0, 23), (1, 28), (1, 12, months), (0, 7, days)]
    drawn = (" ".join(random_field(random, *each) for each in bounds) for _ in range(300))
    for schedule in ["0 14-14 * * *", "0 8 * * 3-3", "0 0 */2 * mon", *drawn]:
        ours = cron_times(Cron().parse(schedule, None), start.replace(tzinfo=UTC), UTC)
        theirs = (each.replace(tzinfo=UTC) for each in CronSim(schedule, start))
        assert list(islice(ours, 8)) == list(islice(theirs, 8)), schedule
