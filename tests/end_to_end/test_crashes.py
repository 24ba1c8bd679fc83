"""Hermit is killed after every step that docs/development/internals.md lists, and recovers."""

import os
import shutil
import signal
from functools import partial

import psutil
import pytest

from hermit.actions.cards import moves
from hermit.actions.commands import as_operator
from hermit.dispatch.role import become_dispatcher
from hermit.store.home import Home
from tests.support.crashing import (
    assert_at_rest,
    cards_of,
    come_to_rest,
    every_kill,
    killed_at,
    killed_when,
    runs_of,
    shim_git,
)
from tests.support.ledger import Ledger
from tests.support.rig import TempHome, is_alive, wait_for

# The steps that reach the states T2 to T5.
# Clearing away an earlier transaction also touches a journal.json, but under kept/.
PREPARED, SET_ASIDE = "transaction/journal.json", "transaction/old-"
COMMITTED, PLACED = "update-ref", "/new-"


@pytest.fixture
def ledger(user):
    return Ledger(user / "ledger")


@pytest.fixture
def block(home):
    """A command that moves the card `a` from triage/ to blocked/."""
    home.card("a", "triage")
    home.step()
    opened = Home.at(home.root)
    return partial(as_operator, opened, lambda draft: moves.block(draft, "a", "why"))


def events_of(entry):
    return [event.event for event in entry.card.log]


def blocked_or_untouched(home):
    cards_of(home)  # reading is enough to recover
    entry = assert_at_rest(home)["a"]
    expected = {"triage": ["created"], "blocked": ["created", "blocked"]}
    assert events_of(entry) == expected[entry.status]
    return entry.status


def wait_for_outcomes(home):
    wait_for(lambda: all(not run.is_alive for run in runs_of(home)), "the supervisors to leave")


# Every step


def test_a_killed_command_happens_wholly_or_not_at_all(home, block):
    results = [blocked_or_untouched(home) for _ in every_kill(home, block)]

    # One step decides it: before that it is never done, and after it always.
    undone = results.count("triage")
    assert 0 < undone < len(results)
    assert results[undone:] == ["blocked"] * (len(results) - undone)


@pytest.mark.parametrize(("state", "result"), [(SET_ASIDE, "triage"), (COMMITTED, "blocked")])
def test_a_killed_recovery_is_recovered(home, block, state, result):
    killed_at(state, block)
    for _ in every_kill(home, partial(cards_of, home)):
        assert blocked_or_untouched(home) == result


def test_a_killed_recovery_that_has_to_take_the_index_again_is_recovered(home, block):
    killed_at(COMMITTED, block)
    (home.root / ".git/index.lock").unlink()
    for _ in every_kill(home, partial(cards_of, home)):
        assert blocked_or_untouched(home) == "blocked"


def test_a_home_is_found_while_its_record_is_set_aside(home):
    home.write("state/home.yaml", "format: 1\n")
    take_over = partial(become_dispatcher, by="operator")
    killed_at(SET_ASIDE, partial(as_operator, Home.at(home.root), take_over))
    assert not (home.root / "state/home.yaml").exists()

    (row,) = home.json("home.list")
    assert (row["current"], row["gone"], row["trouble"]) == (True, False, None)
    assert (home.root / "state/home.yaml").read_text() == "format: 1\n"


def test_a_killed_intake_loses_no_edit_and_takes_none_twice(home):
    home.card("replied", "triage")
    home.card("twinned", "triage")
    home.step()
    stale = home.file_of("twinned").read_text()
    home.run("card.block", "twinned")
    home.write("board/triage/twinned.yaml", f"body: from a stale buffer\n{stale}")
    moved = home.move("replied", "blocked")
    moved.write_text(f"# my note\n{moved.read_text()}")
    home.card("new", "triage", reply="hello")

    for _ in every_kill(home, home.step):
        home.step()
        cards = assert_at_rest(home)
        assert cards.keys() == {"new", "replied", "twinned"}
        assert [each.text for each in cards["new"].card.comments] == ["hello"]
        assert events_of(cards["replied"]) == ["created", "blocked"]
        assert home.file_of("replied").read_text().startswith("# my note\n")
        assert cards["twinned"].status == "blocked"
        assert cards["twinned"].card.body == "from a stale buffer"


def test_a_killed_claim_runs_its_card_exactly_once(home, ledger):
    id = home.json("card.add", "Work", "--run", ledger.run())["id"]
    stories = set()
    for _ in every_kill(home, home.step):
        come_to_rest(home)
        entry = assert_at_rest(home, ledger)[id]
        assert (entry.status, len(ledger.starts(id))) == ("done", 1)
        stories.add(" ".join(events_of(entry)))
        ledger.clear()

    assert stories == {"created claimed completed", "created claimed requeued claimed completed"}


