"""The disk fills up. Each scenario runs in a mount namespace of its own, on a small tmpfs."""

import itertools
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from hermit.model.errors import Refusal
from hermit.store.local.watcher_status import WatcherStatusFiles
from tests.support.crashing import assert_at_rest, cards_of, come_to_rest, runs_of, shim_git
from tests.support.ledger import Ledger
from tests.support.rig import CHECKOUT, TempHome, wait_for

PAGE = os.sysconf("SC_PAGE_SIZE")
MOUNT = 'mount -t tmpfs -o size=16m,nr_inodes=800 disk "$1" && shift && exec "$@"'


@contextmanager
def full(disk, *, pages=0, files=None):
    """Leave this many pages free, or else this many files."""
    ballast = disk / "ballast"
    ballast.mkdir()
    if files is None:
        # It takes what there is, since a running watcher may write meanwhile.
        with (ballast / "data").open("wb", buffering=0) as data:
            written = data.write(bytes(os.statvfs(disk).f_blocks * PAGE))
            data.truncate(written - pages * PAGE)
    else:
        for number in range(os.statvfs(disk).f_ffree - files):
            (ballast / str(number)).touch()
    try:
        yield
    finally:
        shutil.rmtree(ballast)


def is_moved(home, id, result):
    """Whether a command has moved the card. Either way, all must be well."""
    cards_of(home)
    status = assert_at_rest(home)[id].status
    assert len(result.err.splitlines()) == (1 if result.status else 0), result.err
    said_so = result.status == 0 or "is committed" in result.err
    assert status == ("blocked" if said_so else "triage"), result.err
    return said_so


def a_command_is_refused_and_leaves_no_litter(home, disk, ledger):
    id = home.json("card.add", "One", "--status", "triage")["id"]
    for pages in range(6):
        with full(disk, pages=pages):
            result = home.attempt("card.block", id)
            assert id in home.run("board.show")
        assert "no space left" in result.err and not is_moved(home, id, result)

    assert [*home.root.glob(".git/fast_import*"), *home.root.glob(".git/**/tmp_*")] == []
    assert is_moved(home, id, home.attempt("card.block", id))


def a_command_that_runs_out_half_way_happens_wholly_or_not_at_all(home, disk, ledger):
    id = home.json("card.add", "One", "--status", "triage")["id"]
    fill = f"cat /dev/zero > {disk}/ballast 2> /dev/null"
    for before in ("fast-import", "update-index", "update-ref"):
        with shim_git(home, before, fill):
            result = home.attempt("card.block", id)
        (disk / "ballast").unlink()
        assert not is_moved(home, id, result)

    # Running out of files fails each of the other steps in turn.
    for files in itertools.count():
        shutil.rmtree(home.private / "kept", ignore_errors=True)  # or clearing it would make room
        with full(disk, files=files):
            result = home.attempt("card.block", id)
        if is_moved(home, id, result):
            break
    assert files > 5


def a_claim_runs_its_card_once_however_little_room_there_is(home, disk, ledger):
    id = home.json("card.add", "Work", "--run", ledger.run())["id"]
    for files in itertools.count(step=2):
        with full(disk, files=files), suppress(Refusal, OSError):
            home.step()
        if cards_of(home)[id].card.sessions:
            break
    come_to_rest(home)

    assert files > 5
    assert (assert_at_rest(home, ledger)[id].status, len(ledger.starts(id))) == ("done", 1)


def finished_work_waits_for_room_and_is_not_done_again(home, disk, ledger):
    go = ledger.folder / "go"
    home.card("a", run=ledger.run(f"until [ -e {go} ]; do sleep 0.02; done; echo the result"))
    watcher = home.start_watcher()
    wait_for(lambda: ledger.starts("a") and home.folder("a") == "running", "the worker")
    edit = home.card("b", "triage").rename(disk / "b.yaml")
    with full(disk):
        go.touch()
        wait_for(lambda: not home.workers(), "the worker to end")
        edit.rename(home.root / "board/triage/c.yaml")
        wait_for(
            lambda: WatcherStatusFiles(home.private).running().trouble, "the watcher to say so"
        )
        assert "space" in home.run("board.show")
    home.wait_until_in("a", "done")
    watcher.terminate()
    watcher.wait()
    come_to_rest(home)

    assert "c" in assert_at_rest(home, ledger)
    (session,) = home.json("card.runs", "a")
    assert (session["outcome"], session["summary"]) == ("completed", "the result")


def a_pause_still_ends_an_agent(home, disk, ledger):
    home.script_profile("agent", ledger.run("sleep 600"))
    home.card("a", assignee="agent")
    home.step()
    wait_for(lambda: ledger.starts("a"), "the worker")
    with full(disk):
        home.run("pause")
        wait_for(lambda: not home.workers(), "the worker to end")
    wait_for(lambda: not any(run.is_alive for run in runs_of(home)), "the supervisor to leave")
    come_to_rest(home)

    assert_at_rest(home, ledger)
    assert (home.outcomes("a"), home.why("a")["code"]) == (["interrupted"], "paused")


SCENARIOS = {
    each.__name__: each
    for each in (
        a_command_is_refused_and_leaves_no_litter,
        a_command_that_runs_out_half_way_happens_wholly_or_not_at_all,
        a_claim_runs_its_card_once_however_little_room_there_is,
        finished_work_waits_for_room_and_is_not_done_again,
        a_pause_still_ends_an_agent,
    )
}


def on_a_small_disk(disk, *command):
    unshare = ["env", "unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh", disk]
    return subprocess.run([*unshare, *command], cwd=CHECKOUT, capture_output=True, text=True)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_on_a_full_disk(user, scenario):
    disk = user / "d"
    disk.mkdir()
    if (probe := on_a_small_disk(disk, "true")).returncode:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"a private tmpfs cannot be mounted here: {probe.stderr.strip()}")

    result = on_a_small_disk(
        disk, sys.executable, "-m", "tests.end_to_end.test_full_disk", disk, scenario
    )
    assert result.returncode == 0, result.stderr


def main(disk, scenario):
    os.environ["HOME"] = str(disk)  # so that workspaces and logs are on it too
    with TempHome.hatch(disk / "home") as home:
        home.configure(settle="0s", retry_delay="0s")
        SCENARIOS[scenario](home, disk, Ledger(disk.parent / "ledger"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
