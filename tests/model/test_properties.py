"""What must hold on any board, whatever its workers and its operator do."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from hermit.model.cards.events import BLAMELESS, FAILURES, QUEUED, EventType, Status
from tests.support.memory_boards import Model

IDS = ["a", "b", "c", "d", "e"]
COUNTED = sorted(FAILURES | {EventType.COMPLETED, EventType.BLOCKED, EventType.PROTOCOL_VIOLATION})
ids = st.sampled_from(IDS)
fields = st.fixed_dictionaries(
    {
        "status": st.sampled_from([Status.TODO, Status.TODO, *Status]),
        "parents": st.lists(ids, max_size=2, unique=True).map(tuple),
        "priority": st.integers(-1, 1),
        "assignee": st.sampled_from([None, None, None, "human", "nobody"]),
        "review": st.booleans(),
    }
)
boards = st.lists(fields, min_size=len(IDS), max_size=len(IDS))
happenings = st.one_of(
    st.tuples(st.just("move"), ids, st.sampled_from(Status)),
    st.tuples(st.just("end"), ids, st.sampled_from(COUNTED + sorted(BLAMELESS))),
    st.tuples(st.just("wait"), ids, st.sampled_from([1, 60, 10**6])),
)


def model_of(cards):
    model = Model(max_workers=2, max_sessions=4)
    for id, card in zip(IDS, cards, strict=True):
        model.add(id, **card)
    return model


@settings(max_examples=300)
@given(boards, st.lists(happenings, max_size=30))
def test_the_plan_is_safe_and_why_agrees_with_it(cards, steps):
    model = model_of(cards)
    board = model.board
    for what, id, value in steps:
        if what == "move":
            model.move(id, value)
        elif what == "wait":
            model.wait(value)
        elif board.cards[id].tally.open_session:
            model.end(id, value, question="why?")

        next_up = {id for id in IDS if model.why(id).code == "ready"}
        claimed = model.dispatch()
        assert set(claimed) == next_up
        for parent in (parent for id in claimed for parent in board.cards[id].card.parents):
            assert board.cards[parent].satisfies_children
        assert len(board.live) <= 2
        assert set(Counter(session.card for session in board.live.values()).values()) <= {1}
        assert all(model.why(id).cause and model.why(id).fix for id in IDS)
        again = model.plan()
        assert (again.claims, again.moves) == ([], {})


@settings(max_examples=200)
@given(boards, st.data())
def test_left_alone_every_board_comes_to_rest(cards, data):
    model = model_of(cards)
    attempts = Counter()
    while claimed := model.dispatch():
        attempts.update(claimed)
        assert max(attempts.values()) <= 4
        for id in claimed:
            outcome, waits_for = data.draw(st.sampled_from(COUNTED)), data.draw(st.none() | ids)
            model.end(id, outcome, question=data.draw(st.text("ab")), waits_for=waits_for)
        model.wait(7200)
    for id in IDS:
        if model.status(id) in QUEUED:
            waits = ("waiting_on_parent", "waiting_on_human", "unknown_assignee", "problem")
            assert model.why(id).code in waits
