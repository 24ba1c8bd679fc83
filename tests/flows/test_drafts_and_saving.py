"""Plans that wait as drafts, and plans that are written down as flows."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pytest

from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Event, EventType, Status
from hermit.model.rules.drafted_plans import decided_drafts
from tests.projects.test_plans import by_title, planner
from tests.support.flows import by_step

PIECES = [
    {"name": "notes", "title": "Notes for 2.4", "body": "Not 12.45, nor {{this}}."},
    {"name": "post", "title": "Post", "after": ["notes"], "assignee": "human"},
    {"name": "extra", "title": "Extra"},
]


@pytest.fixture
def drafted(home):
    planner(home, {"pieces": PIECES})
    home.card("big", title="Release 2.4", assignee="bot")
    home.run("card.decompose", "big", "--draft")
    home.until_idle()
    home.configure(max_workers=0)
    return {title: card["id"] for title, card in by_title(home).items()}


@pytest.mark.parametrize("by_hand", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_draft_waits_to_be_edited_and_approving_the_card_releases_it(home, drafted, by_hand):
    notes, post, extra = (drafted[each["title"]] for each in PIECES)
    assert {home.folder(id) for id in ("big", notes, post, extra)} == {"triage"}
    assert "its plan is a draft" in home.why("big")["cause"]
    home.file_of(extra).unlink()
    home.run("card.edit", post, "--title", "Post it")
    home.step()
    home.move("big", "todo") if by_hand else home.run("card.approve", "big")
    if by_hand:
        home.until_idle()
    assert [home.folder(id) for id in (notes, post, "big")] == ["ready", "todo", "todo"]
    assert (home.json("card.show", "big")["parents"], home.problems()) == ([notes, post], [])


@pytest.mark.long
def test_rejecting_the_card_cancels_its_draft(home, drafted):
    home.run("card.reject", "big", "--reason", "no")
    assert {home.folder(drafted[each["title"]]) for each in PIECES} == {"archived"}


def test_a_plan_is_saved_as_a_flow_with_parameters(home, drafted):
    assert "waits for approval" in home.refusal("flow.save", "big")
    home.run("card.approve", "big")
    assert "would change nothing" in home.refusal("flow.save", "big", "--param", "version=9")
    assert "own commands" in home.refusal("flow.save", "big", "--name", "list")
    saved = home.json("flow.save", "big", "--name", "release", "--param", "version=2.4")
    assert saved["steps"]["post"]["parents"] == ["notes"] and len(saved["steps"]) == 4
    ids = by_step(home.json("flow.release", "--version", "3.0"))
    notes, whole = home.json("card.show", ids["notes"]), home.json("card.show", [*ids.values()][-1])
    assert (notes["title"], notes["assignee"]) == ("Notes for 3.0", "bot")
    assert notes["body"].startswith("Not 12.45, nor {{this}}.\n\nThis is one part of a larger job.")
    assert (whole["title"], len(whole["parents"])) == ("Release 3.0", 3)
    home.assert_sound()


def test_a_fan_out_is_saved_once_and_parameters_are_kept(home, user):
    (user / "dir").mkdir()
    (user / "dir/list").write_text("a\nb\n")
    home.card("x", title="Scan", assignee="human", workspace="~/dir")
    home.card("many", title="Fix {{item}}", parents=["x"], each="x/list", assignee="human")
    home.card("gone", assignee="human")
    home.card("end", title="End", parents=["many", "gone"], params={"to": "me"}, run='echo "$to"')
    home.step()
    home.run("card.complete", "x")
    home.run("card.archive", "gone")
    home.step()
    assert len(home.json("card.show", "end")["parents"]) == 4
    saved = home.json("flow.save", "end", "--name", "job")
    assert [*saved["steps"]] == ["scan", "fix-item", "end"]
    fix = saved["steps"]["fix-item"]
    assert (fix["title"], fix["each"]) == ("Fix {{item}}", "scan/list")
    assert saved["params"] == {"to": {"help": "", "default": "me"}}


@pytest.mark.long
def test_the_pieces_of_a_piece_are_saved_too(home):
    planner(home, {"pieces": [{"name": n, "title": n, "assignee": "human"} for n in "ab"]})
    home.card("big", assignee="human")
    home.run("card.decompose", "big")
    home.until_idle()
    home.run("card.decompose", by_title(home)["a"]["id"])
    home.until_idle()
    steps = home.json("flow.save", "big", "--name", "job")["steps"]
    assert sorted(len(each.get("parents", ())) for each in steps.values()) == [0, 0, 0, 2, 2]


def test_a_piece_that_is_held_again_is_not_released_with_its_draft():
    at = datetime(2026, 1, 1, tzinfo=UTC)
    event = partial(Event, at=at, to=Status.TRIAGE)
    created = event(event=EventType.CREATED, by="bot", source="big", drafted=True)
    held = event(event=EventType.NEEDS_APPROVAL, by="watcher")

    def released(*log):
        piece = Entry.of("piece", Status.TRIAGE, "", Card(title="Piece", log=log))
        whole = Entry.of("big", Status.TODO, "", Card(title="Big"))
        return [*decided_drafts(Board(cards={"piece": piece, "big": whole}))]

    assert released(created, replace(held, drafted=True)) == ["big"]
    assert released(created, held) == []


@pytest.mark.long
def test_approving_a_draft_releases_a_piece_that_it_names_as_held(home):
    piece = {"name": "a", "title": "part", "assignee": "bot"}
    planner(home, {"pieces": [piece]}, may_assign=["planner"])
    home.card("big")
    home.run("card.decompose", "big", "--draft")
    home.until_idle()
    assert "the assignee bot" in home.why("big")["cause"]
    home.run("card.approve", "big")
    assert by_title(home)["part"]["status"] == "ready"
