from dataclasses import replace
from datetime import timedelta

import pytest

from hermit.model.cards.events import FAILURES, OPERATOR, Event, EventType, Status
from hermit.model.rules.pause import profile_pause_after
from hermit.model.sessions.session import Session
from tests.support.memory_boards import START, Model


@pytest.fixture
def model():
    model = Model()
    model.add("card")
    return model


@pytest.mark.parametrize("failure", sorted(FAILURES))
def test_every_failure_is_retried_and_then_given_up(model, failure):
    model.attempt("card", failure, error="one")
    assert model.status("card") is Status.READY
    model.attempt("card", failure, error="two")
    assert (model.status("card"), model.last("card").event) == (Status.BLOCKED, EventType.GAVE_UP)


def test_the_retry_delay_doubles():
    model = Model(failure_limit=9)
    model.add("card")
    delays = []
    for _ in range(4):
        model.attempt("card", EventType.FAILED)
        delays.append((model.plan().wake_at - model.now).total_seconds())
        assert model.dispatch() == []
    assert delays == [10, 20, 40, 80]


@pytest.mark.parametrize(
    "outcome", [EventType.RATE_LIMITED, EventType.PROFILE_HALTED, EventType.INTERRUPTED]
)
def test_what_is_not_the_cards_fault_neither_counts_nor_ends_a_streak(model, outcome):
    model.attempt("card", EventType.FAILED)
    for _ in range(12):
        model.attempt("card", outcome)
    assert model.status("card") is Status.READY
    model.attempt("card", EventType.FAILED)
    assert model.last("card").event is EventType.GAVE_UP


def test_any_mix_of_attempts_ends_at_max_sessions():
    model = Model(max_sessions=5, violation_limit=99)
    model.add("card")
    for outcome in [EventType.FAILED, EventType.PROTOCOL_VIOLATION] * 2 + [EventType.FAILED]:
        model.attempt("card", outcome)
    assert model.last("card").text == "5 attempts without finishing"


def test_only_the_operators_move_or_reply_resets_the_counts(model):
    model.attempt("card", EventType.FAILED, cost_usd=1.0)
    comment = Event(at=model.now, event=EventType.COMMENTED, by=OPERATOR, text="hm")
    model.log("card", comment, title="Rewritten")
    tally = model.board.cards["card"].tally
    assert (tally.failures, tally.sessions, tally.cost_usd) == (1, 1, 1.0)
    model.log("card", replace(comment, reply=True))
    tally = model.board.cards["card"].tally
    assert (tally.failures, tally.sessions, tally.cost_usd) == (0, 0, 0.0)


def test_a_cards_sessions_together_are_held_to_its_cost_limit(model):
    model.attempt("card", EventType.INTERRUPTED, cost_usd=6.0)
    model.attempt("card", EventType.RATE_LIMITED, cost_usd=4.5)
    assert model.dispatch() == []
    assert (model.status("card"), model.why("card").code) == (Status.BLOCKED, "over_budget")


def ask(model, question, **fields):
    model.attempt("card", EventType.BLOCKED, question=question, **fields)
    status = model.status("card")
    if status is Status.BLOCKED:
        model.move("card", Status.READY)
    return status


def test_the_same_question_twice_is_a_loop_even_after_an_unblock(model):
    assert ask(model, "Which database?") is Status.BLOCKED
    assert ask(model, "which  database") is Status.TRIAGE


def test_a_question_that_the_worker_marks_as_a_repeat_is_a_loop(model):
    ask(model, "Which database?")
    assert ask(model, "What should I store it in?", repeat=True) is Status.TRIAGE


def test_two_different_questions_are_no_loop(model):
    ask(model, "Which database?")
    assert ask(model, "Which database user?") is Status.BLOCKED


def test_the_same_question_about_a_rewritten_card_is_no_loop(model):
    ask(model, "Which database?")
    model.log("card", body="Now with details.")
    assert ask(model, "Which database?") is Status.BLOCKED


def test_blocking_on_a_named_card_waits_for_it(model):
    model.add("other", Status.TRIAGE)
    assert ask(model, "I need the schema", waits_for="other") is Status.TODO
    assert model.dispatch() == []
    model.move("other", Status.DONE)
    assert model.dispatch() == ["card"]


@pytest.mark.parametrize("named", [None, "no-such-card", "card", "child"])
def test_blocking_on_a_dependency_that_cannot_be_waited_for_asks_the_operator(model, named):
    model.add("child", parents=("card",))
    model.attempt("card", EventType.BLOCKED, question="waiting on a dependency", waits_for=named)
    model.wait(10**6)
    assert (model.dispatch(), model.status("card")) == ([], Status.BLOCKED)


def test_blocking_again_and_again_on_finished_cards_comes_to_an_end(model):
    for number in range(10):
        model.add(f"done-{number}", Status.DONE)
        model.attempt("card", EventType.BLOCKED, question="waiting", waits_for=f"done-{number}")
    assert model.last("card").event is EventType.GAVE_UP


@pytest.mark.parametrize(
    "words", ["unknown author", "429 rate limit", "401 billing", "https://example.com/o/r/pull/7"]
)
def test_the_words_of_an_error_or_a_comment_do_not_change_the_schedule(words):
    def story(text):
        model = Model()
        model.add("card")
        model.log("card", Event(at=model.now, event=EventType.COMMENTED, by="claude", text=text))
        model.attempt("card", EventType.FAILED, error=text)
        wake_at = model.plan().wake_at
        model.attempt("card", EventType.FAILED, error=text)
        return wake_at, [(event.event, event.to) for event in model.board.cards["card"].card.log]

    assert story(words) == story("plain")


@pytest.mark.parametrize("outcome", [EventType.COMPLETED, EventType.FAILED, EventType.BLOCKED])
def test_an_outcome_does_not_move_a_card_that_the_operator_has_moved(model, outcome):
    model.dispatch()
    model.move("card", Status.TRIAGE)
    model.end("card", outcome, cost_usd=0.5)
    assert model.status("card") is Status.TRIAGE
    assert model.last("card").cost_usd == 0.5


def test_a_profile_rests_until_the_reset_or_else_for_growing_delays():
    limited = Session(
        id="s", card="c", profile="p", source="x", started_at=START, outcome=EventType.RATE_LIMITED
    )
    reset = START + timedelta(hours=3)
    assert profile_pause_after(replace(limited, retry_at=reset), None, START).until == reset

    now, pause, minutes = START, None, []
    for _ in range(8):
        pause = profile_pause_after(limited, pause, now)
        assert profile_pause_after(limited, pause, now) == pause
        minutes.append((pause.until - now) / timedelta(minutes=1))
        now = pause.until
    assert minutes == [1, 2, 4, 8, 16, 32, 60, 60]


def test_an_agent_that_finished_before_it_read_the_operators_comment_goes_to_review(model):
    model.dispatch()
    claimed = model.board.cards["card"].card.orders_digest
    model.log("card", Event(at=model.now, event=EventType.COMMENTED, by=OPERATOR, text="Stop!"))
    model.end("card", EventType.COMPLETED, orders=claimed)
    assert model.status("card") is Status.REVIEW
    assert model.why("card").cause == "it finished before it could read your last edit or comment"


def test_another_workers_comment_or_a_new_priority_does_not_hold_a_finished_card(model):
    model.dispatch()
    claimed = model.board.cards["card"].card.orders_digest
    model.log(
        "card", Event(at=model.now, event=EventType.COMMENTED, by="shell", text="Hi"), priority=2
    )
    model.end("card", EventType.COMPLETED, orders=claimed)
    assert model.status("card") is Status.DONE
