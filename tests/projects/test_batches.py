"""Cards that wait to land are checked together, and the batch is split when that fails."""

import os
import signal
import subprocess

import pytest

from tests.support.project import COMPLETE, brief_of, last_run
from tests.support.rig import signal_each, wait_for

TWELVE = [f"c{number:02}" for number in range(12)]
long = pytest.mark.long


class Queue:
    """A home whose cards each add a file of their own name. Each check of a landing is noted."""

    def __init__(self, home, project, user):
        self.home, self.project, self.user = home, project, user
        home.script_profile("bot", f'touch "$HERMIT_CARD"; {COMPLETE}')
        self.check_with("true")

    def check_with(self, command, **settings):
        user = self.user
        note = f"git rev-parse HEAD^{{tree}} >> {user}/runs"
        hold = f"while test -e {user}/hold; do touch {user}/held; sleep 0.05; done"
        passed = f"git rev-parse HEAD^{{tree}} >> {user}/passed"
        verify = f"case $PWD in *.landing) {note}; {hold}; {command} && {passed};; esac"
        self.home.configure(verify=verify, **settings)

    def finish(self, ids, **fields):
        """Take the cards to review/. They land in this order."""
        for id in ids:
            rank = {"priority": -len(list(self.home.root.glob("board/*/*.yaml")))}
            worker = {} if "run" in fields else {"assignee": "bot"}
            self.home.card(id, **{"workspace": "worktree", "review": True} | rank | worker | fields)
        print(self.home.until_idle())  # for the report of a failure

    def land(self):
        return self.home.attempt("card.land", "status:review")

    def start_held(self):
        """Start to land the cards, and return that command once their check is running."""
        (self.user / "hold").touch()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = self.home.spawn("card.land", "status:review", **quiet)
        wait_for((self.user / "held").exists)
        return command

    def release(self):
        (self.user / "hold").unlink()

    @property
    def runs(self):
        return len((self.user / "runs").read_text().split())

    @property
    def landed(self):
        return sorted(self.project.files_on("main") - {"a.txt", "b.txt"})

    def landings(self, id):
        return self.home.outcomes(id)[1:]

    def assert_sound(self):
        """The base has only ever moved to a tree that passed, and no session is left."""
        moves = self.project.git("log", "-g", "--format=%T %gs", "main").splitlines()
        trees = {line.split()[0] for line in moves if " merge " in line}
        assert trees and trees <= set((self.user / "passed").read_text().split())
        assert not list(self.home.root.glob("board/running/*.yaml"))
        self.home.assert_sound()


@pytest.fixture
def queue(home, project, user):
    return Queue(home, project, user)


def test_a_batch_is_checked_once_and_each_card_lands_as_its_own_commit(queue, home, project):
    for id, landing in {"x": "squash", "y": "merge", "z": "rebase"}.items():
        home.card(id, workspace="worktree", review=True, assignee="bot", landing=landing)
    home.until_idle()
    assert queue.land().out.count(", in a batch of 3") == 3
    assert (queue.runs, queue.landed) == (1, ["x", "y", "z"])
    commits = project.git("rev-list", "--first-parent", "--reverse", "main").split()[1:]
    for id, commit in zip("xyz", commits, strict=True):
        assert last_run(home, id)["landed_as"] == commit
        assert project.git("diff", "--name-only", f"{commit}^", commit) == id
        assert home.json("card.diff", id)["created"] == [id]
    assert f"card.log x --session {last_run(home, 'x')['id']}" in home.run("card.log", "z")
    queue.assert_sound()


def test_of_two_cards_that_fail_only_together_the_later_goes_back_even_in_a_pause(queue, home):
    queue.check_with("! test -e x -a -e y")
    queue.finish("xy")
    home.run("pause")
    assert "y did not land, and goes back to its worker" in queue.land().err
    assert queue.landings("x") == ["batch_failed", "landed"]
    assert queue.landings("y") == ["batch_failed", "verify_failed"]
    assert (queue.runs, queue.landed) == (3, ["x"])
    queue.assert_sound()


@long
@pytest.mark.parametrize(
    ("check", "sent_back", "runs"),
    [("true", None, 1), ("! test -e c04", "c04", 7), ("! test -e c02 -a -e c09", "c09", 5)],
)
def test_the_runs_that_twelve_cards_take(queue, home, project, check, sent_back, runs):
    queue.check_with(check, landing="squash", failure_limit=1)
    queue.finish(TWELVE)
    queue.land()
    good = [id for id in TWELVE if id != sent_back]
    assert (queue.runs, project.subjects("main")[1:]) == (runs, good)
    assert all(set(queue.landings(id)) <= {"batch_failed", "landed"} for id in good)
    assert not sent_back or queue.landings(sent_back)[-1] == "verify_failed"
    queue.assert_sound()


