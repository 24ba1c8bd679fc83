"""Whether an accepted proposal helped."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from hermit.actions.commands import change
from hermit.model.cards.events import EventType, Stage
from hermit.model.proposals.signal import Measure, Signal, measure
from hermit.model.sessions.session import Session
from hermit.proposals import signals
from hermit.store.home import Home
from hermit.store.layout import ended_session_path
from hermit.store.scan.ended_sessions import ended_since, read_ahead
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock, read_home
from hermit.store.yaml.rendering import render
from tests.support.proposal_files import GUIDANCE, folder_of, propose, steps, told

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
FAILED = {"outcome": EventType.FAILED, "error": "exit 1", "summary": "Disk\n  FULL"}
SIGNAL = "signal: {measure: failure rate, sessions: 2, source: 'routine:backup'}\n"


def session(minute, start=NOON, seconds=10, **fields):
    began = start + timedelta(minutes=minute)
    plain = Session(
        id=f"{began:%Y%m%d-%H%M%S}-abcde",
        card="backup-1",
        profile="shell",
        source="routine:backup/routine:other",
        started_at=began,
        ended_at=began + timedelta(seconds=seconds),
        outcome=EventType.COMPLETED,
    )
    return replace(plain, **fields)


def no_card(session):
    return None


@pytest.mark.parametrize(
    ("what", "earlier", "later", "expected"),
    [
        (Measure.FAILURE_RATE, FAILED, {}, (1, 0, True)),
        (Measure.FAILURE_RATE, {}, {}, (0, 0, False)),
        (Measure.COST, {"cost_usd": 1}, {"cost_usd": 0.8}, (1, 0.8, True)),
        (Measure.COST, {"cost_usd": 1}, {"cost_usd": 0.9}, (1, 0.9, False)),
        (Measure.COST, {}, {"cost_usd": 0.1}, (None, 0.1, False)),
        (Measure.DURATION, {"seconds": 100}, {}, (100, 10, True)),
        (Measure.ERROR, FAILED, {"summary": "no disk full today"}, (1, 0, True)),
        (Measure.ERROR, FAILED, {"denials": ("disk full",)}, (1, 1, False)),
    ],
)
def test_each_measure(what, earlier, later, expected):
    signal = Signal(measure=what, sessions=1, error="disk full")
    found = measure(
        signal, [session(2, **FAILED), session(1, **later), session(-1, **earlier)], NOON, no_card
    )
    assert (found.before, found.after, found.helped) == expected


@pytest.mark.parametrize(
    "other",
    [
        {"source": "routine:backup-2"},
        {"profile": "claude"},
        {"card": "tidy"},
        {"outcome": EventType.RATE_LIMITED},
        {"stage": Stage.REVIEW},
        {"started_at": NOON - timedelta(seconds=1)},
    ],
)
def test_only_matching_sessions_that_began_after_the_change_count(other):
    signal = Signal(measure=Measure.DURATION, source="routine:backup", profile="shell", card="back")
    assert measure(signal, [session(1), session(2, **other)], NOON, no_card).counted == 1


def record(home, *minutes, **fields):
    for minute in minutes:
        ended = session(minute, clock(), **fields)
        home.write(ended_session_path(ended.id), render(ended))
    home.step()


def tick(home, job):
    """Returns how many commits it made."""
    count, place = len(home.subjects()), Home.at(home.root)
    with Index(place) as index:
        while job.tick(read_home(index), lambda work: bool(change(place, work))).busy:
            pass
    return len(home.subjects()) - count


def test_a_fix_that_helps_is_resolved_and_only_the_verdict_is_committed(home):
    job = signals.SignalsJob()
    record(home, -2, -1, **FAILED)
    propose(home, GUIDANCE + SIGNAL)
    assert "failure rate: 100% now" in home.run("proposal.show", "1")
    home.run("proposal.accept", "1")
    record(home, 1)
    assert tick(home, job) == 0
    assert "100% before, 0% after. 1 of 2 sessions" in home.run("proposal.show", "1")
    record(home, 2)
    assert [tick(home, job), tick(home, job)] == [1, 0]
    assert folder_of(home) == "resolved"
    assert told(home) == ["PROP-001 (Tidy up) helped; failure rate: 100% before, 0% after"]
    shown = home.json("proposal.show", "1")["measurement"]
    assert shown == {"before": 1, "after": 0, "counted": 2, "wanted": 2, "helped": True}
    home.assert_sound()


def test_one_that_does_not_help_is_told_once_and_stays_in_force(home):
    record(home, -1, **FAILED)
    propose(home, GUIDANCE + SIGNAL)
    home.run("proposal.accept", "1")
    record(home, 1, 2, **FAILED)
    assert [tick(home, signals.SignalsJob()) for _ in range(2)] == [1, 0]
    (notice,) = told(home)
    assert "did not help; failure rate: 100% before, 100% after" in notice
    assert (folder_of(home), steps(home)[-1]) == ("accepted", "did_not_help")


def test_one_that_became_a_card_is_measured_from_when_that_is_done(home):
    home.run("pause")
    record(home, -1, **FAILED)
    propose(home, SIGNAL)
    card = home.json("proposal.accept", "1")["card"]
    record(home, 0, **FAILED)
    assert home.json("proposal.show", "1")["measurement"]["counted"] == 0
    home.run("card.complete", card)
    record(home, 1, 2)
    tick(home, signals.SignalsJob())
    assert folder_of(home) == "resolved"


@pytest.mark.parametrize(
    ("what", "verdict"), [("failure_rate", "0% before, 0% after"), ("sent back", "50% after")]
)
@pytest.mark.first_case
def test_work_decides_nothing_while_in_review_and_counts_as_sent_back_once_rejected(
    home, what, verdict
):
    def counted():
        return home.json("proposal.show", "1")["measurement"]["counted"]

    record(home, -1)
    propose(home, GUIDANCE + f"signal: {{measure: {what}, sessions: 2}}\n")
    home.run("proposal.accept", "1")
    for id in "ab":
        home.card(id, run="true", review=True)
    home.until_idle()
    assert counted() == 0
    home.run("card.approve", "a")
    home.run("card.reject", "b", "--reason", "Wrong currency")
    home.until_idle()
    home.run("card.approve", "b")
    assert counted() == (2 if what == "sent back" else 1)
    record(home, 1)
    tick(home, signals.SignalsJob())
    assert any(verdict in each for each in told(home))


def test_no_session_is_read_while_no_signal_is_open(home, monkeypatch):
    propose(home, GUIDANCE + SIGNAL)
    monkeypatch.setattr(signals, "read_ahead", lambda *_: pytest.fail("sessions were read"))
    assert tick(home, signals.SignalsJob()) == 0


def test_the_reader_gives_sessions_in_order_and_names_what_it_cannot_read(home):
    record(home, 2, 1, -5 * 24 * 60)
    broken = ended_session_path(f"{clock():%Y%m%d}-000000-zzzzz")
    home.write(broken, "[")
    with Index(Home.at(home.root)) as index:
        ended = ended_since(read_home(index), (clock() - timedelta(days=1)).date())
    first, second = ended.sessions
    assert (first.started_at < second.started_at, ended.unreadable) == (True, [broken])


def test_a_long_history_is_read_a_little_at_a_time(home):
    record(home, 0.1, 0.2, 0.3)
    day = (clock() - timedelta(days=1)).date()
    with Index(Home.at(home.root)) as index:
        state = read_home(index)
        done = [read_ahead(state, day, seconds=0) for _ in range(3)]
        assert (done[0], done[-1], len(ended_since(state, day).sessions)) == (False, True, 3)


def test_real_runs_of_a_routine_resolve_the_proposal_that_mended_it(home):
    home.run("routine.add", "backup", "--every", "1d", "--run", "exit 1")
    home.run("routine.run", "backup")
    home.until_idle()
    propose(home, "routine: {name: backup, every: 1d, run: exit 0}\n" + SIGNAL)
    home.run("proposal.accept", "1")
    for _ in range(2):
        home.run("routine.run", "backup")
        home.until_idle()
    tick(home, signals.SignalsJob())
    assert folder_of(home) == "resolved"
    assert "100% before, 0% after" in home.run("proposal.show", "1")
