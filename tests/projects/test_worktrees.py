"""A card's worktree and branch, with real git."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.project import COMPLETE, Project, brief_of, last_run

WT = {"workspace": "worktree"}


def test_what_is_left_is_committed_on_the_branch_and_the_checkout_is_untouched(home, project):
    project.git("switch", "-qc", "mine")
    project.commit({"mine.txt": "x"})
    project.write({"a.txt": "my own edit"})
    before = project.state()
    script = "echo 1 > new; git add new; git commit -qm own; echo 2 > a.txt; rm b.txt"
    home.card("job", run=f"{script}; mkdir __pycache__; touch __pycache__/x.pyc", **WT)
    home.until_idle()

    run = last_run(home, "job")
    lists = [run[f"{how}_files"] for how in ("created", "changed", "deleted")]
    assert (run["outcome"], lists) == ("completed", [["new"], ["a.txt"], ["b.txt"]])
    assert project.files_on("hermit/job") == {"a.txt", "new"}
    assert project.git("log", "--format=%s", "main..hermit/job").split() == ["job", "own"]
    assert project.state() == before
    assert project.worktrees() == []
    assert home.why("job")["code"] == "not_landed"


def test_a_retry_goes_on_in_the_same_worktree_and_setup_runs_once(home, project, user):
    project.write({".env": "KEY=1\n"})
    script = "test -f .env && test -f built && { test -f first || { touch first; exit 1; }; }"
    setup = f"echo x >> {user}/count; touch built; echo changed >> b.txt"
    home.card("job", run=script, setup=setup, copy=[".env", "nothing"], verify="touch report", **WT)
    home.until_idle()
    assert home.outcomes("job") == ["failed", "completed"]
    assert (user / "count").read_text() == "x\n"
    assert project.git("diff", "--name-only", "main", "hermit/job") == "first"
    assert "nothing" in home.json("card.runs", "job")[0]["remarks"][0]
    assert project.worktrees() == []


def test_a_failing_setup_is_named_and_no_worker_starts(home, project, user):
    home.card("job", run=f"touch {user}/ran", setup="echo no such package; false", **WT)
    home.until_idle()
    assert "`setup` failed" in home.why("job")["cause"]
    assert "no such package" in home.why("job")["cause"]
    assert not (user / "ran").exists()


def test_an_editable_install_does_not_pass_broken_code(home, user):
    files = {
        "pyproject.toml": "",
        "src/calc/__init__.py": "def add(a, b):\n    return a + b\n",
        "tests/test_calc.py": "import calc\ndef test_add():\n    assert calc.add(1, 1) == 2\n",
    }
    project = Project(user / "project", files)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", user / "venv"], check=True)
    (site,) = (user / "venv").glob("lib/*/site-packages")
    ours = next(each for each in sys.path if each.endswith("site-packages"))
    (site / "editable.pth").write_text(f"{project.root}/src\n{ours}\n")  # what pip -e writes
    pytest = f"{user}/venv/bin/python -m pytest -q"
    home.configure(project=str(project.root), failure_limit=1)
    break_it = "sed -i s/+/-/ src/calc/__init__.py"
    home.card("trap", run=break_it, verify=f"env -u PYTHONPATH {pytest}", **WT)
    home.card("job", run=break_it, verify=pytest, **WT)
    home.until_idle()
    assert home.outcomes("trap") == ["completed"]
    assert home.outcomes("job") == ["verify_failed"]
    assert "assert 0 == 2" in last_run(home, "job")["error"]


def test_a_child_has_the_commits_of_all_its_parents_also_through_a_scratch_card(home, project):
    project.git("branch", "release")
    project.commit({"later": "x"})
    home.card("left", run="touch l", base="release", **WT)
    home.card("right", run="touch r", base="release", **WT)
    home.card("between", run="true", parents=["right"])
    home.card("child", run="test -f l -a -f r && touch c", parents=["left", "between"], **WT)
    home.until_idle()
    assert project.files_on("hermit/child") == {"a.txt", "b.txt", "l", "r", "c"}
    assert last_run(home, "child")["created_files"] == ["c"]


def rivals(home, *names):
    for name in names:
        home.card(name, run=f"echo {name} > a.txt", **WT)
    return list(names)


def test_each_conflict_goes_to_the_agent_with_its_files(home, project, user):
    home.script_profile("bot", f"sed -i '/^[<=>]/d' a.txt; {COMPLETE}")
    home.card("child", assignee="bot", parents=rivals(home, "one", "two", "three"), **WT)
    home.until_idle()
    assert home.outcomes("child") == ["completed"]
    assert project.show("hermit/child", "a.txt").split() == ["one", "two", "three"]
    brief = brief_of(home, user, last_run(home, "child"))
    assert "hermit/two conflicts in a.txt" in brief and "hermit/three conflicts in a.txt" in brief
    assert "hermit/three" in project.git("branch", "--merged", "hermit/child")


def test_a_conflict_that_is_left_or_dropped_is_no_completion(home, project):
    home.configure(failure_limit=1)
    home.script_profile("lazy", COMPLETE)
    home.script_profile("quitter", f"git merge --abort; {COMPLETE}")
    parents = rivals(home, "one", "two")
    for name in ("lazy", "quitter"):
        home.card(name, assignee=name, parents=parents, **WT)
    home.until_idle()
    assert last_run(home, "lazy")["error"] == "conflict markers are left in a.txt"
    assert last_run(home, "quitter")["error"].startswith("it dropped its merge")


def test_a_conflict_blocks_a_shell_card_until_it_is_resolved(home, project):
    home.card("child", run="cp a.txt seen", parents=rivals(home, "one", "two"), **WT)
    home.until_idle()
    assert (home.folder("child"), home.why("child")["code"]) == ("blocked", "conflict")
    assert "a.txt" in home.why("child")["cause"]

    worktree = Path(last_run(home, "child")["workspace"])
    (worktree / "a.txt").write_text("both")
    project.git("commit", "-qam", "Resolve", at=worktree)
    home.run("card.unblock", "child")
    home.until_idle()
    assert project.show("hermit/child", "seen") == "both"


def test_work_on_another_branch_or_behind_a_stale_lock_reaches_the_cards_branch(home, project):
    script = "git switch -qc other; touch x; git add x; git commit -qm x; touch y"
    home.card("job", run=f'{script}; touch "$(git rev-parse --git-dir)/index.lock"', **WT)
    home.until_idle()
    assert project.files_on("hermit/job") == {"a.txt", "b.txt", "x", "y"}


def test_a_branch_and_worktree_deleted_by_hand_lose_nothing(home, project):
    home.card("job", run="test -f saved || { touch saved; exit 1; }", failure_limit=1, **WT)
    home.until_idle()
    project.git("worktree", "remove", "--force", *project.worktrees())
    project.git("branch", "-D", "hermit/job")
    project.git("gc", "-q", "--prune=now")
    home.run("card.unblock", "job")
    home.until_idle()
    assert home.outcomes("job") == ["failed", "completed"]
    assert "had been deleted" in last_run(home, "job")["remarks"][0]


def test_a_worktree_that_git_forgot_is_moved_aside_whole(home, project):
    home.card("job", run="test -f saved || { touch saved; exit 1; }", failure_limit=1, **WT)
    home.until_idle()
    (worktree,) = project.worktrees()
    (worktree / "mine").write_text("by hand")
    shutil.rmtree(project.root / ".git/worktrees")
    home.run("card.unblock", "job")
    home.until_idle()
    aside = Path(last_run(home, "job")["remarks"][0].rpartition(" in ")[2])
    assert (home.folder("job"), (aside / "mine").read_text()) == ("done", "by hand")
    assert [each["path"] for each in home.json("board.gc")["kept"]] == [str(aside)]


def test_a_worker_that_removes_its_git_file_commits_to_no_other_repository(home, project, user):
    project.git("init", "-q", at=user)
    home.card("job", run="rm .git; touch x", failure_limit=1, **WT)
    home.until_idle()
    assert "removed or damaged" in last_run(home, "job")["error"]
    assert project.git("ls-files", at=user) == ""


def test_clean_up_leaves_a_worktree_with_anything_unsaved(home, project):
    secret = "made-up-0123456789abcdef"
    project.write({".env": f"TOKEN={secret}\n"})
    home.card("ignored", run="mkdir out; echo result > out/data", **WT)
    home.card("leaky", run="cp .env keys; touch fine", copy=".env", **WT)
    home.until_idle()
    assert last_run(home, "ignored")["not_kept"][0].endswith(
        "out/data: git ignores it, or it is in a submodule"
    )
    assert project.files_on("hermit/leaky") == {"a.txt", "b.txt", "fine"}
    reasons = [each["reason"] for each in home.json("board.gc")["kept"]]
    assert reasons == ["out/data was never saved", "keys was never saved"]
    assert len(project.worktrees()) == 2


def test_a_branch_that_is_not_the_cards_or_is_checked_out_is_left_alone(home, project):
    home.configure(failure_limit=1)
    project.git("branch", "hermit/taken")
    home.card("taken", run="touch x", **WT)
    home.card("tried", run="touch x", **WT)
    home.until_idle()
    assert "not made for this card" in home.why("taken")["cause"]

    project.git("switch", "-q", "hermit/tried")
    home.run("card.move", "tried", "todo")
    home.until_idle()
    assert f"checked out in {project.root}" in home.why("tried")["cause"]


def test_no_project_and_no_commit_are_named(home, user):
    home.card("job", run="true", failure_limit=1, **WT)
    home.until_idle()
    assert (home.folder("job"), home.why("job")["code"]) == ("todo", "no_project")

    subprocess.run(["git", "init", "-q", user / "empty"], check=True)
    home.configure(project="../empty")
    assert "has no commit yet" in home.why("job")["cause"]


def test_a_project_in_a_subfolder_and_a_card_with_an_odd_name(home, project):
    project.commit({"app/x": "x"})
    home.configure(project=str(project.root / "app"))
    home.card("Fix it..now", run="touch y", **WT)
    home.until_idle()
    assert "app/y" in project.files_on(last_run(home, "Fix it..now")["branch"])


def test_a_child_gets_what_the_operator_changed_in_its_parents_worktree(home, project):
    home.card("parent", run="touch p", review=True, **WT)
    home.card("child", run="test -f mine", parents=["parent"], **WT)
    home.until_idle()
    (project.worktrees()[0] / "mine").touch()
    home.run("card.diff", "parent")
    home.run("card.approve", "parent")
    home.until_idle()
    assert home.outcomes("child") == ["completed"]


def test_work_in_a_submodules_or_a_vendored_folder_is_not_lost(home, project, user):
    library = Project(user / "library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    project.commit({"fixtures/node_modules/old.js": "x"})
    project.git("config", "core.autocrlf", "true")
    project.git("config", "core.safecrlf", "true")
    home.card("job", run="echo x | tee lib/new fixtures/node_modules/new.js", **WT)
    home.until_idle()
    assert "fixtures/node_modules/new.js" in project.files_on("hermit/job")
    assert "not on the branch" in home.run("card.diff", "job")
    assert (project.worktrees()[0] / "lib/new").exists()


def test_a_copied_file_stays_off_the_branch_although_the_worker_stages_it(home, project):
    project.write({"local.cfg": "password"})
    home.card("job", run="touch x; git add -A", copy="local.cfg", **WT)
    home.until_idle()
    assert project.files_on("hermit/job") == {"a.txt", "b.txt", "x"}


@pytest.mark.parametrize(
    "then", ["", "git commit -qm $(cat keys)", "git switch -c z; git commit -m z"]
)
def test_what_must_not_land_is_taken_out_of_the_workers_own_commits(home, project, then):
    secret = "made-up-0123456789abcdef"
    home.write("state/secrets.env", f"TOKEN={secret}\n")
    project.write({"local.cfg": "password"})
    leaks = 'cat "$HERMIT_HOME/state/secrets.env" | tee keys >> a.txt; truncate -s 26M big'
    home.card("job", run=f"{leaks}; touch x; git add -A; {then}", copy="local.cfg", **WT)
    home.until_idle()
    said = home.run("card.diff", "job")
    assert set(home.outcomes("job")) == {"verify_failed"}
    assert project.git("log", "--format=", "--name-only", "main..hermit/job") == "x"
    assert secret not in project.git("log", "hermit/job")
    assert "keys: it holds a secret" in said and "big: it is over the limit" in said
    assert secret in (project.worktrees()[0] / "a.txt").read_text()


def test_a_secret_that_is_known_only_later_does_not_land_and_an_old_one_is_no_obstacle(
    home, project
):
    old, new = "made-up-old-0123456789", "made-up-new-0123456789"
    project.commit({"a.txt": f"{old}\n"})
    home.write("state/secrets.env", f"OLD={old}\n")
    home.card("fine", run="echo x >> a.txt; git commit -qam x; git mv a.txt c.txt", **WT)
    home.card("leaky", run=f"echo {new} > b.txt", **WT)
    home.until_idle()
    home.write("state/secrets.env", f"OLD={old}\nNEW={new}\n")
    assert '"leaky" adds a secret (from NEW) to b.txt' in home.refusal("card.land", "leaky")
    home.run("card.land", "fine")
    assert project.show("main", "c.txt") == f"{old}\nx"
