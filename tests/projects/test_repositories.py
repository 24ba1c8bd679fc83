"""Repositories as people have them, and what a worktree or a killed landing may hold."""

import os
import subprocess

import pytest

from hermit.system import locks
from tests.support.project import COMPLETE, Project, brief_of, last_run
from tests.support.rig import PATIENCE, signal_each, wait_for

WT = {"workspace": "worktree"}


def test_a_fixture_that_is_named_like_a_cache_is_committed(home, project):
    names = ["tests/fixtures/node_modules/foo/index.js", "tests/data/old/foo.egg-info/PKG-INFO"]
    fixtures = "".join(f"mkdir -p $(dirname {name}); touch {name}; " for name in names)
    installed = "mkdir node_modules; touch node_modules/.package-lock.json node_modules/x.js"
    home.card("job", run=fixtures + installed, **WT)
    home.until_idle()
    assert project.files_on("hermit/job") == {"a.txt", "b.txt", *names}
    (remark,) = last_run(home, "job")["remarks"]
    assert remark == "left off the branch, since tools make them again: node_modules"


def test_card_land_names_what_stayed_behind_also_of_a_parent(home, project):
    project.commit({".gitignore": "node_modules/\n", "package.json": "{}"})
    fixture = "mkdir -p t/node_modules node_modules; touch p t/node_modules/x node_modules/y"
    home.card("parent", run=fixture, **WT)
    home.card("job", run="touch x; truncate -s 26M big", parents=["parent"], **WT)
    home.until_idle()
    said = home.run("card.land", "job")
    assert (
        "job/big: it is over the limit" in said and "parent/t/node_modules/x: git ignores" in said
    )
    assert said.count("stayed behind") == 2


def test_a_large_file_lands_through_lfs(home, project):
    project.git("lfs", "install", "--local")
    project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    home.card("job", run="truncate -s 26M big.bin", verify="test $(wc -c < big.bin) -gt 9999", **WT)
    home.until_idle()
    home.run("card.land", "job")
    assert project.show("main", "big.bin").startswith("version https://git-lfs")
    assert (project.root / "big.bin").stat().st_size == 26 * 2**20


def test_very_deep_folders_are_named_and_the_rest_lands(home, project):
    deep = "python3 -c \"import os\nfor _ in range(1100): os.mkdir('deep'); os.chdir('deep')\""
    home.card(
        "job", run=f"touch x; {deep}", setup=deep.replace("deep", "made"), verify="true", **WT
    )
    home.until_idle()
    (left,) = last_run(home, "job")["not_kept"]
    assert left.endswith("it is nested more than 200 folders deep")
    home.run("card.land", "job")
    assert project.files_on("main") == {"a.txt", "b.txt", "x"}
    assert len(home.json("board.gc")["kept"]) == 1
    subprocess.run(["rm", "-rf", *project.worktrees()], check=True)


def test_files_that_git_crypt_encrypts_can_be_worked_on(home, project):
    project.git("crypt", "init")
    project.commit({".gitattributes": "vault filter=git-crypt diff=git-crypt\n", "vault": "one\n"})
    home.configure(sandbox="on")
    work = "grep one vault && echo two >> vault && git commit -qam two"
    home.card("job", run=work, verify="grep two vault", land=True, **WT)
    home.until_idle()
    assert (project.root / "vault").read_text() == "one\ntwo\n"
    assert project.git("cat-file", "-s", "main:vault") == str(len("one\ntwo\n") + 22)


def test_a_card_lands_in_a_reftable_repository(new_git, home, user, monkeypatch):
    (user / ".gitconfig").write_text("[init]\ndefaultRefFormat = reftable\n")
    project = Project(user / "project")
    assert (project.root / ".git/reftable").is_dir()
    project.hook("pre-commit", "git diff --cached --name-only | grep -q .")
    home.configure(project=str(project.root), landing="squash")
    home.card("parent", run="touch p", **WT)
    home.card("job", run="touch x", parents=["parent"], land=True, **WT)
    home.until_idle()
    assert project.subjects("main")[1:] == ["parent", "job"]


def test_setup_runs_again_before_the_check_when_a_manifest_has_changed(home, project, user):
    project.commit({"requirements.txt": "six\n"})
    setup = f"cat requirements.txt >> {user}/installed; ! grep 999 requirements.txt"
    change = "grep 999 requirements.txt && v=1 || v=999; echo six==$v > requirements.txt"
    home.script_profile("bot", f"{change}; {COMPLETE}")
    home.card("job", assignee="bot", setup=setup, **WT)
    home.until_idle()
    assert home.outcomes("job") == ["verify_failed", "completed"]
    assert "Your directory is not set up" in brief_of(home, user, last_run(home, "job"))
    assert (user / "installed").read_text().split() == ["six", "six==999", "six==999", "six==1"]


@pytest.fixture
def stalled(home, project, user):
    """A card whose landing runs the script `stall` when half of the checkout is written."""
    project.commit({".gitattributes": "m filter=stall\n"})
    home.card("job", run="echo new | tee a.txt c.txt m z; rm b.txt", landing="squash", **WT)
    home.until_idle()
    project.git("config", "filter.stall.smudge", f"test -f {user}/stall && . {user}/stall; cat")
    project.git("config", "filter.stall.clean", "cat")
    project.git("config", "filter.stall.required", "true")
    project.write({"mine": "x"})
    return user / "stall"


@pytest.mark.parametrize("end", ["kill -9 $PPID", "exit 1"])
def test_a_checkout_that_git_left_half_written_is_put_back(home, project, stalled, end):
    stalled.write_text(end)
    before = project.state()
    assert "had begun to write in your checkout were put back" in home.refusal("card.land", "job")
    assert project.state() == before
    stalled.unlink()
    home.run("card.land", "job")
    assert project.git("status", "--porcelain") == "?? mine"


def test_after_a_crash_the_next_landing_puts_it_back_but_keeps_an_edit(
    home, project, user, stalled
):
    stalled.write_text(f"touch {user}/stalled; exec sleep 600")
    landing = home.spawn("card.land", "job")
    wait_for((user / "stalled").exists)
    running = [each for top in home.supervisors() for each in (top, *top.children(recursive=True))]
    landing.kill()
    signal_each(running)
    stalled.unlink()
    assert (project.root / ".git/index.lock").exists() and (project.root / "c.txt").exists()
    project.write({"c.txt": "my edit"})

    home.until_idle()
    assert "but for your own changes to c.txt" in last_run(home, "job")["remarks"][0]
    assert project.git("status", "--porcelain").splitlines() == ["?? c.txt", "?? mine"]
    (project.root / "c.txt").unlink()
    home.run("card.land", "job")
    assert project.subjects("main").count("job") == 1


def test_a_landing_that_waits_for_a_lock_says_which(home, project):
    home.card("job", run="touch x", **WT)
    home.until_idle()
    lock = project.root / ".git/hermit-landing"
    held = locks.acquire(lock)
    landing = home.spawn("card.land", "job")
    wait_for(lambda: f"which holds {lock}" in home.why("job")["cause"])
    os.close(held)
    assert landing.wait(PATIENCE) == 0 and last_run(home, "job")["progress"] == []


def test_manifests_that_fail_only_together_go_back_to_the_worker(home, project):
    home.configure(setup="! test -f a/package.json -a -f b/package.json")
    home.script_profile("bot", f"mkdir -p a; touch a/package.json; {COMPLETE}")
    home.card("job", assignee="bot", **WT)
    home.until_idle()
    project.commit({"b/package.json": ""})
    refusal = home.refusal("card.land", "job")
    assert "goes back to its worker: merged into main, its `setup` failed" in refusal
