"""A copy of a home is another clone. A home that was moved is the same one, and goes on whole."""

import os
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.store.local.identity import IDENTITY_FILE
from tests.support.crashing import come_to_rest
from tests.support.ledger import Ledger
from tests.support.project import Project
from tests.support.rig import TempHome, wait_for
from tests.support.spending import spend, spent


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


def write_over(root, backup):
    """As `rsync -a --delete` does: folders, and links that are alike, stay as they are."""
    for folder, folders, files in os.walk(root, topdown=False):
        for path in (Path(folder, name) for name in (*files, *folders)):
            saved = backup / path.relative_to(root)
            if path.is_symlink():
                if not (saved.is_symlink() and saved.readlink() == path.readlink()):
                    path.unlink()
            elif path.is_dir() and not saved.exists():
                path.rmdir()
            elif path.is_file() and path.name != "watcher.lock":
                path.unlink()

    def kept(folder, names):
        there = root / Path(folder).relative_to(backup)
        return [name for name in names if (there / name).is_symlink()]

    return shutil.copytree(backup, root, symlinks=True, dirs_exist_ok=True, ignore=kept)


@pytest.mark.parametrize("place", ["over it", "home", "elsewhere"])
def test_an_older_backup_repeats_nothing_and_gives_no_money_back(home, user, place):
    ledger = Ledger(user / "ledger")
    home.card("a", run=ledger.run())
    outside = Home.at(home.root).outside
    backup = copy_of(home.root, user / "backup")
    come_to_rest(home)
    spend(home, 7)
    assert spent(home) == 7
    if place == "over it":
        root = write_over(home.root, backup)
    else:
        shutil.rmtree(home.root)
        root = copy_of(backup, user / place)

    with TempHome(root) as restored:
        come_to_rest(restored)
        assert restored.why("a")["fix"].endswith("hermit home.takeover --force")
        restored.run("home.takeover", "--force")
        restored.card("b", run=ledger.run())
        come_to_rest(restored)
        assert [len(ledger.starts(id)) for id in "ab"] == [1, 1]
        assert (restored.folder("a"), restored.events("a")[-1]) == ("triage", "rewound")
        assert Home.at(restored.root).outside == outside and spent(restored) == 7


def test_a_watcher_whose_home_is_restored_under_it_leaves(home, user):
    backup = copy_of(home.root, user / "backup")
    home.card("a", run="true")
    come_to_rest(home)
    opened = Home.at(home.root)
    opened.require_same_clone()
    write_over(home.root, backup)
    with pytest.raises(Refusal, match="restored from a backup"):
        opened.require_same_clone()


@pytest.mark.parametrize("sessions", ["kept", "deleted"])
def test_a_change_of_owner_makes_no_copy(home, sessions):
    home.card("a", run="true")
    come_to_rest(home)
    if sessions == "deleted":
        home.git("rm", "-rq", "state/sessions/2*")
    os.lchown(home.private / "clone", os.getuid(), os.getgid())
    assert dispatches(home)


def test_new_inodes_in_the_same_place_make_no_copy_of_a_home_that_has_run_nothing(home, user):
    """That is what `chown -R` does to a home in a container's image."""
    assert Home.at(home.root).outside.is_dir()
    copy_of(home.root.rename(user / "lower"), home.root)
    assert dispatches(home)


def test_a_move_to_another_file_system_does_not_repeat_a_running_card(home, user):
    ledger = Ledger(user / "ledger")
    home.card("a", run=ledger.run(f"until [ -e {user}/go ]; do sleep 0.05; done"))
    home.step()
    wait_for(lambda: ledger.starts("a"), "the worker")
    move_across_file_systems(home.root, user / "moved")
    (user / "go").touch()
    wait_for(lambda: not home.supervisors(), "the worker to end")

    with TempHome(user / "moved") as moved:
        moved.run("home.takeover", "--force")
        come_to_rest(moved)
        assert (moved.why("a")["code"], len(ledger.starts("a"))) == ("running_elsewhere", 1)


def test_a_moved_home_yields_to_its_backup_once_that_has_run_work(home, user):
    ledger = Ledger(user / "ledger")
    home.card("a", run=ledger.run())
    assert Home.at(home.root).outside.is_dir()
    copy_of(home.root, user / "backup")
    home.root.rename(user / "moved")
    with TempHome(user / "backup") as backup, TempHome(user / "moved") as moved:
        come_to_rest(backup)
        come_to_rest(moved)
        assert (dispatches(backup), dispatches(moved), len(ledger.starts("a"))) == (True, False, 1)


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


@pytest.mark.parametrize("backup_is_opened_first", [False, True])
def test_an_edit_in_a_worktree_lands_after_the_project_was_moved(
    reviewed, user, backup_is_opened_first
):
    (worktree,) = reviewed.worktrees()
    (worktree / "b.txt").write_text("by hand\n")
    backup = TempHome(copy_of(reviewed.root, user / "backup") / ".hermit")
    reviewed.root = reviewed.root.rename(user / "moved")
    if backup_is_opened_first:
        backup.run("card.diff", "a")

    with TempHome(reviewed.root / ".hermit") as home:
        home.step()
        assert reviewed.git("status", "--porcelain", at=worktree) == " M b.txt"
        assert "+by hand" in home.run("card.diff", "a")
        home.run("card.approve", "a")
        home.run("card.land", "a")
        assert (dispatches(home), dispatches(backup)) == (True, False)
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
