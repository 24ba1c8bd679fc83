"""The dev pack's flows. A bug fix's test must fail before the fix, and pass after it."""

import shutil

import pytest

from hermit.builtin_packs.dev.verified import verified_work
from hermit.model.errors import Refusal
from hermit.packs.sources import BUILT_IN
from tests.support.flows import by_step, run_flow
from tests.support.project import COMPLETE, Project, brief_of, last_run
from tests.support.rig import wait_for
from tests.support.team import team as team

SUITE = "sh -e suite.sh"
FILES = {"total": "3\n", "suite.sh": "test -f total\n"}
ADD_TEST = "echo 'grep 4 total' >> suite.sh"
FIX = "echo 4 > total"


@pytest.fixture
def project(home, user):
    made = Project(user / "shop", FILES)
    home.configure(project=str(made.root), failure_limit=1)
    home.run("pack.add", "dev", "--yes")
    return made


def fix_bug(home, test=ADD_TEST, fix=FIX, *flags, verify=SUITE):
    """Run the flow with a script for each step, and return the ids of the two cards."""
    script = f"case $HERMIT_CARD in *-test) {test};; *) {fix};; esac; {COMPLETE}"
    home.script_profile("coder", script, **({"verify": verify} if verify else {}))
    steps = by_step(run_flow(home, "bugfix", "--bug", "The total is wrong", *flags))
    return steps["test"], steps["fix"]


@pytest.mark.long
def test_the_failing_test_lands_only_with_its_fix(home, user, project):
    project.hook("pre-commit", SUITE)
    test, fix = fix_bug(home)

    assert f"must make this fail there: {SUITE}" in brief_of(home, user, last_run(home, test))
    assert f"must pass there: {SUITE}" in brief_of(home, user, last_run(home, fix))
    assert f"lands as a part of {fix}" in home.why(test)["cause"]
    assert "never lands alone" in home.refusal("card.land", test)
    with pytest.raises(Refusal, match="only adds a failing test"):
        verified_work(home.json("card.show", test), home.json("card.runs", test))
    home.run("card.land", fix)
    assert project.show("main", "total") == "4" and "grep 4" in project.show("main", "suite.sh")
    assert home.events(test)[-1] == "landed"


@pytest.mark.long
def test_a_failing_test_by_hand_waits_for_a_child_with_the_fix(home, project):
    keys = {"workspace": "worktree", "verify": SUITE}
    home.card("red", run=ADD_TEST, adds_failing_test=True, **keys)
    home.until_idle()
    assert "no card is there to fix that" in home.why("red")["cause"]
    home.card("green", run=FIX, parents=["red"], **keys)
    home.until_idle()
    assert "lands as a part of green" in home.why("red")["cause"]


@pytest.mark.long
def test_a_failing_test_that_is_told_to_land_does_not(home, project):
    home.card(
        "red", run=ADD_TEST, workspace="worktree", verify=SUITE, adds_failing_test=True, land=True
    )
    home.until_idle()
    assert "never lands alone" in home.why("red")["cause"]
    assert "grep" not in project.show("main", "suite.sh")


@pytest.mark.long
@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo 'grep 3 total' >> suite.sh", "must fail until the bug is fixed"),
        (f"{ADD_TEST}; {FIX}", "must fail until the bug is fixed"),
        ("echo no-such-program >> suite.sh", "exited 127"),
        ("rm total", "it has added no test"),
    ],
)
def test_a_test_that_shows_nothing_stops_the_run(home, project, script, words):
    test, fix = fix_bug(home, script)
    assert words in last_run(home, test)["error"]
    assert (home.folder(test), home.outcomes(fix)) == ("blocked", [])


@pytest.mark.long
def test_no_worker_starts_if_the_tests_fail_already(home, user, project):
    test, _ = fix_bug(home, "touch ~/started", verify="test -f missing")
    assert "the tests fail on main already" in last_run(home, test)["error"]
    assert not (user / "started").exists()


@pytest.mark.long
def test_a_second_attempt_is_compared_with_the_base(home, project):
    home.configure(failure_limit=2)
    test, fix = fix_bug(home, f"test -f tried && {ADD_TEST}; echo yes > tried")
    assert home.outcomes(test) == ["verify_failed", "completed"] and home.folder(fix) == "done"
    assert project.show(f"hermit/{fix}", "tried") == "yes"


