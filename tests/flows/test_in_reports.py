"""How reports, statistics, exports and undo treat a run, and its cards that had no session."""

import csv

import pytest

from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from hermit.web.published.pages import Rendered, render_pages
from tests.support.flows import by_step, run_flow, save_flow


@pytest.fixture
def build(user):
    (user / "source").write_text("one")
    return {"workspace": str(user), "run": "cp source out", "sources": "source", "targets": "out"}


@pytest.mark.long
def test_cards_without_a_session_are_counted_and_exported_as_such(home, build):
    steps = {
        "build": build,
        "list": {"run": "echo a > items"},
        "some": {"parents": ["list"], "each": "list/items", "run": "true"},
        "none": {"parents": ["list"], "each": "list/missing", "run": "true"},
    }
    save_flow(home, "make", steps)
    first = run_flow(home, "make")
    finished_at = {each["id"]: each["at"] for each in home.json("report.brief")["finished"]}
    again = by_step(first)["build"]
    home.run("card.move", again, "todo")
    second = run_flow(home, "make")
    ids = {step: f"{second['id']}-{step}" for step in steps}

    brief = home.json("report.brief")
    assert {each["id"]: each["at"] for each in brief["finished"]}[again] == finished_at[again]
    assert (brief["figures"]["finished"], brief["figures"]["unaided"]) == (5, 5)
    assert sorted(brief["up_to_date"]) == sorted([again, ids["build"]])
    text = home.run("report.brief")
    assert "2 cards up to date" in text and f"{ids['none']}: " in text
    stats = home.json("board.stats")
    assert (stats["up_to_date"], stats["outcomes"]) == (2, {"completed": 5})
    assert "needed no worker" in home.refusal("card.diff", ids["build"])
    assert "needed no worker" in home.run("card.runs", ids["some"])

    cards = home.json("board.export")["cards"]
    assert {each["source"] for card in cards for each in card["sessions"]} == {"flow:make"}
    rows = csv.DictReader(home.run("board.export", "--csv").splitlines())
    row = next(each for each in rows if each["id"] == ids["build"])
    assert row["done_at"] and row["sessions"] == "0"
    with Index(Home.at(home.root)) as index:
        pages = render_pages(read_home(index), lambda name: True)
    assert all(isinstance(page, Rendered) for page in pages)
    assert "has left no file missing" in pages[0].html


@pytest.mark.long
def test_undo_removes_a_run_that_has_not_begun_and_holds_one_that_was_cancelled(home):
    save_flow(home, "two", {"a": {"run": "true"}, "b": {"run": "true", "parents": ["a"]}})
    home.run("flow.two")
    home.run("board.undo")
    assert home.json("flow.runs", "--all") == [] and home.json("flow.list") != []

    ids = by_step(home.json("flow.two"))
    home.run("flow.cancel", "two")
    home.run("board.undo")
    assert [home.folder(id) for id in ids.values()] == ["triage", "triage"]
    home.assert_sound()


@pytest.mark.long
def test_undo_refuses_a_run_whose_card_was_up_to_date(home, build):
    save_flow(home, "make", {"build": build})
    run_flow(home, "make")
    run_flow(home, "make")
    assert "has changed since (up_to_date)" in home.refusal("board.undo")