def test_a_killed_collection_keeps_the_outcome_and_the_artifacts(home, ledger, user):
    script = f"until [ -e {user}/go ]; do sleep 0.02; done; echo kept > result.txt; echo said"
    home.card("a", run=ledger.run(script))
    home.card("child", parents=["a"], assignee="human")
    home.step()
    (user / "go").touch()
    wait_for_outcomes(home)

    for _ in every_kill(home, home.step):
        home.step()
        cards = assert_at_rest(home, ledger)
        assert events_of(cards["a"]) == ["created", "claimed", "completed"]
        assert (home.root / "state/artifacts/a/result.txt").read_text() == "kept\n"
        assert [each for each in home.subjects() if "said" in each] == ["a: completed, said"]


def test_a_save_that_was_caught_survives_a_kill_at_every_step_of_taking_it(home, block):
    stale = home.file_of("a").read_text()
    killed_at(SET_ASIDE, block)
    home.write("board/triage/a.yaml", f"body: typed during the crash\n{stale}")
    cards_of(home)

    for _ in every_kill(home, home.step):
        home.step()
        cards = assert_at_rest(home)
        assert [entry.card.body for entry in cards.values()] == ["typed during the crash"]


# Git is killed


@pytest.mark.parametrize("hermit_dies_too", [True, False])
@pytest.mark.parametrize(
    ("progress", "result"),
    [
        (": > .git/refs/heads/main.lock", "triage"),
        ('echo "$new" > .git/refs/heads/main.lock; : > .git/HEAD.lock', "triage"),
        ('"$git" "$@"; : > .git/HEAD.lock', "blocked"),
    ],
)
def test_the_locks_of_a_git_that_was_killed_are_removed(
    home, block, progress, result, hermit_dies_too
):
    victims = "$PPID $$" if hermit_dies_too else "$$"
    find_new = 'for word; do new=$old; old=$word; done; cd "$2"'
    with shim_git(home, "update-ref", f"{find_new}; {progress}; kill -9 {victims}"):
        if hermit_dies_too:
            assert killed_when(lambda number, step: False, block)
        else:
            acknowledged = home.attempt("card.block", "a").status == 0
            assert acknowledged == (result == "blocked")

    assert blocked_or_untouched(home) == result
    home.run("card.comment", "a", "it works again")


def test_a_git_that_is_killed_during_recovery_does_not_undo_a_commit(home, block):
    killed_at(COMMITTED, block)
    with shim_git(home, "merge-base", "kill -9 $$"):
        assert "ended by signal 9" in home.refusal("card.add", "Another")

    assert blocked_or_untouched(home) == "blocked"


def test_ctrl_c_just_after_the_commit_finishes_it_and_frees_git(home, block):
    with shim_git(home, "update-ref", '"$git" "$@"; kill -INT $PPID; exec sleep 60'):
        assert home.spawn("card.block", "a").wait() == 130

    home.assert_sound()
    assert home.folder("a") == "blocked"


def test_a_refused_change_leaves_no_commit_in_git(home, user):
    shutil.rmtree(home.root / "board/triage")
    (home.root / "board/triage").symlink_to(user)
    add = ("card.add", "Draft", "--status", "triage")
    home.refusal(*add)
    objects = home.git("count-objects")

    assert "make it a real folder" in home.refusal(*add)
    assert home.git("count-objects") == objects


def test_someone_elses_ref_lock_is_named_and_left_alone(home, block):
    killed_at(SET_ASIDE, block)
    lock = home.write(".git/refs/heads/main.lock", "1" * 40 + "\n")

    assert f"rm {lock}" in home.refusal("card.block", "a")
    assert lock.exists()
    assert home.folder("a") == "triage"


# The user gets there before the recovery


@pytest.mark.parametrize("all_changes", [[], ["--all"]])
@pytest.mark.parametrize(
    ("state", "folder"),
    [(PREPARED, "triage"), (SET_ASIDE, "triage"), (COMMITTED, "blocked"), (PLACED, "blocked")],
)
def test_the_user_may_remove_the_lock_and_commit_first(home, block, state, folder, all_changes):
    killed_at(state, block)
    (home.root / ".git/index.lock").unlink()
    home.write("notes.txt", "mine\n")
    home.git("add", "notes.txt")
    home.git("commit", "-m", "Mine", *all_changes)
    home.write("staged.txt", "mine too\n")
    home.git("add", "staged.txt")

    home.step()
    assert home.git("status", "--porcelain") == "A  staged.txt"
    assert home.git("show", "HEAD:notes.txt") == "mine"
    home.git("commit", "-m", "Mine too")
    assert blocked_or_untouched(home) == folder