@pytest.mark.long
@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("true", "exited 1"),
        ("git checkout main -- suite.sh", "no longer fails without the fix"),
        (f"{FIX}; echo 'grep . total' > suite.sh", "no longer fails without the fix"),
        (f"{FIX}; echo 'grep -x 4 total' > suite.sh", None),
    ],
    ids=["unfixed", "removed", "weakened", "corrected"],
)
def test_the_fix_must_pass_a_test_that_still_shows_the_bug(home, project, script, words):
    _, fix = fix_bug(home, ADD_TEST, script)
    session = last_run(home, fix)
    assert words in session["error"] if words else session["outcome"] == "completed"
    assert project.show(f"hermit/{fix}", "total") == ("4" if FIX in script else "3")


@pytest.mark.long
def test_a_kill_while_the_fix_is_taken_out_does_not_lose_it(home, user, project):
    hang = "test -f ~/hung || { touch ~/hung; sleep 600; }"
    corrected = f"echo 'grep -x 4 total || {{ {hang}; false; }}' > suite.sh"
    once = f"test -f ~/hung || {{ {FIX}; {corrected}; }}"
    script = f"case $HERMIT_CARD in *-test) {ADD_TEST};; *) {once};; esac"
    home.script_profile("coder", f"{script}; {COMPLETE}", verify=SUITE)
    home.configure(failure_limit=2)
    fix = by_step(home.json("flow.bugfix", "--bug", "The total is wrong"))["fix"]
    home.start_watcher()
    wait_for((user / "hung").exists)
    home.kill_everything()
    home.until_idle()
    assert home.folder(fix) == "done" and project.show(f"hermit/{fix}", "total") == "4"


@pytest.mark.long
@pytest.mark.parametrize("verify", [None, "test -f total"])
def test_a_test_command_is_checked_beside_verify_until_the_landing(home, project, verify):
    _, fix = fix_bug(home, ADD_TEST, "true", "--test", f"true && {SUITE}", verify=verify)
    assert f"`true && {SUITE}` exited 1" in last_run(home, fix)["error"]

    home.run("card.move", fix, "done")
    assert home.attempt("card.land", fix).status == 1
    assert "grep" not in project.show("main", "suite.sh")


@pytest.mark.long
@pytest.mark.parametrize("forge", ["github"], indirect=True)
def test_a_labelled_issue_becomes_one_pull_request_with_the_test_and_the_fix(team, home, forge):
    home.run("pack.add", "dev", "--yes")
    issues = {"label": "bug", "flow": "bugfix", "land": True}
    team.configure(verify="test ! -e check || sh check", issues=issues)
    team.will("if test -e check; then echo 4 > a.txt; else echo 'grep 4 a.txt' > check; fi")
    number = forge.open_issue("The total is wrong", "It says 3", labels=["bug"])
    team.poll()

    assert "> It says 3" in team.brief("shop-1-test")
    assert team.pull.title == "The total is wrong" and f"Closes #{number}" in team.pull.body
    assert team.project.show(team.head(), "check") == "grep 4 a.txt"
    assert team.project.show(team.head(), "a.txt") == "4"


def test_it_does_not_start_without_a_command_that_runs_the_tests(home, project):
    refusal = home.refusal("flow.bugfix", "--bug", "The total is wrong")
    assert "set `verify`, or give the command as the parameter test" in refusal


@pytest.mark.long
def test_both_flows_work_in_another_project(home, user, project):
    other = Project(user / "other", FILES)
    home.configure(projects={"other": {"path": str(other.root), "verify": SUITE}})
    _, fix = fix_bug(home, ADD_TEST, FIX, "--project", "other", verify="false")
    home.run("card.land", fix)
    assert (other.show("main", "total"), project.show("main", "total")) == ("4", "3")

    verdict = """--answer '{"passed": true, "reasons": "r"}'"""
    home.script_profile("coder", f"echo 2.0 > lock; {COMPLETE} {verdict}")
    (update,) = by_step(run_flow(home, "update-dependencies", "--project", "other")).values()
    home.run("card.land", update)
    assert other.show("main", "lock") == "2.0"


def test_a_card_may_still_name_a_failing_test_in_a_key_of_its_own(home):
    home.card("flaky", "triage", failing_test="test_total")
    home.step()
    assert home.problems() == []


def test_an_earlier_install_gets_the_flows_by_an_update(home, user):
    earlier = shutil.copytree(BUILT_IN / "dev", user / "dev", ignore=lambda *_: ["flows"])
    home.run("pack.add", earlier, "--yes")
    assert "adds_failing_test: test" in home.run("pack.update", "dev", "--source", "dev", "--yes")

    flows = home.json("flow.list")
    assert [each["name"] for each in flows] == ["bugfix", "update-dependencies"]
    for steps in (each["steps"] for each in flows):
        parents = {name for step in steps.values() for name in step.get("parents", [])}
        assert len(steps.keys() - parents) == 1
