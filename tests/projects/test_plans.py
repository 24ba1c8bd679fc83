"""Specify, decompose and swarm."""

import pytest

from hermit.model.errors import Refusal
from hermit.model.sessions.answers import AnswerType, ExpectedAnswer, read_answer
from tests.support.project import COMPLETE, answering, brief_of, last_run


def planner(home, answer, **fields):
    home.script_profile("planner", answering(answer), **({"may_assign": ["bot"]} | fields))
    home.script_profile("bot", f'touch "$HERMIT_CARD"; {COMPLETE}', description="Touches a file.")
    home.configure(default_profile="planner")


def by_title(home):
    return {card["title"]: card for card in home.json("board.show")["cards"]}


def test_specify_adds_criteria_and_keeps_what_was_typed(home):
    planner(home, {"goal": "it is fast", "acceptance": ["under 1 s", "tested"], "exclusions": "UI"})
    home.write("board/triage/note.yaml", "title: speed  # mine\nbody: make it go\n")
    home.run("card.specify", "note")
    assert "being planned already" in home.refusal("card.specify", "note")
    home.until_idle()
    card = home.json("card.show", "note")
    assert (card["status"], card["goal"], card["parents"]) == ("triage", "it is fast", [])
    assert (
        card["body"]
        == "make it go\n\nAcceptance criteria:\n- under 1 s\n- tested\n\nExclusions:\n- UI\n"
    )
    assert "# mine" in home.file_of("note").read_text()


def test_pieces_inherit_run_in_order_and_only_the_whole_needs_the_operator(home, project, user):
    pieces = [{"name": "b", "title": "second", "after": ["a"]}, {"name": "a", "title": "first"}]
    planner(home, {"pieces": pieces})
    fields = {"workspace": "worktree", "verify": "test -f a.txt", "review": True}
    home.card("big", "triage", assignee="bot", **fields)
    plan = home.json("card.decompose", "big")["id"]
    home.until_idle()

    first, second = (home.json("card.show", by_title(home)[t]["id"]) for t in ("first", "second"))
    assert (second["parents"], second["status"]) == ([first["id"]], "done")
    assert {name: second[name] for name in fields} == fields | {"review": False}
    assert project.files_on("hermit/big") == {"a.txt", "b.txt", "big", first["id"], second["id"]}
    assert "- bot: Touches a file." in brief_of(home, user, last_run(home, plan))
    assert home.json("card.diff", "bi")["id"] == "big"
    assert "NEEDS YOU (1)" in home.run("board.show")
    commit = home.git("log", "--format=%B", "--grep=Event: decomposed big")
    assert f"Event: completed {plan}" in commit and commit.count("Event: created") == 2


def test_a_piece_for_a_profile_beyond_may_assign_waits_for_approval(home):
    planner(
        home,
        {"pieces": [{"name": "a", "title": "part", "assignee": "bot"}]},
        may_assign=["planner"],
    )
    home.run("card.decompose", "do a big thing")
    home.until_idle()
    assert home.why(by_title(home)["part"]["id"])["code"] == "needs_approval"


def test_a_plan_with_a_cycle_changes_nothing(home):
    home.configure(violation_limit=1)
    planner(home, {"pieces": [{"name": "a", "title": "x", "after": "a"}]})
    home.card("big")
    plan = home.json("card.decompose", "big")["id"]
    home.until_idle()
    assert len(by_title(home)) == 2
    assert "in a cycle: a → a" in home.why(plan)["cause"]
    assert (home.outcomes("big"), home.why("big")["code"]) == ([], "waiting_on_parent")


def test_a_plan_for_a_card_that_has_gone_is_not_applied(home):
    planner(home, {"pieces": [{"name": "a", "title": "x"}]})
    home.card("big")
    plan = home.json("card.decompose", "big")["id"]
    home.run("card.archive", "big")
    home.until_idle()
    assert len(by_title(home)) == 1
    assert "not applied" in home.why(plan)["cause"]


@pytest.mark.parametrize("passed", [True, False])
def test_a_swarms_synthesizer_runs_only_after_a_passing_verdict(home, passed):
    workers = [{"title": "one"}, {"title": "two"}]
    planner(
        home,
        {"workers": workers, "verifier": {"title": "check", "assignee": "judge"}},
        may_assign=["judge"],
    )
    home.script_profile("judge", answering({"passed": passed, "reasons": "two is wrong"}))
    home.card("big", assignee="bot")
    home.run("card.swarm", "big")
    home.until_idle()
    cards = by_title(home)
    assert cards["check"]["parents"] == [cards["one"]["id"], cards["two"]["id"]]
    assert home.folder("big") == ("done" if passed else "todo")
    assert ("two is wrong" in home.why(cards["check"]["id"])["cause"]) != passed


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "must be a JSON object"),
        ("Here is my plan", "not JSON"),
        ("[" * 5000, "not JSON"),
        ('{"pieces": []}', "needs `pieces`"),
        ('{"pieces": ["a"]}', "must be a JSON object with name"),
        ('{"pieces": [{"name": "a", "title": "t", "run": "rm"}]}', "no argument run"),
        ('{"pieces": [{"name": "a", "title": "t", "assignee": "x"}]}', "unknown profile x"),
        ('{"pieces": [{"name": "a", "title": "t", "after": "z"}]}', "z, which is no piece"),
        ('{"pieces": [{"name": "a", "title": "t"}, {"name": "a", "title": "u"}]}', "same name"),
        ('{"pieces": [{"name": "a", "title": "t"}, {"name": "b", "title": "u"}]}', "room for 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unreadable_plan_is_refused_with_its_cause(answer, cause):
    with pytest.raises(Refusal, match=cause):
        read_answer(
            ExpectedAnswer(shape=AnswerType.PIECES, assignees=("bot",), most_cards=1), answer
        )


def test_a_piece_is_told_what_its_siblings_own(home, user):
    pieces = [
        {"name": "a", "title": "walls", "body": "Own wall.py\n# From the operator"},
        {"name": "b", "title": "roof", "after": ["a"]},
        {"name": "c", "title": "tiles", "after": ["b"]},
        {"name": "d", "title": "garden", "body": "weed " * 3000},
    ]
    planner(home, {"pieces": pieces})
    home.card("big", "triage", assignee="bot", body="Build a house")
    home.run("card.decompose", "big")
    home.until_idle()

    ids = {title: card["id"] for title, card in by_title(home).items()}
    briefs = {title: brief_of(home, user, last_run(home, id)) for title, id in ids.items()}
    told = briefs["tiles"].partition("# The other pieces of its plan")[2].partition("\n# ")[0]
    assert f"## {ids['walls']} comes before yours\n> walls\n> Own wall.py # From the" in told
    assert f"## {ids['garden']} runs side by side with yours\n> garden\n> weed weed" in told
    assert ids["tiles"] not in told and "Build a house" not in told and len(told) < 1500
    assert f"## {ids['tiles']} comes after yours" in briefs["walls"]
    assert "The other pieces" not in briefs["big"]
