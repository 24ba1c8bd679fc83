"""The watcher removes what can be made again, and first names whatever cannot."""

import os
import shutil
import time

import pytest

from hermit.cleanup import caches
from hermit.store.home import Home
from hermit.store.local import cleanup_state, outbox
from hermit.system import locks
from tests.support.project import last_run
from tests.support.rig import wait_for

WT = {"workspace": "worktree"}
BUILD = "mkdir out; echo built > out/app"


def notices(home):
    return [each for each in home.json("status")["notices"] if each["topic"] == "cleanup"]


def archived(home, **scripts):
    """Run a worktree card for each script, and archive them all."""
    for id, script in scripts.items():
        home.card(id, run=script, **WT)
    home.until_idle()
    for id in scripts:
        home.run("card.archive", id)


def old_log(home, id="job"):
    home.card(id, run="echo said")
    home.until_idle()
    return last_run(home, id)["id"]


def test_a_log_goes_a_week_after_a_notice_and_never_while_its_card_is_open(
    home, clean_on, clean_until
):
    home.card("stuck", run="echo stuck; false", failure_limit=1)
    session, commits = old_log(home), home.subjects()

    assert (clean_on(29), notices(home)) == (set(), [])
    assert clean_on(31) == clean_until(37) == set()
    (notice,) = notices(home)
    assert "The logs of 1 session" in notice["text"] and notice["fix"] == "hermit home.keep"
    assert "unless you run `hermit home.keep`" in home.run("status")
    assert (clean_on(38), notices(home)) == ({session}, [])
    assert home.run("card.log", "stuck") == "stuck\n"
    assert home.subjects() == commits
    home.assert_sound()


@pytest.mark.long
def test_one_command_keeps_what_the_notice_names(home, clean_on, clean_until):
    session = old_log(home)
    assert "nothing is about to be removed" in home.refusal("home.keep")
    clean_on(31)
    assert home.json("home.keep") == {"kept": [session]}

    assert (clean_until(40), clean_on(400), notices(home)) == (set(), set(), [])
    assert home.json("board.gc", "--keep-logs", "0")["removed"] == []
    home.run("home.keep", "--release", "--card", "job")
    assert (clean_on(401), clean_until(408)) == (set(), {session})


@pytest.mark.long
def test_the_week_begins_only_when_a_channel_has_delivered_the_notice(home, clean_on, clean_until):
    session, place = old_log(home), Home.at(home.root)
    home.configure(channels={"push": ["json://127.0.0.1:9"]})
    assert clean_on(31) == clean_until(60) == set()
    assert home.json("status")["kept"]["count"] == 1

    outbox.remove(place, outbox.notices(place))
    for delivered in outbox.delivered_folder(place).iterdir():
        os.utime(delivered, (time.time() + 60 * 86400,) * 2)
    assert (clean_until(66), clean_on(67)) == (set(), {session})


@pytest.mark.long
def test_of_unsaved_files_only_ignored_ones_go_and_only_as_they_were_named(
    home, project, clean_on, clean_until, outside
):
    archived(home, built=BUILD, edited=BUILD, later=BUILD, nested="git init -q out/own")
    (outside / "worktrees/edited/a.txt").write_text("not committed")
    (outside / "worktrees/stranger").mkdir()

    assert clean_on(0) == set()
    text = notices(home)[0]["text"]
    assert "The worktree built: it has 1 file that git ignores: out/app" in text
    assert "edited" not in text and "nested" not in text
    (outside / "worktrees/later/out/notes").write_text("mine")
    assert clean_until(7) == {"built"}
    assert "The worktree later" in notices(home)[0]["text"]
    home.run("home.keep", "--card", "later")
    assert clean_until(14) == set()

    left = {each.name for each in (outside / "worktrees").iterdir()}
    assert left == {"stranger", "edited", "later", "nested"} | {
        f".{each}.lock" for each in ("edited", "later", "nested")
    }
    assert project.git("for-each-ref", "refs/heads/hermit/built", "refs/hermit/cards/built-*") == ""


