"""A cleanup keeps or announces work that is easy to overlook."""

import shutil

import pytest

from hermit.cleanup.run import clean_up
from hermit.store.home import Home
from tests.cleanup.test_daily_cleanup import BUILD, WT, archived, notices

pytestmark = pytest.mark.long


def land(home):
    home.until_idle()
    home.run("card.diff", "x")
    home.run("card.land", "x")


def archive(home):
    home.run("card.archive", "x")
    home.until_idle()


def assert_branch_is_announced(home, project, clean_on):
    assert "x" not in clean_on(0)
    assert "The branch x" in notices(home)[0]["text"]
    assert project.git("branch", "--list", "hermit/x")


@pytest.mark.parametrize("is_reset", [True, False])
def test_every_landing_of_a_branch_must_be_on_the_base(home, project, user, clean_on, is_reset):
    home.card("x", run=f"if test -e {user}/again; then touch two; else echo 1 > one; fi", **WT)
    land(home)
    if is_reset:
        project.git("reset", "-q", "--hard", "HEAD^")
    (user / "again").touch()
    home.run("card.move", "x", "todo")
    land(home)
    archive(home)
    if is_reset:
        assert_branch_is_announced(home, project, clean_on)
    else:
        assert (clean_on(0), notices(home)) == ({"x"}, [])


def test_a_branch_with_the_users_commit_that_was_reset_away_is_announced(home, project, clean_on):
    home.card("x", run="touch one", **WT)
    land(home)
    archive(home)
    project.git("switch", "-q", "--ignore-other-worktrees", "hermit/x")
    project.git("merge", "-q", "main")
    project.commit({"mine": "mine"})
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "hermit/x")
    project.git("reset", "-q", "--hard", "HEAD@{1}")
    assert_branch_is_announced(home, project, clean_on)


def test_a_branch_that_began_at_a_commit_that_was_reset_away_is_announced(home, project, clean_on):
    project.commit({"mine": "mine"})
    home.card("x", run="touch one", **WT)
    home.until_idle()
    project.git("reset", "-q", "--hard", "HEAD^")
    land(home)
    archive(home)
    assert_branch_is_announced(home, project, clean_on)


def test_a_worktree_stays_for_work_that_git_status_does_not_show(home, project, clean_on, outside):
    kept = ("skipped", "assumed", "locked", "edited", "unpushed")
    spent = ("sparse", "marked", "cloned")
    archived(home, **dict.fromkeys((*kept, *spent), BUILD))
    top = outside / "worktrees"

    def git(folder, *words):
        project.git("-C", str(top / folder), *words)

    for id in (*kept, *spent):
        shutil.rmtree(top / id / "out")
    for id, mark in (("skipped", "--skip-worktree"), ("assumed", "--assume-unchanged")):
        git(id, "update-index", mark, "a.txt")
        git("marked", "update-index", mark, "a.txt")
        (top / id / "a.txt").write_text("my edit")
    git("locked", "worktree", "lock", ".")
    git("sparse", "sparse-checkout", "set", "--no-cone", "/nothing")
    for id in ("edited", "unpushed", "cloned"):
        (top / id / ".venv/bin").mkdir(parents=True)
        (top / id / ".venv/bin/python").touch()
        (top / id / ".venv/bin/.git").touch()
        git(id, "clone", "-q", "--single-branch", str(project.root), ".venv/src/dep")
    (top / "edited/.venv/src/dep/patch.py").write_text("mine")
    me = ("-c", "user.name=Me", "-c", "user.email=me@example.com")
    git("unpushed/.venv/src/dep", *me, "commit", "--allow-empty", "-m", "Mine")

    assert (clean_on(0), notices(home)) == (set(spent), [])
    listed = home.run("board.gc")
    assert ".venv/src/dep/ was never saved" in listed and "you locked it" in listed
    assert all((top / id).is_dir() for id in kept)


def test_a_slow_clock_does_not_void_the_wait(home, project, clean_on, clean_until):
    archived(home, built=BUILD)
    clean_on(-30)
    assert [clean_on(hour / 24) for hour in range(6)] == [set()] * 6
    assert clean_until(4) == {"built"}


def test_a_notice_from_the_future_is_posted_again(home, project, clean_on, clean_until):
    archived(home, built=BUILD)
    clean_on(3650)
    (early,) = notices(home)
    assert clean_on(0) == set()
    (again,) = notices(home)
    assert again["text"] != early["text"]
    assert clean_until(7) == {"built"}


def test_a_clone_that_does_not_dispatch_leaves_the_branches_alone(home, project, user):
    home.card("x", run="touch one", **WT)
    land(home)
    archive(home)
    home.run("home.keep", "--card", "x")
    home.git("clone", "-q", home.root, user / "other")
    for by_hand in (False, True):
        assert clean_up(Home.at(user / "other"), by_hand=by_hand).removed == []
    assert project.git("branch", "--list", "hermit/x")


def test_the_ignored_files_are_counted_and_listed(home, project, clean_on):
    archived(home, built=f"{BUILD}; touch out/b out/c out/thesis.md")
    clean_on(0)
    assert "4 files that git ignores: out/app, out/b, out/c and 1 more" in notices(home)[0]["text"]
    assert "      out/thesis.md\n" in home.run("board.gc", "--dry-run")
    assert len(home.json("board.gc", "--dry-run")["kept"][0]["files"]) == 4
