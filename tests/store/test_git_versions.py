"""A home on the oldest supported git, and in a reftable repository."""

import subprocess
from functools import partial

import pytest

from hermit.actions.cards import moves
from hermit.actions.commands import as_operator
from hermit.store.git import packing
from hermit.store.home import Home
from tests.store.test_shared_repository import diverge, hatch_here, new_project
from tests.support.crashing import (
    assert_at_rest,
    cards_of,
    come_to_rest,
    every_kill,
    killed_at,
    killed_when,
    shim_git,
)
from tests.support.rig import TempHome

LIST_LOCK = ".git/reftable/tables.list.lock"


@pytest.fixture
def reftable(new_git, user):
    """A home that shares a reftable repository with its project."""
    with hatch_here(new_project(user / "project", "--ref-format=reftable")) as home:
        home.git("rm", "-q", "state/routines/*.yaml")
        home.git("commit", "-qm", "Remove the routines")
        home.configure(settle="0s")
        yield home


@pytest.fixture
def block(reftable):
    """A command that moves the card `a` from triage/ to blocked/."""
    reftable.card("a", "triage")
    reftable.step()
    return partial(as_operator, Home.at(reftable.root), lambda d: moves.block(d, "a", "why"))


def recovered_status(home):
    cards_of(home)
    assert list(home.root.glob(".git/reftable/*.lock")) == []
    return assert_at_rest(home)["a"].status


def test_a_card_runs_on_the_old_git(old_git, home):
    assert home.git("version").startswith("git version 2.34")
    home.card("x", run="git version")
    home.until_idle()
    assert home.folder("x") == "done"
    home.assert_sound()


@pytest.mark.parametrize(("which", "is_told"), [("old_git", True), ("new_git", False)])
def test_only_the_old_git_is_told_to_sync_its_objects(request, home, user, which, is_told):
    request.getfixturevalue(which)
    with shim_git(home, "fast-import", f'"$git" config core.fsyncObjectFiles > {user}/told'):
        home.run("card.add", "One")
    assert (user / "told").read_text() == ("true\n" if is_told else "")


def test_the_homes_own_repository_has_plain_refs_and_a_reftable_clone_works(new_git, user):
    (user / ".gitconfig").write_text("[init]\ndefaultRefFormat = reftable\n")
    home = TempHome.hatch(user / "home")
    assert home.git("rev-parse", "--show-ref-format") == "files"
    home.git("clone", "-q", ".", "../clone")
    clone = TempHome(user / "clone")
    assert clone.git("rev-parse", "--show-ref-format") == "reftable"
    id = clone.json("card.add", "One")["id"]
    home.git("switch", "-q", "--detach")  # so that it takes a push
    clone.run("board.sync")
    assert clone.subjects()[-1] == f"{id}: created, One"
    clone.assert_sound()


def test_in_a_reftable_a_card_runs_and_the_users_commit_is_seen(reftable):
    reftable.run("status")
    reftable.card("a", run="true", assignee="shell")
    reftable.git("add", "board")
    reftable.git("commit", "-qm", "Mine")
    come_to_rest(reftable)
    assert reftable.folder("a") == "done"  # the reflog shows that it was not pulled
    reftable.git("reset", "-q", "--hard", "HEAD^{/^Mine}")
    reftable.step()
    assert reftable.events("a")[-1] == "rewound"


def test_in_a_reftable_git_is_asked_for_the_head_only_after_a_change(reftable):
    git = Home.at(reftable.root).git
    before = git.head()
    with shim_git(reftable, "rev-parse", "kill -9 $$"):
        assert git.head() == before
    reftable.git("commit", "-q", "--allow-empty", "-m", "Mine")
    assert git.head() == (reftable.git("rev-parse", "HEAD"), "refs/heads/main")


def test_in_a_linked_worktree_of_a_reftable_a_switch_is_seen(reftable, user):
    reftable.git("worktree", "add", "-q", "-b", "agents", str(user / "linked"))
    linked = TempHome(user / "linked")
    linked.run("card.add", "One")
    linked.git("switch", "-q", "--detach")
    assert "git switch agents" in linked.refusal("card.add", "Two")


@pytest.mark.parametrize(("operation", "commit"), [("cherry-pick", "side"), ("revert", "side")])
def test_in_a_reftable_hermit_waits_for_an_operation_that_is_a_ref(reftable, operation, commit):
    diverge(reftable)
    reftable.git(operation, "--no-edit", commit, check=False)
    assert f"a git {operation} is in progress" in reftable.refusal("card.add", "One")
    reftable.git(operation, "--abort")
    reftable.run("card.add", "One")


@pytest.mark.long
def test_in_a_reftable_a_killed_command_happens_wholly_or_not_at_all(reftable, block):
    results = [recovered_status(reftable) for _ in every_kill(reftable, block)]
    assert results == sorted(results, reverse=True) and set(results) == {"triage", "blocked"}


@pytest.mark.parametrize(
    ("progress", "result"),
    [
        (f": > {LIST_LOCK}", "triage"),
        ('"$git" "$@"; for t in .git/reftable/*.ref; do : > $t.lock; done', "blocked"),
    ],
)
def test_the_reftable_locks_of_a_killed_git_are_removed(reftable, block, progress, result):
    with shim_git(reftable, "update-ref", f'cd "$2"; {progress}; kill -9 $PPID $$'):
        assert killed_when(lambda number, step: False, block)
    assert recovered_status(reftable) == result
    reftable.run("card.comment", "a", "it works again")
    reftable.git("pack-refs")


def test_recovery_leaves_the_reftable_lock_of_a_living_git(reftable, block):
    killed_at("transaction/old-", block)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with reftable.spawn("update-ref", "--stdin", program=["git"], **pipes) as other:
        print("start\ncreate refs/heads/other HEAD\nprepare", file=other.stdin, flush=True)
        assert [other.stdout.readline() for _ in range(2)] == ["start: ok\n", "prepare: ok\n"]
        assert f"rm {reftable.root / LIST_LOCK}" in reftable.refusal("card.block", "a")
        assert other.communicate("commit\n")[0] == "commit: ok\n"
    assert recovered_status(reftable) == "triage"
    assert reftable.git("rev-parse", "other") == reftable.git("rev-parse", "main")


def test_packing_a_reftable_keeps_its_reflog(reftable):
    many = {f"notes/{number}": str(number) for number in range(2500)}
    for name, text in many.items():
        reftable.write(name, text)
    reftable.git("add", "notes")
    reftable.git("-c", "maintenance.auto=false", "commit", "-qm", "Many objects")
    before = reftable.git("reflog")
    assert packing.start_packing(Home.at(reftable.root)).wait() == 0
    assert reftable.git("count-objects").startswith("0 objects")
    assert reftable.git("reflog") == before
    reftable.run("card.add", "One")


def test_a_git_that_cannot_read_a_reftable_says_what_is_needed(reftable, request):
    request.getfixturevalue("old_git")
    assert "put git 2.45 or later first on the PATH" in reftable.refusal("status")
