"""Steps with `each`, which become one card for each item."""

import pytest

from tests.support.flows import by_step, run_flow, save_flow


def titles(run, step):
    return [card["title"] for card in run["cards"] if card["step"] == step]


def test_a_list_a_parameter_and_a_glob_fan_out_at_the_start(home, user):
    (user / "docs").mkdir()
    for name in ("b [1].md", "a.md", "c.txt"):
        (user / "docs" / name).write_text(name)
    steps = {
        "listed": {"each": ["x", 2, "x"]},
        "given": {"each": "{{regions}}", "title": "To {{item}} of {{regions}}"},
        "found": {"each": "*.md", "workspace": "~/docs", "sources": "{{item}}"},
        "last": {"parents": ["listed", "found"]},
    }
    save_flow(home, "many", steps, params={"regions": {}})
    run = home.json("flow.many", "--regions", "eu, {{item}},")
    assert titles(run, "listed") == ["listed x", "listed 2"]
    assert titles(run, "given") == ["To eu of eu, {{item}},", "To {{item}} of eu, {{item}},"]
    assert titles(run, "found") == ["found a.md", "found b [1].md"]
    assert len(run["cards"][-1]["parents"]) == 4
    assert "has not succeeded before" in home.why(by_step(run)["found"])["cause"]


def test_too_many_items_start_nothing(home):
    save_flow(home, "many", {"a": {}, "b": {"each": "names", "max_items": 2}}, params={"names": {}})
    assert "b: `each` has 3 items, and `max_items` is 2" in home.refusal(
        "flow.many", "--names", "a,b,c"
    )
    assert home.json("board.show")["cards"] == []


def test_the_lines_of_a_parents_artifact_fan_out_and_the_child_waits_for_all(home, user):
    steps = {
        "scan": {"run": r"printf 'one\r\n\n$(touch x); two\n' > list.txt"},
        "fix": {"parents": "scan", "each": "scan/list.txt", "run": 'echo "$item" >> ~/dir/seen'},
        "sum": {"parents": "fix", "run": "sort ~/dir/seen > ~/dir/sum"},
    }
    (user / "dir").mkdir()
    for step in ("fix", "sum"):
        steps[step]["workspace"] = "~/dir"
    save_flow(home, "sweep", steps)
    assert "at most 200 cards" in " ".join(home.run("flow.sweep", "--dry-run").split())
    run = run_flow(home, "sweep")
    assert (run["state"], len(run["cards"])) == ("done", 5)
    assert set((user / "dir/sum").read_text().splitlines()) == {"one", "$(touch x); two"}
    home.assert_sound()


def test_a_late_fan_out_over_its_bound_waits_for_the_operator(home, user):
    (user / "dir").mkdir()
    (user / "private").write_text("not for the board\n")
    (user / "dir/link").symlink_to(user / "private")
    (user / "dir/list").write_text("a\nb\n")
    steps = {
        "scan": {"assignee": "human", "workspace": "~/dir"},
        "many": {"parents": "scan", "each": "scan/list", "max_items": 1, "assignee": "human"},
        "linked": {"parents": "scan", "each": "scan/link"},
        "none": {"parents": "scan", "each": "~/dir/*.pdf"},
    }
    save_flow(home, "sweep", steps)
    ids = by_step(home.json("flow.sweep"))
    home.run("card.complete", ids["scan"])
    home.step()
    assert "has 2 items, and `max_items` is 1" in home.why(ids["many"])["cause"]
    assert "has left no file link" in home.why(ids["linked"])["cause"]
    assert home.why(ids["none"])["cause"] == "it has fanned out into 0 cards"
    assert home.json("flow.runs")[0]["state"] == "failed"
    file = home.file_of(ids["many"])
    file.write_text(file.read_text().replace("max_items: 1", "max_items: 2"))
    home.run("card.unblock", ids["many"])
    home.step()
    assert titles(home.json("flow.runs")[0], "many") == ["many {{item}}", "many a", "many b"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"each": ["x" * 900], "body": "{{item}}" * 2_000}, "over the limit of 1 MB"),
        ({"each": "~/*{1..5000}"}, "cannot be used"),
        ({"each": "docs/*.md", "run": "true"}, "a scratch folder starts empty"),
    ],
)
def test_a_fan_out_that_is_refused_holds_up_no_other_card(home, keys, cause):
    home.card("many", **keys)
    home.card("fine", each=["a"], assignee="human")
    home.step()
    home.step()
    assert (home.folder("many"), home.folder("fine")) == ("blocked", "done")
    assert cause in home.why("many")["cause"]
    assert len(home.json("board.show")["cards"]) == 3


def test_no_two_steps_share_an_id(home):
    save_flow(home, "many", {"a_b": {}, "a-b": {}})
    run = home.json("flow.many")
    assert [*by_step(run).values()] == [f"{run['id']}-a-b-step{number}" for number in (1, 2)]
    save_flow(home, "many", {"test": {"each": ["x"]}, "test-1": {}})
    assert "test-1: the cards of test, which has `each`" in home.refusal("flow.many")
