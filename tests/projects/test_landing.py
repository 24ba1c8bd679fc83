"""Landing a card's branch, beside whatever the user is doing in their checkout."""

import subprocess

import pytest

from tests.support.project import COMPLETE, Project, brief_of, last_run
from tests.support.rig import TempHome, run_here, wait_for

WT = {"workspace": "worktree"}


def finish(home, id="job", **fields):
    home.card(id, **({"run": "echo new > a.txt"} | WT | fields))
    home.until_idle()


def test_it_lands_on_the_checked_out_branch_beside_uncommitted_work(home, project):
    finish(home, review=True, verify="grep -q new a.txt")
    project.commit({"c.txt": "c"})
    project.write({"b.txt": "staged", "untracked": "mine"})
    project.git("add", "b.txt")
    assert "+new" in home.run("card.diff", "job")

    assert "has landed: merged into main" in home.run("card.land", "job")
    assert (project.root / "a.txt").read_text() == "new\n"
    assert project.git("status", "--porcelain").splitlines() == ["M  b.txt", "?? untracked"]
    assert home.events("job")[-4:] == ["approved", "landing", "claimed", "landed"]
    assert home.json("card.diff", "job")["changed"] == ["a.txt"]
    assert "landed already" in home.refusal("card.land", "job")
    assert "landed already" in home.refusal("card.reject", "job", "--reason", "no")
    home.assert_sound()


@pytest.mark.parametrize("name", ["a.txt", "fresh", ".env"])
def test_it_never_overwrites_uncommitted_work(home, project, name):
    finish(home, run=f"echo theirs > {name}; git add -f {name}")
    project.git("config", "merge.autoStash", "true")
    project.write({name: "mine"})
    before = project.state()
    assert name in home.refusal("card.land", "job")
    assert project.state() == before
    assert (home.folder("job"), home.why("job")["code"]) == ("done", "not_landed")


def test_it_lands_on_a_branch_that_is_not_checked_out_even_in_a_pause(home, project):
    finish(home)
    project.git("switch", "-qc", "mine")
    before = project.state()
    home.run("pause")
    home.run("card.land", "job")
    assert (project.show("main", "a.txt"), project.state()) == ("new", before)


def test_the_merged_result_must_pass(home, project, user):
    finish(home, run=f"touch x; echo ran >> {user}/count", verify="! test -f x -a -f y")
    project.commit({"y": ""})
    before = project.state()
    assert "merged into main" in home.refusal("card.land", "job")
    assert (home.folder("job"), project.state()) == ("blocked", before)

    project.git("revert", "--no-edit", "HEAD")
    home.run("card.unblock", "job")
    home.until_idle()
    assert (home.events("job")[-1], (user / "count").read_text()) == ("landed", "ran\n")


def test_a_conflict_sends_the_card_back_with_the_base_merged_in(home, project, user):
    home.script_profile(
        "bot", f"grep -q '^<' a.txt && echo both > a.txt || echo new > a.txt; {COMPLETE}"
    )
    finish(home, run=None, assignee="bot")
    project.commit({"a.txt": "other\n"})
    assert "goes back to its worker" in home.refusal("card.land", "job")
    home.run("card.edit", "job", "--land", "true")
    home.until_idle()
    assert home.outcomes("job") == ["completed", "conflict", "completed", "landed"]
    assert "main conflicts in a.txt" in brief_of(home, user, home.json("card.runs", "job")[2])
    assert (project.root / "a.txt").read_text() == "both\n"


def test_no_two_checks_of_landings_overlap_and_children_wait_for_that(home, project, user):
    check = f"case $PWD in *.landing) mkdir {user}/busy && sleep 0.3 && rmdir {user}/busy;; esac"
    for name in "xyz":
        home.card(name, run=f"touch {name}", verify=check, land=True, **WT)
    home.card("child", run=f"test -f {project.root}/x", parents=["x"])
    home.until_idle()
    assert [home.outcomes(name) for name in "xyz"] == [["completed", "landed"]] * 3
    assert home.outcomes("child") == ["completed"]
    assert project.files_on("main") == {"a.txt", "b.txt", "x", "y", "z"}


def test_a_commit_made_during_the_check_is_checked_too(home, project, user):
    wait = f"touch {user}/waiting; until test -f {user}/go; do sleep 0.05; done"
    finish(home, verify=f"case $PWD in *.landing) {wait}; ls >> {user}/seen;; esac")
    landing = home.spawn("card.land", "job", stdout=subprocess.DEVNULL)
    wait_for((user / "waiting").exists)
    project.commit({"meanwhile": "x"})
    (user / "go").touch()
    assert landing.wait() == 0
    assert (user / "seen").read_text().count("meanwhile") == 1
    assert (project.show("main", "a.txt"), project.show("main", "meanwhile")) == ("new", "x")


