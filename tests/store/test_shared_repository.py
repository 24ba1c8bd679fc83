"""Hermit shares its repository with a person, who does to it whatever git allows."""

import os
import shutil
import subprocess
import time

import psutil
import pytest

from hermit.store.home import Home
from hermit.system import locks
from tests.support.crashing import assert_at_rest, cards_of, come_to_rest, runs_of, shim_git
from tests.support.ledger import Ledger
from tests.support.rig import TempHome, run_here, wait_for

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


@pytest.fixture
def ledger(user):
    return Ledger(user / "ledger")


def git_in(folder, *arguments):
    identity = ("-c", "user.name=user", "-c", "user.email=user@example.invalid")
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def new_project(folder, *options):
    folder.mkdir()
    git_in(folder, "init", "--initial-branch=main", *options)
    for name in ("both.txt", "removed.txt", "renamed.txt"):
        (folder / name).write_text(f"{name}\n")
    git_in(folder, "add", ".")
    git_in(folder, "commit", "-m", "Start")
    return folder


def hatch_here(folder):
    made = run_here("hatch", "--path", folder, "--here", "--yes")
    assert made.status == 0, made.err
    return TempHome(folder)


@pytest.fixture
def project(user):
    with hatch_here(new_project(user / "project")) as home:
        yield home


def work_a_card(home, ledger, id="a"):
    """Returns the commits at which it was waiting and running."""
    home.run("pause")
    home.card(id, run=ledger.run())
    home.step()
    home.run("resume")
    waiting = home.git("rev-parse", "HEAD")
    come_to_rest(home)
    assert home.folder(id) == "done"
    return waiting, home.git("rev-parse", "HEAD~")


def start_long_card(home, ledger, user, **fields):
    script = ledger.run(f"until [ -e {user}/go ]; do sleep 0.02; done")
    if fields.pop("as_agent", False):
        home.script_profile("agent", f"{script}; hermit worker.complete --summary ok")
        home.card("a", assignee="agent")
    else:
        home.card("a", run=script)
    home.step()
    wait_for(lambda: ledger.starts("a"), "the worker")


def files_in(home):
    found = (file for top in ("board", "state") for file in (home.root / top).rglob("*"))
    return {file: file.read_bytes() for file in found if file.is_file()}


def watch(home, user):
    """Start a watcher, and return a function that waits until it has said something."""
    log = user / "watcher.log"
    with open(log, "w") as output:
        home.spawn("watcher.run", stdout=output, stderr=subprocess.STDOUT)
    return lambda words: wait_for(lambda: words in log.read_text(), f"the watcher to say {words}")


# The user's own work


def test_staged_and_unstaged_work_stays_exactly_as_it_was(project, ledger):
    project.write("both.txt", "staged\n")
    project.write("new.txt", "new\n")
    project.write("intended.txt", "later\n")
    project.git("add", "both.txt", "new.txt")
    project.git("add", "--intent-to-add", "intended.txt")
    project.write("both.txt", "unstaged\n")
    project.write("untracked.txt", "loose\n")
    project.git("rm", "removed.txt")
    project.git("mv", "renamed.txt", "moved.txt")
    views = [("status", "--porcelain=v2"), ("diff",), ("diff", "--cached")]
    before, start = [project.git(*view) for view in views], project.git("rev-parse", "HEAD")

    work_a_card(project, ledger)

    assert [project.git(*view) for view in views] == before
    touched = project.git("diff", "--name-only", start, "HEAD").splitlines()
    assert {path.split("/")[0] for path in touched} == {"board", "state"}


def test_the_users_next_commit_holds_only_their_own_work(project, ledger):
    project.write("both.txt", "staged\n")
    project.git("add", "both.txt")
    work_a_card(project, ledger)
    project.git("commit", "-m", "Mine")

    assert project.git("show", "--format=", "--name-only") == "both.txt"
    project.assert_sound()


def test_a_staged_card_that_hermit_moves_on_does_not_come_back_with_the_next_commit(home, ledger):
    waiting, _ = work_a_card(home, ledger)
    home.git("checkout", "--no-overlay", waiting, "--", "board")
    home.until_idle()

    assert home.folder("a") == "triage"
    home.assert_sound()


def test_the_users_commit_is_kept_out_while_hermit_commits(project, user):
    attempt = '(cd "$2"; "$git" -c user.name=u -c user.email=u@x commit --allow-empty -m Mine)'
    with shim_git(project, "update-ref", f"{attempt} 2> {user}/said"):
        project.run("card.add", "One")

    assert "index.lock" in (user / "said").read_text()
    assert "Mine" not in project.subjects()
    project.assert_sound()