@long
def test_the_watcher_batches_the_cards_that_finish_during_a_check(queue, home, user):
    (user / "hold").touch()
    home.card("first", workspace="worktree", assignee="bot", land=True)
    watcher = home.start_watcher()
    wait_for((user / "held").exists)
    for id in TWELVE[1:]:
        home.card(id, workspace="worktree", assignee="bot", land=True)
    for id in TWELVE[1:]:
        wait_for(lambda id=id: home.files_of(id) and home.why(id)["code"] == "landing_busy")
    assert home.why("c01")["cause"] == "it waits for a later batch, while first is landed"
    queue.release()
    for id in TWELVE[1:]:
        home.wait_until_in(id, "done")
    watcher.terminate()
    watcher.wait()
    assert (queue.runs, len(queue.landed)) == (2, 12)


@long
def test_a_worker_is_told_of_its_own_failure_and_not_of_its_batch(queue, home, user):
    queue.check_with("! test -e y")
    queue.finish("xy")
    queue.land()
    home.until_idle()
    brief = brief_of(home, user, last_run(home, "y"))
    assert "verify_failed" in brief and "batch_failed" not in brief


@long
def test_a_conflict_sends_back_only_its_own_card(queue, home, project):
    queue.finish(["old"], run="echo old > b.txt")
    queue.finish(["one", "same"], run="echo one > a.txt")
    queue.finish(["two"], run="echo two > a.txt")
    queue.finish(["stale"], run="echo stale > b.txt")
    queue.finish(["last"], run="touch last")
    project.commit({"b.txt": "moved\n"})
    queue.land()
    assert {id: queue.landings(id) for id in ("old", "one", "same", "two", "stale", "last")} == {
        "old": ["conflict"],
        "one": ["postponed", "landed"],
        "same": ["postponed", "postponed", "landed"],
        "two": ["postponed", "postponed", "conflict"],
        "stale": ["conflict"],
        "last": ["postponed", "landed"],
    }
    assert (queue.runs, project.show("main", "a.txt")) == (1, "one")
    queue.assert_sound()


@long
def test_a_card_that_conflicts_only_with_a_failing_card_still_lands(queue, project):
    queue.check_with("! grep -q bad a.txt")
    queue.finish(["bad"], run="echo bad > a.txt")
    queue.finish(["good"], run="echo good > a.txt")
    queue.land()
    assert (queue.landings("bad"), queue.landings("good")) == (
        ["verify_failed"],
        ["postponed", "landed"],
    )


@long
@pytest.mark.parametrize("id", ["x", "y"])
@pytest.mark.parametrize(
    ("command", "folder"),
    [
        (("card.edit", "--title", "Other"), "done"),
        (("card.comment", "Wait"), "done"),
        (("card.block",), "blocked"),
        (("card.archive",), "archived"),
    ],
)
def test_a_card_that_is_changed_during_the_check_does_not_land(queue, home, id, command, folder):
    queue.finish("xyz")
    landing = queue.start_held()
    why = home.why(id)
    assert "in a batch of 3 (x, y, z)" in why["cause"] and "card.log x" in why["fix"]
    home.run(command[0], id, *command[1:])
    queue.release()
    assert landing.wait() == 1
    others = [each for each in "xyz" if each != id]
    assert (queue.landed, home.folder(id)) == (others, folder)
    assert [queue.landings(each) for each in others] == [["postponed", "landed"]] * 2
    queue.assert_sound()


@long
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_batch_blames_no_card(queue, home, project, number):
    queue.check_with("true", landing="squash", failure_limit=1)
    queue.finish("xyz")
    landing = queue.start_held()
    landing.kill()
    signal_each(home.supervisors(), number)
    wait_for(lambda: not home.supervisors())
    queue.release()
    home.until_idle()
    for id in "xyz":
        assert set(queue.landings(id)) <= {"batch_failed", "postponed", "interrupted", "landed"}
    assert project.subjects("main")[1:] == ["x", "y", "z"]
    queue.assert_sound()


@long
def test_a_crash_just_after_the_base_has_moved_lands_nothing_twice(queue, home, project, user):
    queue.check_with("true", landing="squash", failure_limit=1)
    queue.finish("xyz")
    git = subprocess.check_output(["which", "git"], text=True).strip()
    after = f'case "$*" in *--ff-only*) rm {user}/bin/git; kill -9 $PPID;; esac'
    (user / "bin").mkdir(exist_ok=True)
    (user / "bin/git").write_text(f'#!/bin/sh\n{git} "$@"; status=$?\n{after}\nexit $status\n')
    (user / "bin/git").chmod(0o755)
    env = os.environ | {"PATH": f"{user}/bin:{os.environ['PATH']}"}
    assert home.spawn("card.land", "status:review", env=env).wait() == 0
    assert [queue.landings(id) for id in "xyz"] == [["batch_failed", "landed"]] * 3
    assert (queue.runs, project.subjects("main")[1:]) == (1, ["x", "y", "z"])
    queue.assert_sound()


