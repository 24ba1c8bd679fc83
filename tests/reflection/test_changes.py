"""What a reflection and its triage are shown, and what becomes of a faulty candidate."""

import json
from datetime import timedelta

import pytest

from hermit.model.cards.card import Entry
from hermit.model.cards.events import EventType, Status
from hermit.model.errors import Refusal
from hermit.model.proposals.candidates import Candidate
from hermit.model.sessions.answers import AnswerType, ExpectedAnswer, read_answer
from hermit.model.sessions.transcript import Step, StepKind
from hermit.proposals.from_models import proposal_from
from hermit.reflection.candidate_review import start
from hermit.reflection.cards import has_seen_all, reflect_card, triage_card
from hermit.reflection.code_gate import checked
from hermit.reflection.recent_work import recent_sessions
from hermit.reflection.triggers import ReflectionTrigger
from hermit.store.home import Home
from hermit.store.transaction.draft import Draft
from hermit.store.transaction.transaction import clock
from hermit.tasks.cli.command import reading
from hermit.workers.briefs.reflection import calls_for
from tests.reflection.test_simulated_month import FULL, HOW, plant
from tests.support.agents.messages_api import finish
from tests.support.reflections import REFLECT, YES, script_reflections

ORDERS = "state/routines/orders.yaml"
ROUTINE = "schedule: 0 9 1 1 *\nbody: Check the orders at shop.example\nlate: 2h\n"
IDEA = {"title": "Be patient", "category": "routine", "problem": "It times out."}


def failures(home, count=2):
    """Saves a routine that has failed so often, and returns evidence of that."""
    home.write(ORDERS, ROUTINE)
    for number in range(count):
        at, error = clock() - timedelta(hours=number + 1), f"exit 1: /tmp/{number}: {FULL}"
        failed = {"outcome": EventType.FAILED, "error": error, "summary": "Tried " + "x" * number}
        plant(home, at, "orders", source="routine:orders", **failed)
    home.step()
    with reading() as state:
        return [{"session": each.id, "quote": FULL} for each in recent_sessions(state)][:2]


def reflection(state, pattern=None):
    trigger = ReflectionTrigger("a reason", recent_sessions(state), pattern)
    return Entry.of("reflection-1", Status.DONE, "", reflect_card(state, [trigger]))


def candidate(evidence, **change):
    answer = json.dumps({"candidates": [IDEA | {"evidence": evidence} | change]})
    return read_answer(ExpectedAnswer(shape=AnswerType.CANDIDATES), answer).candidates[0]


def test_a_repeated_failure_is_shown_once_with_its_count_and_its_routine(home):
    failures(home, 9)
    with reading() as state:
        body = reflection(state).card.body
    assert body.count(FULL) == 1 and "This happened 9 times" in body
    assert "> body: Check the orders at shop.example" in body and "max_workers: " in body


def test_a_partial_change_keeps_the_other_keys_and_triage_reads_its_diff(home):
    change = candidate(failures(home), routine={"name": "Orders", "body": "Check the orders"})
    with reading() as state:
        proposal = checked(state, change, reflection(state))
        triage = triage_card(state, proposal)
        assert has_seen_all(state, triage, proposal)
    assert (proposal.routine.schedule, proposal.routine.late) == ("0 9 1 1 *", 7200)
    assert "> -body: Check the orders at shop.example\n> +body: Check the orders\n" in triage.body
    home.write(ORDERS, ROUTINE + "# mine\n")
    home.step()
    with reading() as state:
        assert not has_seen_all(state, triage, proposal)


def test_triage_is_told_that_a_candidate_without_a_change_becomes_a_card(home):
    with reading() as state:
        body = triage_card(state, proposal_from(Candidate(**IDEA), state)).body
    assert "accepting it makes a card" in body and "diff" not in body


