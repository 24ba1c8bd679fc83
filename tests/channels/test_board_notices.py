"""What the board makes a notice of, and what a word in a command is taken for."""

from datetime import UTC, datetime, timedelta

from hermit.channels.chat.commands import parse_command
from hermit.channels.notices import board_notices
from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home


def told(home, days=0):
    home.step()
    with Index(Home.at(home.root)) as index:
        state = read_home(index, cold=True, settle=0.0)
        state.now = datetime.now(UTC) + timedelta(days=days)
        board_notices.announce(state)
    return [each["topic"] for each in home.json("channel.outbox", "--clear")]


def test_a_problem_is_told_once_while_it_lasts_and_again_once_it_comes_back(home):
    for _ in range(2):
        home.card("x", "triage", asignee="me")
        assert told(home) == ["problem"]
        home.card("x", "triage", body="More.", asignee="me")
        assert told(home) == []
        home.card("x", "triage")
        assert told(home) == []


def test_a_card_that_has_long_waited_is_told_of_when_its_parent_is_cancelled(home):
    home.card("parent", "triage")
    home.card("child", parents=["parent"])
    assert told(home) == []
    home.run("card.archive", "parent")
    assert told(home, days=40) == ["stuck"]


def test_a_word_that_is_within_an_id_by_chance_acts_on_no_card(home):
    home.card("fix-snowplough", "review")
    assert "send that whole id" in home.refusal("chat", "--message", "approve no")
    assert "is in done/" in home.run("chat", "--message", "approve snowplough")
    assert parse_command("answer in French please") is None


def test_a_button_reaches_a_card_whose_id_is_a_small_word():
    assert parse_command("/answer later Red").arguments == ("later", "Red")
