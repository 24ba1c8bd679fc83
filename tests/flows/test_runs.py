"""Starting a flow by its command, and showing and cancelling the run."""

import json
import subprocess
import sys

import pytest

from tests.flows.test_files import RELEASE
from tests.support.clones import Hub, sync
from tests.support.flows import by_step, run_flow, save_flow
from tests.support.rig import wait_for


def test_a_flow_is_a_listed_command_with_help_and_completion(home):
    home.write("state/flows/release.yaml", RELEASE)
    assert "flow.release" in home.run("--list") and "Cut a release" in home.run("flow.list")
    assert "The new version. Required." in home.run("flow.release", "--help")
    assert home.run("--complete", "--", "hermit", "flow.re") == "flow.release\n"
    assert home.run("--complete", "--", "hermit", "flow.release", "--v") == "--version\n"
    assert "needs a value for version (The new version)" in home.refusal("flow.release")
    assert "(did you mean --version?)" in home.refusal("flow.release", "--verison", "1")
    assert "└─ publish" in home.run("flow.show", "release")


def test_invoke_adds_all_the_cards_in_one_commit_and_an_edit_does_not_reach_them(home):
    file = home.write("state/flows/release.yaml", RELEASE)
    home.configure(max_workers=0)
    commits = len(home.subjects())
    invoke = (sys.executable, "-m", "invoke")
    words = ("flow.release", "--version", "2.4", "--json")
    run = json.loads(home.spawn(*words, program=invoke, stdout=subprocess.PIPE).communicate()[0])
    ids = by_step(run)
    assert [subject.split(";")[0] for subject in home.subjects()[commits:]] == [
        f"{run['id']}: started, 3 cards"
    ]
    file.write_text(RELEASE.replace("Write", "Burn"))
    home.step()
    notes, publish = home.json("card.show", ids["notes"]), home.json("card.show", ids["publish"])
    assert (notes["title"], notes["review"]) == ("Write the notes for 2.4", True)
    assert (publish["title"], publish["parents"]) == ("publish", [ids["notes"], ids["build"]])
    assert f"FLOWS (1)\n  {run['id']}: waiting · 0 of 3 done · $0.00" in home.run("board.show")
    home.assert_sound()


def test_a_dry_run_draws_the_graph_and_changes_nothing(home):
    home.write("state/flows/release.yaml", RELEASE)
    home.step()
    before = home.subjects()
    printed = home.run("flow.release", "--version", "2.4", "--dry-run")
    assert "notes [run] Write the notes for 2.4\n└─ publish" in printed
    assert (home.subjects(), home.json("flow.runs")) == (before, [])


def test_a_parameter_stays_text_and_reaches_only_the_command_that_names_it(home, user):
    value = "\"; touch hacked; $(touch hacked) {{other}} \\ '\nsecond: line"
    run = 'printf %s "$value" > got; env > run.env'
    step = {
        "title": "Say {{value}} \\{{value}}",
        "run": run,
        "verify": 'test "${other}" = x && env > verify.env',
    }
    params = {"value": {}, "other": {"default": "x"}, "unused": {"default": "y"}}
    (user / "dir").mkdir()
    save_flow(home, "say", {"a": step | {"workspace": "~/dir"}}, params=params)
    (card,) = run_flow(home, "say", "--value", value)["cards"]
    assert (card["status"], card["title"]) == ("done", f"Say {value} {{{{value}}}}")
    assert (user / "dir/got").read_text() == value and not (user / "dir/hacked").exists()

    def names(file):
        lines = (user / "dir" / file).read_text().splitlines()
        return {line.partition("=")[0] for line in lines} & params.keys()

    assert (names("run.env"), names("verify.env")) == ({"value"}, {"other"})


