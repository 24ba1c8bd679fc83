"""An approval of a result is for the commit that was shown, on every surface."""

import pytest

from tests.support.project import last_run
from tests.support.web.server import Served

WT = {"workspace": "worktree"}


@pytest.fixture
def worktree(home, project):
    """The worktree of `job`, which waits in review/."""
    home.card("job", run="echo new > new.txt", review=True, **WT)
    home.until_idle()
    return project.worktrees()[0]


def add(worktree, name="late.txt"):
    (worktree / name).write_text("late\n")


def commit(project, worktree):
    project.git("add", "--all", at=worktree)
    project.git("commit", "-qm", "By hand", at=worktree)


def landed(project):
    """Return the files that any commit of main has added since its first."""
    return set(project.git("log", "--format=", "--name-only", "main").split()) - {
        *("a.txt", "b.txt", ".gitignore")
    }


@pytest.mark.parametrize("command", [["card.land"], ["card.approve"], ["card.move", "done"]])
def test_a_command_is_for_the_last_diff(home, project, worktree, command):
    command = [command[0], "job", *command[1:]]
    add(worktree, "unseen.txt")
    home.run("card.diff", "job", "--names")
    assert "created unseen.txt" in home.refusal(*command)
    home.run("card.diff", "job")
    add(worktree)
    assert "(created late.txt)" in home.refusal(*command)
    assert home.folder("job") == "review"

    home.run("card.diff", "job")
    home.run(*command)
    if command[0] != "card.land":
        home.run("card.land", "job")
    assert landed(project) == {"new.txt", "unseen.txt", "late.txt"}
    home.assert_sound()


def test_a_workers_look_at_the_diff_shows_the_operator_nothing(home, worktree):
    add(worktree)
    home.card("curious", run="hermit card.diff job")
    home.until_idle()
    assert home.outcomes("curious") == ["completed"]
    assert "late.txt" in home.refusal("card.approve", "job")


def test_a_button_is_for_the_diff_on_its_page(home, project, worktree):
    served = Served(home)
    forms = [served.form("/needs", action) for action in ("card.land", "card.approve")]
    add(worktree)
    home.run("card.diff", "job")
    for form in forms:
        answer = served.post(form)
        assert (answer.status, "created late.txt" in answer.text) == (409, True)

    assert served.post(served.form("/needs", "card.land")).status == 200
    add(worktree, "later.txt")
    home.until_idle()
    assert "since it was approved (created later.txt)" in home.why("job")["cause"]
    assert landed(project) == set()

    (worktree / "later.txt").unlink()
    assert served.post(served.form("/needs", "card.land")).status == 200
    home.until_idle()
    assert landed(project) == {"new.txt", "late.txt"}


def test_a_chats_button_is_for_the_diff_that_came_with_it(home, project, phone):
    home.card("job", run="echo new > new.txt", review=True, land=True, **WT)
    home.start_watcher()
    review = phone.next()
    add(project.worktrees()[0])
    home.run("card.diff", "job")
    phone.press(review, "Approve")
    assert "created late.txt" in phone.next().text

    add(project.worktrees()[0], "later.txt")
    assert "Send `diff job`" in phone.ask("approve job")
    phone.say("diff job")
    assert b"later.txt" in phone.next().attachment[1]
    assert "job is in done/" in phone.ask("approve job")


def test_moving_the_file_approves_only_what_was_shown(home, project, worktree):
    home.run("card.edit", "job", "--land", "true")
    add(worktree)
    commit(project, worktree)
    home.file_of("job").rename(home.root / "board/done/job.yaml")
    home.until_idle()
    assert "created late.txt" in home.why("job")["cause"]
    assert landed(project) == set()

    home.run("card.diff", "job")
    home.run("card.approve", "job")
    home.run("card.land", "job")
    assert landed(project) == {"new.txt", "late.txt"}


def test_a_commit_that_the_next_one_undoes_is_a_change(home, project, worktree):
    home.run("card.approve", "job")
    add(worktree)
    commit(project, worktree)
    (worktree / "late.txt").unlink()
    commit(project, worktree)
    assert "it has new commits" in home.refusal("card.land", "job")


def test_a_child_does_not_start_from_what_came_after_the_approval(home, project, worktree):
    home.run("card.approve", "job")
    add(worktree)
    home.card("child", run="touch child.txt", parents=["job"], land=True, failure_limit=1, **WT)
    home.until_idle()
    assert "job has changed since it was approved" in last_run(home, "child")["error"]
    assert landed(project) == set()

    home.run("card.diff", "job")
    home.run("card.approve", "job")
    home.run("card.unblock", "child")
    home.until_idle()
    assert landed(project) == {"new.txt", "late.txt", "child.txt"}


def test_a_child_does_not_land_a_parents_later_commit(home, project, worktree):
    home.run("card.approve", "job")
    add(worktree)
    commit(project, worktree)
    late = project.git("rev-parse", "hermit/job")
    project.git("reset", "-q", "--hard", "HEAD~", at=worktree)
    home.card("child", run=f"git merge -q {late}", parents=["job"], **WT)
    home.until_idle()
    project.git("update-ref", "refs/heads/hermit/job", late)

    assert "job has changed since it was approved" in home.refusal("card.land", "child")
    assert landed(project) == set()


def test_a_child_takes_no_later_change_from_a_parent_that_has_landed(home, project, worktree):
    home.run("card.land", "job")
    add(worktree)
    home.card("child", run="cp new.txt child.txt", parents=["job"], land=True, **WT)
    home.until_idle()
    assert landed(project) == {"new.txt", "child.txt"}
    assert (worktree / "late.txt").exists()


def test_a_new_result_ends_the_approval_of_the_last(home, project):
    home.card("job", run="echo more >> new.txt", review=True, **WT)
    home.until_idle()
    home.run("card.diff", "job")
    home.run("card.approve", "job")
    home.run("card.diff", "job")
    home.run("card.reject", "job", "--reason", "Once more")
    home.until_idle()
    home.run("card.land", "job")
    assert project.show("main", "new.txt") == "more\nmore"