def test_a_commit_that_lands_while_a_command_is_drafted_is_built_upon(project, user):
    attempt = '(cd "$2"; "$git" -c user.name=u -c user.email=u@x commit -q --allow-empty -m Mine)'
    shutil.rmtree(project.private / "cache", ignore_errors=True)  # so that it lists the tree
    with shim_git(project, "ls-tree", f"mkdir {user}/once 2> /dev/null && {attempt}"):
        id = project.json("card.add", "One")["id"]

    assert project.subjects()[-2:] == ["Mine", f"{id}: created, One"]
    project.assert_sound()


def test_no_identity_hook_or_signature_is_needed_or_run(project, ledger, user):
    spy = user / "spy"
    spy.write_text(f'#!/bin/sh\necho "$0" >> {user}/ran\nexit 1\n')
    spy.chmod(0o755)
    hooks = project.root / ".git/hooks"
    hooks.mkdir(exist_ok=True)
    for hook in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
        shutil.copy(spy, hooks / hook)
    (user / ".gitconfig").write_text(
        f"[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n[gpg]\nprogram = {spy}\n"
        f"[core]\nfsmonitor = {spy}\n"
    )

    work_a_card(project, ledger)

    assert not (user / "ran").exists()


def test_a_command_in_a_hook_does_not_use_the_hooks_index_or_repository(home, user, monkeypatch):
    other = new_project(user / "other")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(other / ".git"))
        patch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
        id = home.json("card.add", "One")["id"]

    assert home.subjects()[-1] == f"{id}: created, One"
    home.assert_sound()
    assert TempHome(other).git("status", "--porcelain") == ""


# While git is busy


def diverge(home):
    """Two branches that conflict in a file of the user's."""
    home.git("switch", "--create", "side")
    for branch in ("side", "main"):
        home.git("switch", branch)
        home.write("both.txt", f"{branch}\n")
        home.git("commit", "--all", "-m", branch)


@pytest.mark.parametrize(
    ("begin", "cause", "end"),
    [
        ("merge side", "a git merge is in progress", "merge --abort"),
        ("rebase side", "a git rebase is in progress", "rebase --abort"),
        ("cherry-pick side", "a git cherry-pick is in progress", "cherry-pick --abort"),
        ("switch --detach", "a detached HEAD", "switch main"),
        ("switch side", "git is on side", "switch main"),
    ],
)
def test_hermit_waits_for_git_and_says_so(project, ledger, user, begin, cause, end):
    diverge(project)
    project.git(*begin.split(), check=False)
    project.card("a", run=ledger.run())
    before, head = files_in(project), project.git("rev-parse", "HEAD")
    said = watch(project, user)

    refusal = project.refusal("card.add", "One")
    assert cause in refusal and f"git {end}" in refusal
    said(cause)
    assert cause in project.why("a")["cause"] or project.why("a")["code"] == "settling"
    assert (files_in(project), project.git("rev-parse", "HEAD")) == (before, head)

    os.utime(project.file_of("a"), (0, 0))  # so that it has settled
    project.git(*end.split())
    project.wait_until_in("a", "done")
    assert len(ledger.starts("a")) == 1


def test_behind_an_index_lock_nothing_changes_and_nothing_piles_up(home, ledger, user):
    id = home.json("card.add", "One", "--run", ledger.run())["id"]
    lock = home.write(".git/index.lock", "")
    before, head = files_in(home), home.git("rev-parse", "HEAD")
    said = watch(home, user)

    assert f"rm {lock}" in home.refusal("card.block", id)
    said("index.lock")
    assert "index.lock" in home.why(id)["cause"]
    assert (files_in(home), home.git("rev-parse", "HEAD")) == (before, head)
    assert [run for run in runs_of(home) if run.session()] == []

    lock.unlink()
    home.wait_until_in(id, "done")
    assert home.events(id) == ["created", "claimed", "completed"]


def test_claims_that_keep_failing_leave_nothing_behind(home, ledger):
    id = home.json("card.add", "One", "--run", ledger.run())["id"]
    with shim_git(home, "fast-import", "exit 1"):
        for _ in range(4):
            with pytest.raises(Exception, match="git fast-import failed"):
                home.step()
            wait_for(lambda: not home.supervisors(), "the supervisor to leave")
            assert len(runs_of(home)) == 1
    come_to_rest(home)

    assert_at_rest(home, ledger)
    assert home.events(id) == ["created", "claimed", "completed"]
    assert len(os.listdir(Home.at(home.root).outside / "sessions")) == 1