@long
def test_a_pause_lets_a_batch_finish_and_a_new_commit_is_checked_with_it(queue, home, project):
    queue.finish("xy")
    landing = queue.start_held()
    home.run("pause")
    project.commit({"mine": ""})
    queue.release()
    assert landing.wait() == 0
    assert (queue.runs, queue.landed) == (2, ["mine", "x", "y"])
    queue.assert_sound()


@long
@pytest.mark.parametrize(
    "other",
    [
        {"verify": "true"},
        {"setup": "true"},
        {"copy": [".env"]},
        {"hooks": False},
        {"base": "other"},
        {"assignee": "twin"},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_only_cards_with_the_same_check_share_a_batch(queue, home, project, other):
    project.git("branch", "other")
    home.script_profile("twin", f"touch y; {COMPLETE}", env={"MODE": "other"})
    queue.finish("x")
    queue.finish("y", **other)
    queue.finish("z")
    assert queue.land().status == 0
    assert [last_run(home, id)["batch"] for id in "xyz"] == [["x", "z"], [], ["x", "z"]]


@long
def test_access_that_one_card_was_given_is_not_shared_with_a_batch(queue, home, user):
    ask = "hermit worker.block --reason Needed --access 'write ~/out'"
    needs = f'test "$HERMIT_CARD" != x || touch ~/out/x || exec {ask}'
    home.script_profile("bot", f'{needs}; touch "$HERMIT_CARD"; {COMPLETE}', sandbox="on")
    home.configure(verify="test ! -e y || touch ~/out/y; true")
    queue.finish("xyz")
    home.run("card.unblock", "x", "--reply", "yes")
    home.until_idle()
    assert queue.land().status == 0
    assert [last_run(home, id)["batch"] for id in "xyz"] == [[], ["y", "z"], ["y", "z"]]
    assert [each.name for each in (user / "out").iterdir()] == ["x"]


@long
def test_a_check_that_asks_for_its_card_is_run_for_each(queue, home, user):
    queue.check_with(f"echo $HERMIT_CARD >> {user}/named")
    queue.finish("xy")
    assert queue.land().status == 0
    assert (user / "named").read_text().split() == ["x", "y"]


@long
def test_the_check_of_a_batch_is_not_told_of_one_card(queue, user):
    (user / "inner").write_text('test -n "$HERMIT_CARD"')
    (user / "script").write_text(f"sh {user}/inner")
    queue.check_with(f"sh {user}/script")
    queue.finish("xy")
    assert queue.land().status == 0
    assert [queue.landings(id) for id in "xy"] == [["batch_failed", "landed"]] * 2


@long
def test_a_card_that_may_not_land_is_left_out_without_costing_a_run(queue, home, project):
    queue.finish(["x", "changed"], run='touch "$HERMIT_CARD"')
    queue.finish(["leaky"], run="echo tok-8f3a9c1d7e5b2f40 > leaky")
    queue.finish(["z"], run="touch z")
    (worktree,) = (each for each in project.worktrees() if each.name == "changed")
    home.run("card.approve", "status:review")
    home.run("pause")
    for id in ("x", "changed", "leaky", "z"):
        home.run("card.edit", id, "--land", "true")
    (worktree / "unseen").touch()
    home.write("state/secrets.env", "TOKEN=tok-8f3a9c1d7e5b2f40\n")
    home.run("resume")
    home.until_idle()
    assert "has changed since it was approved" in home.why("changed")["cause"]
    assert "TOKEN" in home.why("leaky")["cause"]
    assert (queue.runs, queue.landed) == (1, ["x", "z"])


@long
def test_a_card_that_would_overwrite_uncommitted_work_holds_up_no_other(queue, home, project):
    queue.finish("xyz")
    project.write({"y": "mine"})
    queue.land()
    assert (queue.landed, (project.root / "y").read_text()) == (["x", "z"], "mine")
    assert home.why("y")["code"] == "not_landed"


@long
def test_a_parent_lands_before_its_child_and_only_once(queue, home, project):
    queue.check_with("true", landing="squash")
    queue.finish(["shared", "parent"], review=False)
    queue.finish(["left", "right"], parents=["shared"])
    queue.finish(["child"], parents=["parent"])
    assert home.attempt("card.land", "parent,left,right,child").status == 0
    assert project.subjects("main")[1:] == ["parent", "shared", "left", "right", "child"]
    assert queue.landings("right") == ["postponed", "landed"]
    assert home.events("shared")[-1] == "landed"
    queue.assert_sound()


@long
@pytest.mark.parametrize("sandbox", ["off", "on"])
def test_hooks_and_signing_hold_for_each_card_of_a_batch(queue, home, project, user, sandbox):
    home.script_profile("bot", f'touch "$HERMIT_CARD"; {COMPLETE}', sandbox=sandbox)
    home.configure(verify='test -z "$(git status --porcelain)"', landing="squash")
    queue.finish("xy")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", user / "key"], check=True)
    signing = {"gpg.format": "ssh", "user.signingkey": user / "key", "commit.gpgsign": "true"}
    for name, value in signing.items():
        project.git("config", name, value)
    project.hook("pre-commit", 'test "$(git diff --cached --name-only | xargs)" = "x y"')
    project.hook("commit-msg", 'echo "$HERMIT_CARD adds $(git diff --cached --name-only)" > "$1"')
    assert queue.land().out.count("in a batch of 2") == 2
    assert project.subjects("main")[1:] == ["x adds x", "y adds y"]
    assert all("gpgsig" in project.git("cat-file", "commit", id) for id in ("main", "main^"))


REFUSES_Y = 'for card in $HERMIT_CARD; do test "$card" != y || exit 1; done'


@long
@pytest.mark.parametrize("place", ["named", "tracked", "added", "hook"])
def test_a_script_that_asks_for_its_card_is_run_for_each(queue, project, user, place):
    (user / "script").write_text(REFUSES_Y)
    in_tree = "cat *.sh | sh"
    queue.check_with({"named": "sh ~/script", "hook": "true"}.get(place, in_tree))
    queue.finish("x", run="touch x; cp ~/script check.sh" if place == "added" else "touch x")
    queue.finish("y", run="touch y")
    if place == "tracked":
        project.commit({"check.sh": REFUSES_Y})
    if place == "hook":
        project.hook("pre-commit", REFUSES_Y)
    queue.land()
    assert "x" in queue.landed and "y" not in queue.landed
    assert queue.landings("y") == ["batch_failed"] * (place == "added") + ["verify_failed"]


@long
@pytest.mark.parametrize(("size", "runs"), [(1, 3), (2, 2)])
def test_the_config_limits_the_size_of_a_batch(queue, size, runs):
    queue.check_with("true", max_batch_size=size)
    queue.finish("xyz")
    assert (queue.land().status, queue.runs) == (0, runs)


@long
def test_a_card_that_is_changed_between_two_batches_does_not_land(queue, home, user):
    queue.check_with(f"if test -e w -a -e z; then touch {user}/hold; false; fi")
    queue.finish("wxyz")
    landing = home.spawn("card.land", "status:review")
    wait_for((user / "held").exists)
    home.run("card.comment", "y", "Wait")
    home.run("card.edit", "z", "--title", "Other")
    queue.release()
    assert (landing.wait(), queue.landed) == (1, ["w", "x"])
    assert [home.why(id)["code"] for id in "yz"] == ["not_landed"] * 2
    home.run("card.land", "y")
    assert queue.landed == ["w", "x", "y"]


@long
def test_a_child_that_is_ahead_in_the_queue_waits_for_its_parent(queue, home, project):
    queue.check_with("true", landing="squash")
    queue.finish(["parent"], review=False)
    queue.finish(["child"], parents=["parent"], priority=9)
    home.run("card.land", "child,parent")
    assert project.subjects("main")[1:] == ["parent", "child"]
    assert queue.landings("child") == ["landed"]


@long
def test_a_base_that_cannot_be_moved_ends_the_batch_after_one_run(queue, home, project):
    queue.finish("wxyz")
    (project.root / ".git/MERGE_HEAD").write_text(project.git("rev-parse", "HEAD") + "\n")
    assert queue.land().err.count("main could not be moved") == 4
    assert (queue.runs, [home.events(id)[-1] for id in "wxyz"]) == (1, ["not_landed"] * 4)


@long
def test_a_git_failure_after_the_base_has_moved_leaves_the_cards_landed(queue, home, user):
    queue.finish("xyz")
    git = subprocess.check_output(["which", "git"], text=True).strip()
    second = f"if test -e {user}/once; then rm {user}/bin/git; exit 128; fi; touch {user}/once"
    (user / "bin").mkdir(exist_ok=True)
    script = f'#!/bin/sh\ncase "$*" in *--merged=*) {second};; esac\nexec {git} "$@"\n'
    (user / "bin/git").write_text(script)
    (user / "bin/git").chmod(0o755)
    env = os.environ | {"PATH": f"{user}/bin:{os.environ['PATH']}"}
    assert home.spawn("card.land", "status:review", env=env).wait() == 0
    assert [queue.landings(id) for id in "xyz"] == [["landed"]] * 3
    assert "could not note" in last_run(home, "y")["remarks"][0]
