"""Plans that wait as drafts, and plans that are written down as flows."""

import pytest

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