@pytest.mark.parametrize("how", ["pause", "move", "delete"])
def test_a_worker_is_ended_even_behind_an_index_lock(home, ledger, user, how):
    start_long_card(home, ledger, user, as_agent=True)
    lock = home.write(".git/index.lock", "")
    head = home.git("rev-parse", "HEAD")
    if how == "pause":
        home.run("pause")
    else:
        home.start_watcher()
        home.move("a", "blocked") if how == "move" else home.file_of("a").unlink()

    wait_for(lambda: not home.workers(), "the worker to end")
    assert home.git("rev-parse", "HEAD") == head
    lock.unlink()
    wait_for(lambda: all(run.session().outcome for run in runs_of(home) if run.session()))
    home.kill_everything()
    come_to_rest(home)
    assert_at_rest(home)
    assert [each["outcome"] for each in home.json("session.list")] == ["interrupted"]


@pytest.mark.parametrize("branched", ["before the card", "before the claim"])
def test_a_worker_survives_a_branch_switch_and_is_collected_afterwards(
    home, ledger, user, branched
):
    start_long_card(home, ledger, user)
    created = home.git("log", "--format=%H", "--grep=^Event: created a$")
    home.git("switch", "--create", "old", created + ("~" if branched == "before the card" else ""))
    said = watch(home, user)
    said("git is on old")
    assert [run.stop_reason() for run in runs_of(home) if run.session()] == [None]

    (user / "go").touch()
    wait_for(lambda: not home.workers(), "the worker to end")
    home.git("switch", "main")
    home.wait_until_in("a", "done")
    assert home.events("a") == ["created", "claimed", "completed"]
    assert len(ledger.starts("a")) == 1


def test_a_switch_that_has_not_moved_head_yet_is_not_taken_for_moves(home, ledger, user):
    start_long_card(home, ledger, user)
    home.git("branch", "old", "HEAD~")
    head = home.git("rev-parse", "HEAD")

    # The two halves of `git switch`, with the watcher's step between them.
    home.git("update-index", "--refresh")
    home.git("read-tree", "-m", "-u", "HEAD", "old")
    began = time.time()
    home.step()
    if time.time() - began > 1.5:
        pytest.skip("the machine is too slow to take a step within the switch")
    assert home.git("rev-parse", "HEAD") == head
    assert [run.stop_reason() for run in runs_of(home)] == [None]


def test_a_pause_ends_an_agent_whose_card_is_on_another_branch(home, ledger, user):
    start_long_card(home, ledger, user, as_agent=True)
    home.git("switch", "--create", "old", "HEAD~")
    home.run("pause")

    wait_for(lambda: not home.workers(), "the worker to end")


def test_a_renamed_branch_is_still_the_homes(home):
    home.git("branch", "--move", "trunk")
    home.run("card.add", "One")

    home.assert_sound()


# Going back in history


@pytest.mark.parametrize(
    "how",
    [
        "reset --hard {waiting}",
        "reset --hard {running}",
        "revert --no-edit HEAD",
        "revert --no-edit {waiting}..HEAD",
        "restore --source {waiting} board",
        "checkout --no-overlay {waiting} -- board state",
    ],
)
def test_a_card_whose_log_lost_a_session_goes_to_triage_and_does_not_run(home, ledger, how):
    waiting, running = work_a_card(home, ledger)
    home.git(*how.format(waiting=waiting, running=running).split())
    home.until_idle()

    assert (home.folder("a"), len(ledger.starts("a"))) == ("triage", 1)
    assert home.events("a")[-3:] == ["claimed", "completed", "rewound"]
    assert "crashed" not in home.outcomes("a")
    assert runs_of(home) == []
    home.assert_sound()


def test_a_command_before_the_watcher_sees_the_reset_does_not_hide_it(home, ledger):
    waiting, _ = work_a_card(home, ledger)
    home.git("reset", "--hard", waiting)
    home.run("card.add", "Unrelated", "--status", "triage")
    come_to_rest(home)

    assert (home.folder("a"), len(ledger.starts("a"))) == ("triage", 1)


