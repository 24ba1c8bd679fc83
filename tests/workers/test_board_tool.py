"""The workers' `board` tool."""

from hermit.actions.worker_calls import list_cards
from hermit.model.sessions.tools import Board
from hermit.tasks.cli.command import reading


def test_it_lists_the_open_cards_and_finds_done_ones_by_a_search(home):
    home.card("earlier", "done")
    home.card("waiting", assignee="human")
    home.step()
    with reading() as state:
        listed, found = (list_cards(state, Board(search=text)) for text in (None, "earl"))
    assert "todo/waiting" in listed and "earlier" not in listed and "1 done" in listed
    assert "done/earlier" in found