def test_an_unlanded_card_needs_the_operator_and_is_archived_only_once_landed(home, project):
    home.configure(archive_after="0s")
    home.card("parent", run="touch p", **WT)
    home.card("idle", run="true", **WT)
    finish(home, parents=["parent"])
    assert [home.folder(id) for id in ("parent", "job", "idle")] == ["done", "done", "archived"]
    assert "NEEDS YOU (2)" in home.run("board.show")

    home.run("card.land", "job")
    home.until_idle()
    assert [home.folder(id) for id in ("parent", "job")] == ["archived", "archived"]
    home.run("board.gc")
    assert project.git("branch", "--list", "hermit/job", "hermit/parent") == ""


def test_a_home_that_shares_the_repository_lands_and_keeps_its_records(user):
    project = Project(user / "project")
    assert run_here("hatch", "--path", project.root, "--here", "--yes").status == 0
    with TempHome(project.root) as home:
        home.configure(project=".", settle="0s")
        comment = (
            f"cd {project.root} && env -u HERMIT_SESSION hermit card.add other --status triage"
        )
        finish(home, verify=comment, land=True)
        assert (project.root / "a.txt").read_text() == "new\n"
        finish(home, "meddler", run="touch board/todo/x.yaml", land=True)
        assert "home's own board/todo/x.yaml" in last_run(home, "meddler")["error"]
        home.assert_sound()


@pytest.mark.parametrize(
    ("commands", "last"),
    [
        ([("card.edit", "job", "--land", "false")], "not_landed"),
        ([("card.reject", "job", "--reason", "no")], "interrupted"),
        ([("card.block", "job"), ("card.unblock", "job", "--reply", "redo")], "interrupted"),
    ],
)
def test_a_word_against_it_stops_a_landing(home, project, user, commands, last):
    slow = f"case $PWD in *.landing) touch {user}/waiting; sleep 600;; esac"
    home.card("job", run="touch x", verify=slow, land=True, **WT)
    watcher = home.start_watcher()
    wait_for((user / "waiting").exists)
    home.run("pause")
    for command in commands:
        home.run(*command)
    wait_for(lambda: last in home.events("job"))
    watcher.terminate()
    watcher.wait()
    assert "x" not in project.files_on("main")
    if last == "interrupted":
        home.run("resume")
        home.step()
        assert home.json("card.runs", "job")[2]["stage"] == "work"


def test_rejected_or_reworked_work_does_not_land_through_a_child(home, project):
    home.card("parent", run="echo more >> p", **WT)
    finish(home, parents=["parent"])
    home.run("card.reject", "parent", "--reason", "no")
    assert "parent, which is no longer done" in home.refusal("card.land", "job")
    home.until_idle()
    assert "hermit/parent has changed" in home.refusal("card.land", "job")
    home.run("card.reject", "job", "--reason", "take the new parent")
    home.until_idle()
    home.run("card.land", "job")
    assert project.show("main", "p") == "more\nmore"


def test_a_check_that_passes_only_on_unsaved_files_is_given_up(home, project, user):
    home.script_profile("bot", f"mkdir -p out; touch x out/needed; {COMPLETE}")
    finish(home, run=None, assignee="bot", verify="test -f out/needed", land=True)
    assert home.outcomes("job") == ["completed", "verify_failed"] * 2
    assert "out/needed: git ignores" in brief_of(home, user, home.json("card.runs", "job")[2])


def test_a_selection_lands_and_one_that_fails_does_not_stop_the_others(home, project):
    for id, name in {"one": "a.txt", "two": "a.txt", "up": "c.txt"}.items():
        home.card(id, run=f"echo {id} > {name}", workspace="worktree", review=True)
    home.until_idle()
    assert "up would be" in home.run("card.land", "status:review", "--dry-run")
    assert home.folder("up") == "review"
    result = home.attempt("card.land", "status:review")
    assert result.status == 1 and result.out.count("has landed") == 2
    assert result.err.count("did not land") == 1 and project.show("main", "c.txt") == "up"


def test_a_reply_does_not_stop_a_landing(home, project, user):
    waits = f"! test -e {user}/hold || {{ touch {user}/checking; sleep 600; }}"
    home.card("job", run="echo new > a.txt", workspace="worktree", review=True, verify=waits)
    home.until_idle()
    project.commit({"b.txt": "newer\n"})
    (user / "hold").touch()
    home.spawn("card.land", "job")
    wait_for((user / "checking").exists)
    assert "is being landed" in home.refusal("card.reply", "job", "Why?")