def test_a_reset_does_not_run_a_card_again_that_had_been_deleted(home, ledger):
    waiting, _ = work_a_card(home, ledger)
    home.git("rm", "board/done/a.yaml")
    home.git("commit", "-m", "Tidy")
    home.step()
    home.git("reset", "--hard", waiting)
    come_to_rest(home)

    assert (home.folder("a"), len(ledger.starts("a"))) == ("triage", 1)


def test_a_reset_under_a_running_card_ends_its_worker_and_holds_the_card(home, ledger, user):
    start_long_card(home, ledger, user)
    home.git("reset", "--hard", "HEAD~")
    come_to_rest(home)

    assert_at_rest(home, ledger)
    assert (home.folder("a"), home.outcomes("a")) == ("triage", ["interrupted"])


@pytest.mark.parametrize(
    "how", ["reset --soft {waiting}", "reset --mixed {waiting}~3", "checkout {waiting} -- board"]
)
def test_what_leaves_the_finished_card_on_disk_leaves_it_finished(home, ledger, how):
    waiting, _ = work_a_card(home, ledger)
    home.git(*how.format(waiting=waiting).split())
    home.until_idle()

    assert assert_at_rest(home, ledger).keys() == {"a"}
    assert (home.folder("a"), home.outcomes("a")) == ("done", ["completed"])


def test_a_stash_and_a_clean_do_not_disturb_a_running_card(project, ledger, user):
    project.configure(settle="0s")
    start_long_card(project, ledger, user)
    project.write("both.txt", "mine\n")
    project.git("stash", "--include-untracked")
    project.git("clean", "-fdx")
    (user / "go").touch()
    come_to_rest(project)
    assert_at_rest(project, ledger)
    project.git("stash", "pop")

    assert project.git("status", "--porcelain") == " M both.txt"
    assert project.outcomes("a") == ["completed"]


def test_a_merge_that_leaves_a_card_in_two_folders_is_mended(home, ledger):
    home.card("a", "triage", run=ledger.run())
    home.step()
    home.git("switch", "--create", "side")
    home.git("mv", "board/triage/a.yaml", "board/ready/a.yaml")
    home.git("commit", "-m", "Move")
    home.git("switch", "main")
    home.run("card.block", "a")
    home.git("merge", "side", "--no-edit", check=False)
    home.git("checkout", "side", "--", "board/ready/a.yaml")
    home.git("checkout", "main", "--", "board/blocked/a.yaml")
    home.git("commit", "--all", "--no-edit")
    assert len(home.files_of("a")) == 2
    come_to_rest(home)

    assert assert_at_rest(home, ledger).keys() == {"a"}
    assert (home.folder("a"), ledger.starts("a")) == ("blocked", [])


# Clones


@pytest.fixture
def clone(home, user):
    git_in(user, "clone", str(home.root), "clone")
    with TempHome(user / "clone") as made:
        yield made


def test_a_second_clone_follows_by_pulling_and_runs_nothing(home, clone, ledger, user):
    start_long_card(home, ledger, user)
    for folder in ("running", "done"):
        clone.git("pull", "--ff-only")
        clone.step()
        assert clone.folder("a") == folder
        assert clone.git("rev-parse", "HEAD") == home.git("rev-parse", "HEAD")
        (user / "go").touch()
        come_to_rest(home)

    assert len(ledger.starts("a")) == 1
    clone.assert_sound()


def test_the_step_that_takes_a_pulled_card_also_claims_it(home, clone):
    home.configure(sync={"trust": True})
    id = clone.json("card.add", "Pulled", "--run", "sleep 600")["id"]
    home.git("pull", "--rebase", str(clone.root), "main")
    home.step()

    assert home.folder(id) == "running"


def test_two_clones_add_the_same_title_and_both_cards_run_once(home, clone, ledger):
    ids = {each.json("card.add", "Same", "--run", ledger.run())["id"] for each in (home, clone)}
    clone.step()
    home.configure(sync={"trust": True})
    home.git("pull", "--rebase", str(clone.root), "main")
    come_to_rest(home)

    assert assert_at_rest(home, ledger).keys() == ids
    assert [len(ledger.starts(id)) for id in ids] == [1, 1]


# Many at once


def test_twenty_commands_at_once_all_take_effect(home):
    home.card("shared", "triage")
    home.step()
    before = len(home.subjects())
    adds = [("card.add", f"Card {number}") for number in range(10)]
    comments = [("card.comment", "shared", f"note {number}") for number in range(10)]
    processes = [home.spawn(*command, **PIPES) for command in adds + comments]
    outputs = [process.communicate()[0] for process in processes]

    assert [process.returncode for process in processes] == [0] * 20, outputs
    cards = assert_at_rest(home)
    assert (len(cards), len(home.subjects())) == (11, before + 20)
    assert {each.text for each in cards["shared"].card.comments} == {c[2] for c in comments}


