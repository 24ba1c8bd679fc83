"""A copy of a home is another clone. A home that was moved is the same one, and goes on whole."""

import os
import shutil
from hashlib import sha256

import pytest

from hermit.store.home import Home
from hermit.store.identity import IDENTITY_FILE
from tests.crashing import come_to_rest
from tests.ledger import Ledger
from tests.projects.project import Project
from tests.rig import TempHome, wait_for


@pytest.fixture(autouse=True)
def outside_the_home(home, user, monkeypatch):
    monkeypatch.chdir(user)


def copy_of(root, to):
    return shutil.copytree(root, to, symlinks=True)


def dispatches(home):
    return home.json("board.show")["sync"]["other_dispatcher"] is None


def as_released(home):
    """The first release kept only the clone's id, and named the workspaces' folder by its path."""
    opened = Home.at(home.root)
    digest = sha256(f"{home.root}{opened.clone_id}".encode()).hexdigest()[:10]
    assert opened.outside.name == f"{home.root.name}-{digest}"
    (home.private / IDENTITY_FILE).unlink()


@pytest.mark.parametrize("released", [False, True])
def test_a_copy_starts_nothing_leaves_the_originals_worker_alone_and_says_so(home, user, released):
    ledger = Ledger(user / "ledger")
    home.card("a", run=ledger.run(f"until [ -e {user}/go ]; do sleep 0.05; done"))
    home.step()
    wait_for(lambda: ledger.starts("a"), "the worker")
    home.card("b", run=ledger.run())
    if released:
        as_released(home)

    with TempHome(copy_of(home.root, user / "copy")) as copy:
        assert f"this home is a copy of {home.root}" in copy.until_idle()
        assert f"a copy of {home.root}" in copy.why("b")["cause"]
        assert "--force" in copy.refusal("home.takeover")
        assert Home.at(copy.root).outside != Home.at(home.root).outside
    (user / "go").touch()
    come_to_rest(home)
    assert [home.outcomes(id) for id in "ab"] == [["completed"]] * 2
    assert [len(ledger.starts(id)) for id in "ab"] == [1, 1]


def move_across_file_systems(root, to):
    copy_of(root, to)
    shutil.rmtree(root)


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("move", [os.rename, move_across_file_systems])
def test_a_moved_home_dispatches_and_keeps_its_workspaces(home, user, move, released):
    home.card("a", run="test -e half || { touch half; false; }", failure_limit=1)
    come_to_rest(home)
    if released:
        as_released(home)
    move(home.root, user / "moved")

    with TempHome(user / "moved") as moved:
        moved.run("card.move", "a", "todo")
        come_to_rest(moved)
        assert moved.outcomes("a") == ["failed", "completed"]


def test_only_one_of_two_copies_goes_on_for_an_original_that_is_gone(home, user):
    come_to_rest(home)
    outside = Home.at(home.root).outside
    copies = [TempHome(copy_of(home.root, user / name)) for name in ("one", "two")]
    shutil.rmtree(home.root)
    assert [dispatches(each) for each in copies] == [True, False]
    assert [Home.at(each.root).outside == outside for each in copies] == [True, False]


@pytest.mark.parametrize("place", ["home", "elsewhere"])
def test_an_older_backup_repeats_nothing_until_it_takes_over(home, user, place):
    ledger = Ledger(user / "ledger")
    home.card("a", run=ledger.run())
    outside = Home.at(home.root).outside
    backup = copy_of(home.root, user / "backup")
    come_to_rest(home)
    shutil.rmtree(home.root)

    with TempHome(copy_of(backup, user / place)) as restored:
        come_to_rest(restored)
        assert restored.why("a")["fix"].endswith("hermit home.takeover --force")
        restored.run("card.move", "a", "done")
        restored.run("home.takeover", "--force")
        restored.card("b", run=ledger.run())
        come_to_rest(restored)
        assert [len(ledger.starts(id)) for id in "ab"] == [1, 1]
        assert Home.at(restored.root).outside == outside


def test_a_change_of_owner_makes_no_copy(home):
    home.card("a", run="true")
    come_to_rest(home)
    os.lchown(home.private / "clone", os.getuid(), os.getgid())
    assert dispatches(home)


@pytest.fixture
def reviewed(user):
    """A project with its home inside, and a card whose work waits in review."""
    project = Project(user / "project")
    TempHome.hatch(project.root).run("config.set", "settle", "0s")
    with TempHome(project.root / ".hermit") as home:
        home.card("a", run="echo worker > a.txt", workspace="worktree", review=True)
        come_to_rest(home)
        assert home.folder("a") == "review"
        yield project


def test_an_edit_in_a_worktree_lands_after_the_project_was_moved(reviewed, user):
    (worktree,) = reviewed.worktrees()
    (worktree / "b.txt").write_text("by hand\n")
    reviewed.root = reviewed.root.rename(user / "moved")

    with TempHome(reviewed.root / ".hermit") as home:
        home.step()
        assert reviewed.git("status", "--porcelain", at=worktree) == " M b.txt"
        assert "+by hand" in home.run("card.diff", "a")
        home.run("card.approve", "a")
        home.run("card.land", "a")
    assert [reviewed.show("main", name) for name in ("a.txt", "b.txt")] == ["worker", "by hand"]


def test_a_copy_of_a_project_that_takes_over_works_in_worktrees_of_its_own(reviewed, user):
    (worktree,) = reviewed.worktrees()
    before = reviewed.git("rev-parse", "--git-common-dir", "HEAD", at=worktree)

    with TempHome(copy_of(reviewed.root, user / "copy") / ".hermit") as copy:
        copy.run("home.takeover", "--force")
        copy.run("card.move", "a", "todo")
        come_to_rest(copy)
        assert copy.outcomes("a") == ["completed"] * 2
    assert reviewed.git("rev-parse", "--git-common-dir", "HEAD", at=worktree) == before
