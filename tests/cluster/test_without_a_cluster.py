"""What needs no Ray: the profile's keys, the local default, and mirroring a folder."""

import os
from pathlib import Path

import pytest

from hermit.cluster.files.exclusions import excluded
from hermit.cluster.files.git_mirror import HomeGitMirror, NodeGitMirror
from hermit.cluster.files.mirror import Mirror
from hermit.projects.git.repo import Repo
from tests.support.project import Project
from tests.support.rig import CAPTURED, wait_for


def test_local_work_never_imports_ray_and_its_supervisor_stays_small(home, user):
    home.card("x", run=f"touch {user}/begun; until test -f {user}/seen; do sleep 0.1; done")
    watcher = home.spawn("watcher.run", "--until-idle", **CAPTURED)
    wait_for((user / "begun").exists, "the worker")
    for pid in (watcher.pid, *(each.pid for each in home.supervisors())):
        assert "/_raylet." not in Path(f"/proc/{pid}/maps").read_text()  # `import ray` loads it
    (supervisor,) = (each for each in home.supervisors() if each.children())
    status = Path(f"/proc/{supervisor.pid}/status").read_text()
    assert int(status.partition("RssAnon:")[2].split()[0]) < 25_000  # kB
    (user / "seen").touch()
    home.until_idle(watcher)
    assert home.outcomes("x") == ["completed"]


@pytest.mark.parametrize(
    ("launcher", "cause"),
    [
        ({"ray": {"address": "local"}}, "not a Ray cluster's address"),
        ({"ray": {"resources": {"gpu": 1.5}}}, "cannot give 1.5 of GPU"),
        ({"ray": {"adress": "auto"}}, "address"),
        ({"ray": None}, "names no cluster"),
    ],
)
def test_a_launcher_that_cannot_be_used_is_a_problem(home, launcher, cause):
    home.profile("far", kind="shell", launcher=launcher)
    home.step()
    (problem,) = home.problems()
    assert cause in problem["message"]


def test_a_bad_address_is_reported_at_its_own_line(home):
    home.write("state/profiles/far.yaml", "kind: shell\nlauncher:\n  ray:\n    address: local\n")
    assert [problem["line"] for problem in home.problems()] == [4]


def test_by_default_a_worker_assigns_only_to_agents_that_run_where_it_does(home):
    for name in ("far", "beside"):
        home.profile(name, kind="claude", launcher={"ray": {"address": "127.0.0.1:6379"}})
    home.step()
    assert set(home.json("profile.show", "far")["may_assign"]) == {"far", "beside", "human"}
    assert set(home.json("profile.show", "claude")["may_assign"]) == {"claude", "human"}


def send(source, target):
    for each in source.changes(lambda name: False):
        target.receive(each)


def texts_in(mirror):
    files = (each for each in mirror.root.rglob("*") if each.is_file())
    return {str(each.relative_to(mirror.root)): each.read_text() for each in files}


@pytest.fixture
def mirrors(user):
    """Of the home and of a node, in agreement."""
    ours, theirs = Mirror("work", user / "ours", [".git"]), Mirror("work", user / "theirs")
    theirs.root.mkdir()
    (ours.root / "folder").mkdir(parents=True)
    for name in ("a", "b", "folder/c"):
        (ours.root / name).write_text("old")
    send(ours, theirs)
    return ours, theirs


def test_an_edit_at_home_survives_the_nodes_edit_or_deletion(mirrors):
    ours, theirs = mirrors
    for name in ("a", "b"):
        (ours.root / name).write_text("mine")
    (theirs.root / "a").write_text("the worker's")
    (theirs.root / "b").unlink()
    send(theirs, ours)

    (beside,) = (each.name for each in ours.root.glob("a.from-node-*"))
    assert texts_in(ours) == {"a": "mine", "b": "mine", "folder/c": "old", beside: "the worker's"}
    assert len(ours.take_remarks()) == 2


def test_files_and_folders_can_change_places_but_git_is_not_written(mirrors):
    ours, theirs = mirrors
    os.remove(theirs.root / "folder/c")
    os.rmdir(theirs.root / "folder")
    os.remove(theirs.root / "a")
    for name in ("folder", "a/inside", ".git/config"):
        (theirs.root / name).parent.mkdir(exist_ok=True)
        (theirs.root / name).write_text("new")
    send(theirs, ours)

    assert texts_in(ours) == {"a/inside": "new", "b": "old", "folder": "new"}
    assert ours.take_remarks() == ["what it changed in .git was not brought back"]


class Checkout:
    """A project's files and git, sent to the folder `there`."""

    def __init__(self, project, there):
        there.mkdir()
        self.git = HomeGitMirror(Repo(project.root), [], "refs/aside")
        self._ours = self.git, Mirror("work", project.root)
        self._theirs = NodeGitMirror(Repo(there)), Mirror("work", there)
        self._send(*self._ours, *self._theirs)

    def bring_back(self):
        self._send(*self._theirs, *self._ours)

    def _send(self, git, files, other_git, other_files):
        for each in git.changes():
            other_git.receive(each)
        for each in files.changes(excluded(files.root, has_git=True, is_worktree=False)):
            other_files.receive(each)


def test_a_nodes_tags_stashes_and_other_branches_are_kept_aside(user):
    project, there = Project(user / "project"), user / "there"
    project.git("tag", "old")
    before = project.git("rev-parse", "main")
    checkout = Checkout(project, there)
    for text in ("one", "two"):
        (there / "a.txt").write_text(text)
        project.git("stash", at=there)
    project.git("checkout", "-b", "side", at=there)
    project.git("commit", "--allow-empty", "-m", "Aside", at=there)
    project.git("tag", "-m", "New", "new", at=there)
    checkout.bring_back()

    kept = project.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/aside").split()
    assert kept == ["heads/side", "stashes/1", "stashes/2", "tags/new"]
    assert project.show("refs/aside/stashes/1", "a.txt") == "one"
    assert (project.git("rev-parse", "main"), project.git("tag")) == (before, "old")
    assert checkout.git.remarks[-1] == "it ended on the branch side, so HEAD was detached there"


def test_git_works_on_a_node_in_a_checkout_that_has_a_submodule(user):
    project, there = Project(user / "project"), user / "there"
    library = Project(user / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "lib")
    project.git("commit", "-m", "Add the library")
    checkout = Checkout(project, there)
    (there / "a.txt").write_text((there / "lib/b.txt").read_text())
    project.git("commit", "--all", "-m", "From the node", at=there)
    checkout.bring_back()

    assert project.git("show", "--format=%s", "--name-only", "main") == "From the node\n\na.txt"
    assert project.git("status", "--short") == "" and (project.root / "lib/.git").is_file()