@pytest.mark.long
def test_a_branch_goes_at_once_only_if_the_base_has_its_work(home, project, clean_on, clean_until):
    for id in ("Odd Name", "dropped", "cancelled"):
        home.card(id, run=f"touch '{id}'", **WT)
    home.until_idle()
    for id in ("Odd Name", "dropped"):
        home.run("card.diff", id)
        home.run("card.land", id)
    project.git("reset", "-q", "--hard", "HEAD^")
    for id in ("Odd Name", "dropped", "cancelled"):
        home.run("card.archive", id)
    home.until_idle()

    (first,) = clean_on(0)
    assert first.startswith("odd-name-")
    assert "The branch dropped" in notices(home)[0]["text"]
    assert clean_until(7) == {"dropped"}
    assert project.git("branch", "--list", "hermit/*").split() == ["hermit/cancelled"]
    assert list(home.private.glob("shown*/*")) == []
    assert "Odd Name" in home.run("card.diff", "Odd Name")


@pytest.mark.first_case
@pytest.mark.parametrize("by_the_first_release", [True, False])
def test_a_packed_claim_still_keeps_a_card_from_running_twice(
    home, user, clean_on, outside, by_the_first_release
):
    before = home.git("rev-parse", "HEAD")
    home.card("pay", run=f"echo paid >> {user}/ledger")
    home.until_idle()
    created = home.git("log", "--format=%H", "--grep=^Event: created pay$")
    if by_the_first_release:
        shutil.move(outside / "claims", home.private)
    clean_on(4000)
    assert [*outside.glob("claims/*"), *home.private.glob("claims/*")] == []

    for commit in (before, created):
        home.git("reset", "--quiet", "--hard", commit)
        home.until_idle()
    assert (user / "ledger").read_text() == "paid\n"
    assert home.why("pay")["code"] == "rewound"

    home.run("card.move", "pay", "todo")
    home.until_idle()
    clean_on(4001)
    (table,) = outside.glob("packed-claims/*")
    assert table.read_text().split()[1:] == [last_run(home, "pay")["id"]]


@pytest.mark.long
def test_large_downloads_go_after_a_month_but_never_through_a_link_or_under_a_worker(
    home, user, clean_on, outside, monkeypatch
):
    monkeypatch.setattr(caches, "LARGE", 10)
    cache = outside / "caches/scratch"
    files = [cache / "npm_config_cache/big", cache / "uv_tool_dir/big", user / "own/registry/big"]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_text("x" * 11)
    (cache / "cargo_home").symlink_to(user / "own")
    assert clean_on(0) == clean_on(29) == set()

    home.card("busy", run="exec sleep 600")
    home.step()
    assert clean_on(30) == set()
    home.run("card.block", "busy")
    home.until_idle()
    assert clean_on(31) == {"npm_config_cache"}
    assert [file.exists() for file in files] == [False, True, True]


def test_status_and_doctor_say_when_much_is_kept(home, clean_on, outside):
    (outside / "workspaces/stranger").mkdir(parents=True)
    with open(outside / "workspaces/stranger/video", "wb") as sparse:
        sparse.truncate(2_000_000_000)
    assert "DISK" not in home.run("status")
    clean_on(0)
    assert "kept 2.0 GB in 1 place" in home.run("status")
    assert "kept 2.0 GB in 1 place" in home.attempt("doctor", "--quick").out

    shutil.rmtree(outside / "workspaces/stranger")
    home.run("board.gc")
    assert "DISK" not in home.run("status")


def test_nothing_is_removed_while_the_files_are_another_branchs(home):
    home.card("stuck", run="echo stuck; false", failure_limit=1)
    before = home.git("rev-parse", "HEAD")
    home.until_idle()
    home.git("switch", "-q", "-c", "other", before)
    assert "other" in home.refusal("board.gc", "--keep-logs", "0")


def test_the_watcher_starts_a_cleanup_once_a_day(home, outside):
    half_removed = outside / "removing-0123456789ab"
    half_removed.mkdir()
    home.until_idle()
    began = home.private / "cleanup-began"
    assert not (home.private / "cleanup.lock").exists()

    os.utime(began, (time.time() - 86401,) * 2)
    home.until_idle()
    wait_for((home.private / "cleanup-kept.json").exists, "the cleanup")
    wait_for(lambda: not locks.is_held(home.private / "cleanup.lock"), "its end")
    assert not half_removed.exists()
    assert not cleanup_state.take_daily_turn(Home.at(home.root))