def test_a_secret_is_no_parameter(home):
    home.write("state/secrets.env", "SHOP_TOKEN=made-up-token-4711-abcdef\n")
    save_flow(home, "say", {"a": {"run": 'echo "$word"'}}, params={"word": {}})
    assert "secret" in home.refusal("flow.say", "--word", "made-up-token-4711-abcdef")
    assert home.json("flow.runs") == []


def test_one_command_cancels_a_run_and_ends_its_worker(home):
    steps = {"a": {"run": "true"}, "b": {"parents": "a", "run": "sleep 600"}, "c": {"parents": "b"}}
    save_flow(home, "slow", steps)
    ids = by_step(home.json("flow.slow"))
    home.start_watcher()
    wait_for(lambda: home.folder(ids["b"]) == "running" and home.workers())
    assert home.json("flow.runs")[0]["state"] == "running"
    run = home.json("flow.cancel", "slow")
    assert run["state"] == "cancelled"
    assert [card["status"] for card in run["cards"]] == ["done", "archived", "archived"]
    wait_for(lambda: not home.workers(), "the worker to end")
    assert "nothing to cancel" in home.refusal("flow.cancel", run["id"])


def test_a_run_is_found_in_the_archive_and_after_a_rename(home):
    save_flow(home, "pair", {"a": {"assignee": "human"}, "b": {"assignee": "human"}})
    run = home.json("flow.pair")
    a, b = by_step(run).values()
    home.file_of(b).rename(home.file_of(b).with_name("mine.yaml"))
    home.step()
    home.run("card.complete", a)
    home.run("card.archive", a)
    assert {card["id"] for card in home.json("flow.runs")[0]["cards"]} == {a, "mine"}
    again = home.json("flow.pair")["id"]
    home.run("flow.cancel", again)
    assert [each["id"] for each in home.json("flow.runs", "--all")] == [again, run["id"]]
    assert home.json("flow.show", again)["state"] == "cancelled"


@pytest.mark.long
def test_a_pulled_flow_waits_for_approval(home):
    with Hub(home) as hub:
        laptop = hub.clone("laptop")
        save_flow(laptop, "new", {"a": {"run": "true"}})
        laptop.step()
        sync(laptop, home)
    assert "waits for approval" in home.refusal("flow.new")
    assert "waits for approval" in home.refusal("flow.show", "new")
    assert "waits for approval" in home.refusal(
        "routine.add", "r", "--every", "1d", "--flow", "new"
    )
    assert "state/flows/new.yaml" in home.run("home.pulled")
    home.run("home.approve")
    assert home.json("flow.new")["state"] == "waiting"


@pytest.mark.long
def test_a_flow_says_that_it_starts_without_a_pulled_change(home):
    save_flow(home, "job", {"old": {"run": "true"}})
    home.step()
    with Hub(home) as hub:
        laptop = hub.clone("laptop")
        save_flow(laptop, "job", {"new": {"run": "true"}})
        laptop.step()
        sync(laptop, home)
    assert "This is the earlier version" in home.run("flow.job")
    assert [*by_step(home.json("flow.runs")[0])] == ["old"]


def test_a_parameter_of_one_letter_is_shown_with_the_flag_that_works(home):
    save_flow(home, "job", {"a": {"title": "Take {{n}}"}}, params={"n": {}})
    assert "hermit flow.job -n VALUE" in home.run("flow.list")
    assert home.json("flow.job", "-n", "3")["cards"][0]["title"] == "Take 3"


def test_a_value_from_a_file_that_a_step_copies_is_a_secret(home, project):
    project.commit({".gitignore": "local.conf\n"})
    (project.root / "local.conf").write_text("API_TOKEN=k8Jq2mZx7Lw4Rv9Tn3Yb\n")
    step = {"workspace": "worktree", "copy": "local.conf", "run": 'echo "$key"'}
    save_flow(home, "job", {"a": step}, params={"key": {}})
    assert "secret" in home.refusal("flow.job", "--key", "k8Jq2mZx7Lw4Rv9Tn3Yb")
