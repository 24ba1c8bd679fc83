"""The figures of the reports, on records alone."""

from datetime import UTC, datetime, timedelta

import pytest

from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Event, EventType, Stage, Status
from hermit.model.sessions.session import Session
from hermit.reports.summaries.evolution import sparkline
from hermit.reports.summaries.fragility import fragile_areas
from hermit.reports.summaries.reported_items import without_figures
from hermit.reports.summaries.track_record import figures_of, finish_of, weeks_until

NOW = datetime(2030, 3, 1, 9, tzinfo=UTC)


def entry(*steps, source=None):
    """Each step is `EVENT BY FOLDER`, a minute after the last."""
    maker = "watcher" if source else "operator"
    log = [Event(at=NOW, event=EventType.CREATED, by=maker, to=Status.TODO, id="a", source=source)]
    for number, step in enumerate(steps, 1):
        kind, by, *folder = step.split()
        to = Status(folder[0]) if folder else None
        log.append(Event(at=NOW + timedelta(minutes=number), event=EventType(kind), by=by, to=to))
    return Entry.of("a", Status.DONE, "", Card(title="A", log=tuple(log)))


CLAIM, DONE = "claimed watcher running", "completed claude done"


@pytest.mark.parametrize(
    ("steps", "unaided"),
    [
        ([CLAIM, DONE], True),
        (["commented operator", CLAIM, DONE, "archived operator archived"], True),
        ([CLAIM, "failed claude ready", CLAIM, DONE], True),
        ([CLAIM, DONE, "landing operator ready", CLAIM, "landed watcher done"], True),
        ([CLAIM, "blocked claude blocked", "unblocked operator ready", CLAIM, DONE], False),
        ([CLAIM, "commented operator", DONE], False),
        ([CLAIM, "completed claude review", "approved operator done"], False),
        ([CLAIM, DONE, "moved operator todo", CLAIM, DONE], False),
        (["completed operator done"], None),
        ([CLAIM, "cancelled operator archived"], None),
        ([CLAIM, DONE, "moved operator todo"], None),
    ],
)
def test_a_card_is_unaided_if_the_operator_said_nothing_while_it_was_worked_on(steps, unaided):
    finish = finish_of(entry(*steps))
    assert (finish and finish.unaided) is unaided


@pytest.mark.parametrize("source", ["heartbeat", "discover", "channel:telegram"])
def test_hermits_own_cards_are_not_finished_work(source):
    assert finish_of(entry(CLAIM, DONE, source=source)) is None
    assert finish_of(entry(CLAIM, DONE, source="routine:nightly"))


def session(card="a", outcome="failed", at=NOW, **fields):
    fields = {"profile": "claude", "source": "operator"} | fields
    return Session(
        id=f"{card} {at} {fields}",
        card=card,
        outcome=EventType(outcome),
        started_at=at,
        ended_at=at,
        **fields,
    )


def test_every_session_costs_and_only_attempts_at_the_work_can_fail():
    sessions = [
        session(cost_usd=1),
        session("b", "completed", cost_usd=2),
        session("c", "rate_limited", cost_usd=4),
        session("d", stage=Stage.REVIEW, cost_usd=8),
        session("e", source="reflection", cost_usd=16),
        session("f", source="channel:discord", cost_usd=32),
        session("g", at=NOW - timedelta(days=7), cost_usd=64),
    ]
    before, week = (figures_of(span, [], sessions) for span in weeks_until(NOW, 2))
    assert (week.attempts, week.failure_rate, week.cost.cost_usd) == (2, 0.5, 63)
    assert (before.attempts, before.cost.cost_usd, before.autonomy) == (1, 64, None)


def fragile(sessions):
    return {f"{each.area} {each.name}" for each in fragile_areas(sessions)}


def test_retries_make_a_card_fragile_and_two_cards_what_they_share():
    shared = {"source": "routine:nightly/routine:deps", "changed_files": ("db.py",)}
    assert fragile([session(**shared)]) == set()
    assert fragile([session(**shared)] * 3) == {"card a"}
    failures = [session(**shared), session("b", **shared)]
    assert fragile(failures) == {"routine nightly", "routine deps", "file db.py", "profile claude"}
    assert "profile claude" not in fragile([*failures, *[session("c", "completed")] * 7])


def test_a_sparkline_starts_at_zero_and_shows_gaps():
    assert sparkline([0, 0.01, None, 4, 7]) == "▁▂·▅█"
    assert sparkline([0, None]) == "▁·"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("only 900 MB free on the disk", "only 1.2 kB free on the disk", True),
        ("cron has not checked for 45m", "cron has not checked for 3d", True),
        ("schemas/ has 1 file missing", "schemas/ has 1,200 files missing", True),
        ("board/todo/a.yaml:3: bad", "board/todo/a.yaml:14: bad", True),
        ("$5.10 of the daily $5.00 is spent", "$12.00 of the daily $5.00 is spent", True),
        ("board/todo/a-1.yaml:3: bad", "board/todo/a-2.yaml:3: bad", False),
        ("board/todo/1.yaml:3: bad", "board/todo/2.yaml:3: bad", False),
        ("profile w1 passes on KEY_1", "profile w1 passes on KEY_2", False),
        ("1a2b-fix has waited 3d", "7a2b-fix has waited 3d", False),
    ],
)
def test_figures_do_not_tell_two_findings_apart_and_names_do(one, other, same):
    assert (without_figures(one) == without_figures(other)) is same