def test_four_creates_at_once_with_one_key_make_one_card(home):
    # Held until all four are waiting for it, so that none has an early start.
    lock = locks.acquire(home.private / "lock")
    processes = [home.spawn("card.add", "One", "--key", "k", "--json", **PIPES) for _ in range(4)]
    wait_for(lambda: all(has_open(each.pid, home.private / "lock") for each in processes))
    os.close(lock)
    outputs = [process.communicate()[0] for process in processes]

    (id,) = assert_at_rest(home)
    assert all(f'"id": "{id}"' in output for output in outputs)


def has_open(pid, path):
    return any(file.path == str(path) for file in psutil.Process(pid).open_files())


def test_a_lock_survives_its_file_being_opened_and_closed_in_the_same_process(home, user):
    lock = locks.acquire(user / "lock")
    (user / "lock").read_bytes()
    assert locks.is_held(user / "lock")
    try_it = ["flock", "--nonblock", user / "lock", "true"]
    assert subprocess.run(try_it).returncode == 1
    os.close(lock)
    assert subprocess.run(try_it).returncode == 0


# The cache


@pytest.mark.parametrize("damage", ["deleted", "garbage", "truncated", "scrambled"])
def test_damage_to_the_cache_loses_nothing(home, ledger, damage):
    work_a_card(home, ledger)
    home.card("b", "triage", parents=["a"])
    home.step()
    before = home.json("board.show")["cards"], home.json("card.runs", "a")
    (cache,) = (home.private / "cache").glob("*.sqlite")
    data = cache.read_bytes()
    if damage == "deleted":
        shutil.rmtree(cache.parent)
    else:
        damaged = {
            "garbage": b"not a database" * 500,
            "truncated": data[: len(data) // 2],
            "scrambled": data[:4096] + data[:4095:-1],
        }
        cache.write_bytes(damaged[damage])

    assert (home.json("board.show")["cards"], home.json("card.runs", "a")) == before
    home.run("card.block", "b")
    assert cards_of(home)["b"].status == "blocked"
    assert_at_rest(home, ledger)


# Other kinds of repository


@pytest.mark.parametrize("kind", ["sha256", "subfolder", "linked worktree", "split index"])
def test_a_card_is_worked_in_any_kind_of_repository(user, ledger, kind):
    options = ["--object-format=sha256"] if kind == "sha256" else []
    root = top = new_project(user / "project", *options)
    if kind == "subfolder":
        root = top / "a [sub] földer"
        root.mkdir()
    elif kind == "linked worktree":
        root = user / "linked"
        git_in(top, "worktree", "add", "-b", "board", str(root))
    elif kind == "split index":
        git_in(top, "config", "core.splitIndex", "true")
        git_in(top, "update-index", "--split-index")

    with hatch_here(root) as home:
        waiting, _ = work_a_card(home, ledger)
        assert_at_rest(home, ledger)
        home.git("reset", "--hard", waiting)
        come_to_rest(home)
        assert (home.folder("a"), len(ledger.starts("a"))) == ("triage", 1)
        home.assert_sound()
    assert TempHome(top).git("status", "--porcelain") == ""


def test_the_head_is_what_git_says_wherever_git_keeps_it(home, user):
    def assert_agrees(home, branch):
        assert Home.at(home.root).git.head() == (home.git("rev-parse", "HEAD"), branch)

    assert_agrees(home, "refs/heads/main")
    home.git("pack-refs", "--all")
    assert_agrees(home, "refs/heads/main")
    home.git("commit", "--allow-empty", "-m", "Past the packed one")
    assert_agrees(home, "refs/heads/main")
    home.git("worktree", "add", "-b", "side/é", user / "linked", "HEAD~")
    assert_agrees(TempHome(user / "linked"), "refs/heads/side/é")
    home.git("symbolic-ref", "refs/heads/alias", "refs/heads/main")
    home.git("symbolic-ref", "HEAD", "refs/heads/alias")
    assert_agrees(home, "refs/heads/main")
    home.git("switch", "--detach")
    assert_agrees(home, None)
    home.git("switch", "--orphan", "unborn")
    assert Home.at(home.root).git.head() == (None, "refs/heads/unborn")