def test_no_text_is_replaced_that_the_reflection_has_not_read(home):
    home.write("state/skills/long/SKILL.md", "A step.\n" * 3000)
    evidence = failures(home)
    with reading() as state:
        read = reflection(state)
    assert "did not fit here, so give no exact change for them:\n> skill long" in read.card.body
    home.write(ORDERS, ROUTINE.replace("shop.example", "new.example"))
    home.step()
    changes = {
        "skill": {"name": "long", "content": "x"},
        "routine": {"name": "orders", "body": "x"},
    }
    for kind, change in changes.items():
        with reading() as state, pytest.raises(Refusal, match="without having read"):
            checked(state, candidate(evidence, **{kind: change}), read)


def test_the_tool_calls_of_repeated_work_reach_the_brief_and_not_the_card(home):
    plant(home, clock(), "release", summary=HOW)
    home.step()
    steps = [
        Step(StepKind.CALL, tool="Bash", subject="make whel", row=1),
        Step(StepKind.RESULT, "No such rule", failed=True, row=1),
        Step(StepKind.CALL, tool="Bash", subject="make wheel", row=3),
    ]
    with reading() as state:
        file = Home.at(home.root).session_transcript(recent_sessions(state)[0].id)
        file.parent.mkdir(parents=True)
        file.write_text("".join(json.dumps(each.to_json()) + "\n" for each in steps))
        card = reflection(state, "procedure release").card
    with reading() as state:
        entry = start(Draft(state), card)
        assert calls_for(state, entry).endswith("> (failed) Bash make whel\n> Bash make wheel")
    assert "make wheel" not in card.body


def reflect(claude, home, candidates_for, **verdicts):
    home.configure(default_profile="claude")
    home.add_starter_routines()
    claude.work(*finish())
    script_reflections(claude.api, candidates_for, **verdicts)
    home.run("routine.run", "reflection")
    claude.until_idle()
    return claude.api.requests_with(REFLECT)[-1].results


SLOWER = {"name": "orders", "max_runtime": "1h"}
GOOD = {"routine": SLOWER, "signal": {"measure": "failure_rate", "source": "routine:orders"}}


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"signal": {"measure": "happiness"}}, "happiness"),
        ({"signal": {"measure": "cost", "source": "orders"}}, "no recent session"),
        ({"signal": "fewer errors"}, "`signal` is not JSON"),
        ({"routine": SLOWER | {"schedule": "daily at 8"}}, "schedule"),
        ({"routine": SLOWER | {"prompt": "Wait"}}, "prompt"),
        ({"config": {"max_wrokers": 2}}, "max_workers"),
        ({"category": "reliability"}, "reliability"),
        ({"chat_messages": ["m1"]}, "no message m1"),
    ],
)
def test_a_bad_field_is_a_tool_error_that_the_model_mends(claude, home, fault, words):
    idea = IDEA | GOOD | {"evidence": failures(home)}
    refused, recorded = reflect(claude, home, lambda r: [idea if r.results else idea | fault])
    assert "Candidate 1" in refused and words in refused and "Recorded" in recorded
    assert home.json("proposal.show", "1")["signal"]["measure"] == "failure_rate"


@pytest.mark.long
def test_a_signal_that_is_never_mended_is_left_out(claude, home):
    idea = IDEA | GOOD | {"evidence": failures(home), "signal": {"measure": "happiness"}}
    assert len(reflect(claude, home, lambda request: [idea])) == 3
    assert home.json("proposal.show", "1")["signal"] is None
    assert "without its invalid signal" in home.git("log", "-p", "--", "board")


@pytest.mark.long
def test_triage_stops_a_change_that_loses_something(claude, home):
    idea = IDEA | {"evidence": failures(home), "routine": {"name": "orders", "body": "Be patient"}}
    reflect(claude, home, lambda request: [idea], triage=YES | {"loses_nothing": False})
    (stop,) = home.json("proposal.stopped")
    assert stop["gate"] == "triage" and "loses something" in stop["why"]
