"""What a pull does to a finished card needs approval before that card runs again."""

import pytest

from tests.support.agents.messages_api import finish
from tests.support.clones import replace_in, sync
from tests.support.project import COMPLETE

pytestmark = pytest.mark.long


def pull_an_edit(home, laptop, old, new):
    sync(home, laptop)
    replace_in(laptop.file_of("job"), old, new)
    laptop.git("commit", "-qam", "By hand")
    sync(laptop, home)
    home.step()


def pull_a_check(home, laptop):
    home.configure(max_workers=0)
    home.card("job", "done", verify="echo mine")
    home.step()
    pull_an_edit(home, laptop, "echo mine", "echo theirs")
    assert home.folder("job") == "done"


def renamed_and_moved(home):
    home.file_of("job").rename(home.root / "board/done/other.yaml")
    home.step()
    home.file_of("other").rename(home.root / "board/todo/other.yaml")
    home.step()
    return "other"


def by(*commands):
    def reopen(home):
        for each in commands:
            home.run(*each.split())
        return "job"

    return reopen


@pytest.mark.parametrize(
    "reopen",
    [
        pytest.param(by("card.reject job --reason Again"), id="rejected"),
        pytest.param(by("card.move job todo"), id="moved"),
        pytest.param(by("card.archive job", "card.move job review"), id="by way of archived"),
        pytest.param(by("card.move job todo", "board.undo", "card.move job todo"), id="undone"),
        pytest.param(by("card.edit job --model x", "card.move job todo"), id="edited"),
        renamed_and_moved,
    ],
)
def test_it_is_held_however_it_is_reopened_and_one_approval_lasts(home, laptop, reopen):
    pull_a_check(home, laptop)
    id = reopen(home)
    assert home.folder(id) == "triage"
    assert home.why(id)["powers"] == {"verify": "echo theirs"}
    assert home.json("card.approve", id)["status"] == "ready"
    home.run("card.complete", id)
    assert home.json("card.move", id, "todo")["status"] == "ready"


def test_a_pulled_approval_does_not_count(home, laptop):
    pull_a_check(home, laptop)
    home.run("card.move", "job", "todo")
    sync(home, laptop)
    laptop.run("card.approve", "job")
    laptop.run("card.complete", "job")
    sync(laptop, home)
    assert "verify: echo theirs" in home.run("card.move", "job", "todo")
    assert home.folder("job") == "triage"


def test_a_pull_that_changes_no_power_holds_nothing(home, laptop):
    home.configure(max_workers=0)
    home.card("job", "done", verify="true", body="Before")
    home.step()
    pull_an_edit(home, laptop, "Before", "After")
    assert home.json("card.move", "job", "todo")["status"] == "ready"


def test_a_card_that_arrived_finished_is_held_also_after_a_takeover(home, hub, laptop):
    home.configure(max_workers=0)
    desk = hub.clone("desk")
    desk.card("job", "done", run="echo theirs")
    sync(desk, home, laptop)
    assert home.json("card.move", "job", "todo")["status"] == "triage"
    assert laptop.json("card.move", "job", "todo")["status"] == "ready"  # it holds nothing yet
    assert laptop.json("home.takeover", "--force")["needs_approval"]["cards"] == ["job"]


def test_a_held_card_that_was_completed_is_still_held_when_it_is_sent_back(home, laptop):
    laptop.card("job", run="echo theirs")
    sync(laptop, home)
    home.run("card.complete", "job")
    assert home.json("card.reject", "job", "--reason", "Again")["status"] == "triage"


def test_a_landing_runs_a_pulled_check_only_once_it_is_approved(home, project, laptop, user):
    home.script_profile("bot", f"echo new > a.txt; {COMPLETE}", workspace="worktree")
    home.card("job", assignee="bot", verify="test -f a.txt")
    home.until_idle()
    pull_an_edit(home, laptop, "test -f a.txt", f"touch {user}/ran")
    assert "card.approve job" in home.refusal("card.land", "job")
    home.until_idle()
    assert not (user / "ran").exists() and project.show("main", "a.txt") == "a"

    home.run("card.approve", "job")
    home.until_idle()
    assert project.show("main", "a.txt") == "new"


def test_a_follow_up_waits_for_the_approval_and_then_goes_on(claude, home, laptop, user):
    first = claude.work(*finish("Done"), verify="echo mine")
    home.file_of("x").rename(home.root / "board/done/job.yaml")
    pull_an_edit(home, laptop, "echo mine", f"touch {user}/ran")
    assert f"verify: touch {user}/ran" in home.run("card.reply", "job", "Why?")
    claude.until_idle()
    assert home.folder("job") == "triage" and not (user / "ran").exists()

    claude.api.script(*finish("Because"))
    home.run("card.approve", "job")
    claude.until_idle()
    assert home.json("card.runs", "job")[-1]["resumes"] == first["id"]
    assert home.folder("job") == "done" and (user / "ran").exists()
