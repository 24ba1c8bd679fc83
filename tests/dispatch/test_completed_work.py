"""Work that a worker has completed is not done again, whatever cuts its session short."""

import signal

import pytest

from hermit.store.home import Home
from tests.support.agents import messages_api
from tests.support.crashing import come_to_rest, runs_of
from tests.support.ledger import Ledger
from tests.support.project import Project
from tests.support.rig import TempHome, signal_each, wait_for

COMPLETE = "hermit worker.complete --summary paid"


@pytest.fixture
def ledger(user):
    return Ledger(user / "ledger")


def until(file):
    return f"until [ -e {file} ]; do sleep 0.05; done"


def is_work_done(home):
    return any((session := run.session()) and session.work_done for run in runs_of(home))


def end_supervisor(home, number=signal.SIGKILL):
    signal_each(home.supervisors(), number)
    wait_for(lambda: not home.supervisors(), "the supervisor to end")


def test_a_worker_that_had_called_complete_is_not_started_again(home, ledger, user):
    home.script_profile("script", ledger.run(f"echo 1 > out.txt; {COMPLETE}; sleep 600"))
    check = f"touch {user}/checked"
    home.card("a", assignee="script", verify=check, expect="out.txt", failure_limit=1)
    home.step()
    wait_for(lambda: is_work_done(home), "the worker to complete")
    end_supervisor(home)
    come_to_rest(home)

    first, second = home.json("card.runs", "a")
    assert (first["outcome"], second["outcome"]) == ("interrupted", "completed")
    assert (second["finishes"], second["summary"]) == (first["id"], "paid")
    assert second["artifacts"] == ["state/artifacts/a/out.txt"]
    assert ledger.starts("a") == [first["id"]] and (user / "checked").exists()


@pytest.mark.parametrize(
    ("number", "meanwhile", "runs"),
    [
        (signal.SIGKILL, [], 1),
        (signal.SIGTERM, [], 1),
        (signal.SIGKILL, ["card.edit", "a", "--body", "Pay more."], 2),
        (signal.SIGKILL, ["card.move", "a", "todo"], 2),
    ],
)
def test_only_the_check_is_repeated_unless_the_operator_steps_in(
    home, ledger, user, number, meanwhile, runs
):
    home.card("a", run=ledger.run(), verify=f"touch {user}/checking; {until(user / 'go')}")
    home.step()
    wait_for((user / "checking").exists, "the check")
    end_supervisor(home, number)
    if meanwhile:
        home.run(*meanwhile)
    (user / "go").touch()
    come_to_rest(home)
    assert (home.folder("a"), len(ledger.starts("a"))) == ("done", runs)


def test_an_agent_is_not_paid_again_for_work_whose_check_was_cut_short(claude, home):
    check = "[ -e checking ] || { touch checking; sleep 600; }"
    claude.api.script(*messages_api.finish())
    home.card("a", verify=check)
    watcher = claude.start_watcher()
    outside = Home.at(home.root).outside
    wait_for(lambda: list(outside.glob("workspaces/*/checking")), "the check")
    requests = len(claude.api.requests)
    watcher.kill()
    watcher.wait()
    end_supervisor(home)
    claude.until_idle()

    assert home.outcomes("a") == ["interrupted", "completed"]
    assert len(claude.api.requests) == requests


def test_a_check_that_keeps_killing_its_supervisor_is_given_up_on(home, ledger):
    home.card("a", run=ledger.run(), verify="kill -9 $PPID")
    come_to_rest(home)
    assert home.outcomes("a") == ["interrupted", "crashed", "crashed"]
    assert (home.folder("a"), len(ledger.starts("a"))) == ("blocked", 1)


def test_a_question_outlasts_its_supervisor(home, user):
    home.script_profile("script", f"hermit worker.block Which?; touch {user}/asked; sleep 600")
    home.card("a", assignee="script")
    home.step()
    wait_for((user / "asked").exists, "the question")
    end_supervisor(home)
    come_to_rest(home)
    assert (home.folder("a"), home.outcomes("a")) == ("blocked", ["blocked"])


def test_a_worker_keeps_its_tools_and_obeys_a_pause_after_its_home_was_moved(
    home, user, monkeypatch
):
    monkeypatch.chdir(user)
    comment = f"hermit worker.comment moved && touch {user}/said"
    home.script_profile("script", f"touch {user}/up; {until(user / 'go')}; {comment}; sleep 600")
    home.card("a", assignee="script")
    home.step()
    wait_for((user / "up").exists, "the worker")

    with TempHome(home.root.rename(user / "moved")) as moved:
        (user / "go").touch()
        wait_for((user / "said").exists, "the comment")
        moved.write("state/pauses/lunch.yaml", "")
        wait_for(lambda: not home.supervisors(), "the pause to end it")
        moved.step()
        assert moved.outcomes("a") == ["interrupted"] and "commented" in moved.events("a")


def test_work_in_a_worktree_lands_once_after_its_project_was_moved_under_it(ledger, user):
    project = Project(user / "project")
    TempHome.hatch(project.root).run("config.set", "settle", "0s")
    with TempHome(project.root / ".hermit") as home:
        work = ledger.run(f"{until(user / 'go')}; echo worker >> a.txt")
        home.card("a", run=work, workspace="worktree", verify="grep -q worker a.txt", land=True)
        home.step()
        wait_for(lambda: ledger.starts("a"), "the worker")
        project.root = project.root.rename(user / "moved")
        (user / "go").touch()
        wait_for(lambda: not home.supervisors(), "the worker to end")

    with TempHome(project.root / ".hermit") as moved:
        come_to_rest(moved)
        assert moved.outcomes("a") == ["interrupted", "completed", "landed"]
    assert (project.show("main", "a.txt").count("worker"), len(ledger.starts("a"))) == (1, 1)


@pytest.mark.parametrize("prefix", ["", "timeout 600 "], ids=["in its group", "in another group"])
def test_a_shell_card_does_not_go_on_to_its_end_without_its_supervisor(home, user, prefix):
    script = f"touch {user}/up; {until(user / 'go')}; echo paid >> {user}/paid"
    home.card("a", run=f"{prefix}sh -c '{script}'; true")
    home.step()
    wait_for((user / "up").exists, "the worker")
    end_supervisor(home)
    wait_for(lambda: not home.workers(), "its processes to end with no watcher")
    (user / "go").touch()
    come_to_rest(home)
    assert home.outcomes("a") == ["crashed", "completed"]
    assert (user / "paid").read_text() == "paid\n"