def test_recovery_waits_on_another_branch_and_finishes_on_the_homes(home, block):
    home.git("branch", "other")
    killed_at(COMMITTED, block)
    (home.root / ".git/index.lock").unlink()
    home.git("switch", "other")

    assert "git switch main" in home.refusal("card.add", "Another")
    assert not (home.root / "board/blocked/a.yaml").exists()
    home.git("switch", "main")
    assert blocked_or_untouched(home) == "blocked"


def test_a_home_that_is_moved_after_a_crash_recovers_where_it_is(home, block, user):
    killed_at(SET_ASIDE, block)
    shutil.move(home.root, user / "moved")

    assert blocked_or_untouched(TempHome(user / "moved")) == "triage"
    assert not home.root.exists()


# Supervisors


def start_first_attempt(home, ledger, user, script):
    """The card `a` runs the script, which never ends. Its next attempt completes."""
    once = f"[ -e {user}/tried ] && exit; {script} touch {user}/tried; sleep 600"
    home.card("a", run=ledger.run(once))
    watcher = home.start_watcher()
    wait_for((user / "tried").exists, "the worker")
    return watcher


def supervisor_of(home):
    parents = {worker.ppid() for worker in home.workers()}
    (supervisor,) = (each for each in home.supervisors() if each.pid in parents)
    return supervisor


def test_a_dead_supervisors_orphans_are_ended_before_the_retry(home, ledger, user):
    stubborn = f"sh -c 'trap \"\" TERM HUP; echo $$ >> {user}/pids; exec sleep 600'"
    script = f"{stubborn} & setsid {stubborn} & (setsid env -i {stubborn} &);"
    watcher = start_first_attempt(home, ledger, user, f": > {user}/pids; {script}")
    wait_for(lambda: len((user / "pids").read_text().split()) == 3, "the orphans")
    orphans = [psutil.Process(int(pid)) for pid in (user / "pids").read_text().split()]
    try:
        supervisor_of(home).kill()
        home.wait_until_in("a", "done")
        assert [each for each in orphans if is_alive(each.pid)] == []
    finally:
        for each in orphans:
            if is_alive(each.pid):
                each.kill()

    watcher.terminate()
    watcher.wait()
    assert_at_rest(home, ledger)
    sessions = home.json("card.runs", "a")
    assert [each["outcome"] for each in sessions] == ["crashed", "completed"]
    assert "its supervisor died" in sessions[0]["error"]


def test_after_a_reboot_the_crash_is_recorded_and_the_card_runs_again(home, ledger, user):
    start_first_attempt(home, ledger, user, "")
    home.kill_everything()
    (run,) = (each for each in runs_of(home) if each.session())
    run.mark_started("an earlier boot")
    home.until_idle()

    assert_at_rest(home, ledger)
    sessions = home.json("card.runs", "a")
    assert [each["outcome"] for each in sessions] == ["crashed", "completed"]
    assert sessions[0]["error"] == "the machine was restarted while it ran"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_worker_outlives_the_watcher_and_is_not_charged_for_it(home, ledger, user, number):
    home.card("a", run=ledger.run(f"until [ -e {user}/go ]; do sleep 0.02; done"))
    watcher = home.start_watcher()
    wait_for(lambda: ledger.starts("a"), "the worker")
    os.kill(watcher.pid, number)
    watcher.wait()
    home.step()
    (user / "go").touch()
    come_to_rest(home)

    assert events_of(assert_at_rest(home, ledger)["a"]) == ["created", "claimed", "completed"]


def test_a_command_that_is_suspended_half_way_does_not_end_a_worker(home, ledger, user):
    home.card("a", run=ledger.run(f"until [ -e {user}/go ]; do sleep 0.02; done"))
    home.step()
    wait_for(lambda: ledger.starts("a"), "the worker")
    hold = f'"$git" "$@"; touch {user}/held; until [ -e {user}/go ]; do sleep 0.02; done; exit'
    with shim_git(home, "update-ref", hold):
        command = home.spawn("card.comment", "a", "hello")
    try:
        wait_for((user / "held").exists, "the command to reach its commit")
        assert home.files_of("a") == []
        home.run("pause")  # which looks for workers to end, and spares a shell card's
        assert [run.stop_reason() for run in runs_of(home)] == [None]
    finally:
        (user / "go").touch()
    assert command.wait() == 0
    come_to_rest(home)
    assert home.outcomes("a") == ["completed"]
