"""The watcher as a real process: how it waits, what wakes it, and how it ends."""

import os
import shutil
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest

from hermit.store.home import Home
from hermit.store.local.watcher_status import WatcherStatusFiles
from hermit.system.programs import python_command
from hermit.watcher.file_events import FileEvents
from tests.support.rig import HERMIT, PATIENCE, TempHome, is_alive, wait_for

# They need both the true start and a disk, which reuses inode numbers.
pytestmark = pytest.mark.no_shortcuts
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def altered_watcher(home, alteration, *flags, **options):
    """A real watcher, with one line of Python run first."""
    *python, code = python_command("hermit.__main__")
    prelude = f"from hermit.watcher import file_events, loop; {alteration}; from hermit.__main__"
    program = [*python, code.replace("from hermit.__main__", prelude)]
    watcher = home.spawn("watcher.run", *flags, program=program, **options)
    wait_until_ready(home, watcher)
    return watcher


def wait_until_ready(home, watcher):
    def is_ready():
        state = WatcherStatusFiles(home.private).running()
        return state and state.pid == watcher.pid and state.started_at

    wait_for(is_ready, "the watcher")


def gated_card(home, user):
    """Its worker notes each start, and ends once the gate is there."""
    home.card("a", run=f"echo $$ >> {user}/starts; until [ -e {user}/gate ]; do sleep 0.05; done")


def worker_pid(user):
    return int(wait_for(lambda: (user / "starts").exists() and (user / "starts").read_text()))


def trouble(home):
    return home.json("watcher.status")["trouble"]


def test_a_second_watcher_names_the_first_and_leaves(home):
    first = home.start_watcher()
    for flags in ([], ["--until-idle"]):
        assert f"already running in {home.root} (pid {first.pid})" in home.refusal(
            "watcher.run", *flags
        )
    assert first.poll() is None


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGKILL"])
@pytest.mark.first_case
def test_a_restart_leaves_the_worker_running_and_counts_no_failure(home, user, name):
    gated_card(home, user)
    watcher = home.spawn("watcher.run", start_new_session=True, stdout=subprocess.DEVNULL)
    worker = worker_pid(user)
    os.killpg(watcher.pid, getattr(signal, name))  # as a terminal does
    assert watcher.wait(PATIENCE) == (-9 if name == "SIGKILL" else 0)

    home.step()
    assert is_alive(worker)
    (user / "gate").touch()
    home.until_idle()
    assert home.outcomes("a") == ["completed"]
    assert (user / "starts").read_text() == f"{worker}\n"


def test_under_nohup_a_hangup_is_ignored(home):
    watcher = home.spawn("watcher.run", program=["nohup", *HERMIT], **PIPES)
    wait_until_ready(home, watcher)
    watcher.send_signal(signal.SIGHUP)
    home.card("a", run="true")
    home.wait_until_in("a", "done")
    assert watcher.poll() is None


def test_a_watcher_whose_output_is_closed_goes_on(home):
    watcher = home.spawn("watcher.run", **PIPES)
    watcher.stdout.close()
    home.card("a", run="true")
    home.wait_until_in("a", "done")


# Idle


def pending_edit(home):
    home.configure(settle="1h")
    home.card("a", run="true")


def held_index_lock(home):
    home.run("card.add", "a", "--run", "true")
    (home.root / ".git/index.lock").touch()


def broken_card(home):
    home.write("board/todo/a.yaml", "title: [")
    home.step()


def another_dispatcher(home):
    home.write("state/home.yaml", "format: 1\ndispatcher: abc\nhost: far\n")
    home.card("a", run="true")
    home.step()


def move_that_can_never_be_made(home):
    home.write("board/running/a.yaml/.hidden", "")
    home.card("a", run="true")


def looks_in(home, seconds):
    beats, deadline = set(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        beats.add(WatcherStatusFiles(home.private).last_beat())
        time.sleep(0.002)
    return len(beats) - 1


@pytest.mark.parametrize(
    ("situation", "most"),
    [
        (lambda home: None, 0),
        (broken_card, 0),
        (another_dispatcher, 0),
        (pending_edit, 2),
        (held_index_lock, 2),
    ],
)
@pytest.mark.first_case
def test_a_watcher_with_nothing_to_do_commits_nothing_and_comes_to_rest(home, situation, most):
    situation(home)
    history = home.subjects()
    watcher = home.start_watcher()
    wait_until_ready(home, watcher)
    wait_for(lambda: looks_in(home, 1.2) <= most, "the watcher to rest")
    assert home.subjects() == history
    assert watcher.poll() is None


def test_a_stream_of_events_that_leads_to_nothing_is_looked_at_less_often(home, monkeypatch):
    breaths = []
    monkeypatch.setattr(time, "sleep", breaths.append)
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    with FileEvents(Home.at(home.root), print) as hints:
        for number in range(31):
            if number == 30:
                hints.reset_backoff()
            hints.wake()
            hints.wait(60)
    assert (breaths[0], breaths[29], breaths[30]) == (0.01, 0.25, 0.01)


# Trouble


def test_a_move_that_can_never_be_made_is_trouble_on_the_board_until_it_is_mended(home):
    move_that_can_never_be_made(home)
    altered_watcher(home, "loop._RACES_BEFORE_TROUBLE = 3")
    assert "board/running/a.yaml" in wait_for(lambda: trouble(home))
    assert "in the way" in " ".join(home.run("board.show").split())
    assert home.why("a")["code"] == "watcher_trouble"
    assert looks_in(home, 1) <= 3

    shutil.rmtree(home.root / "board/running/a.yaml")
    home.wait_until_in("a", "done")
    wait_for(lambda: trouble(home) is None)
    assert home.outcomes("a") == ["completed"]


def test_until_idle_gives_up_on_a_change_that_is_never_taken(home):
    home.card("a", run="true")
    never = "from hermit.actions.intake import intake; intake.take_settled = lambda draft: None"
    watcher = altered_watcher(
        home, f"{never}; loop._RACES_BEFORE_TROUBLE = 3", "--until-idle", **PIPES
    )
    output, _ = watcher.communicate(timeout=PATIENCE)
    assert watcher.returncode == 1
    assert output.splitlines()[-1].startswith("hermit: the card a keeps changing, or is in the way")


def test_a_fault_in_a_step_shows_and_does_not_end_the_watcher(home):
    watcher = altered_watcher(home, "loop.Stepper.step = lambda self, full_scan: 1 / 0", **PIPES)
    assert "a fault in Hermit: ZeroDivisionError" in wait_for(lambda: trouble(home))
    watcher.terminate()
    output, _ = watcher.communicate(timeout=PATIENCE)
    assert (watcher.returncode, output.count("Traceback")) == (0, 1)


def test_a_watcher_waits_behind_index_lock_says_so_and_goes_on(home):
    home.card("a", run="true")
    (home.root / ".git/index.lock").touch()
    watcher = home.spawn("watcher.run", "--until-idle", **PIPES)
    assert "waiting: another git command holds index.lock" in watcher.stdout.readline()
    (home.root / ".git/index.lock").unlink()
    assert watcher.wait(PATIENCE) == 0
    assert home.outcomes("a") == ["completed"]


# --until-idle


def test_until_idle_commits_every_edit_and_deletion_without_waiting_for_settle(home):
    home.card("old", "triage")
    home.write("state/skills/old.md", "old")
    home.configure(settle="1h")
    home.file_of("old").unlink()
    (home.root / "state/skills/old.md").unlink()
    home.write("state/skills/new/SKILL.md", "new")
    home.write("board/todo/broken.yaml", "title: [")
    home.card("a", run="true")
    home.until_idle()

    assert home.folder("a") == "done"
    home.assert_sound()


def test_until_idle_waits_for_a_retry(home):
    home.configure(retry_delay="1s")
    home.card("a", run="false")
    home.until_idle()
    assert (home.outcomes("a"), home.folder("a")) == (["failed", "failed"], "blocked")


def test_until_idle_waits_for_a_file_to_be_closed(home):
    with open(home.root / "board/todo/slow.yaml", "w") as slow:
        print("title: slow\nrun: echo half", end="", file=slow, flush=True)
        home.card("quick", run="true")
        watcher = home.spawn("watcher.run", "--until-idle", **PIPES)
        home.wait_until_in("quick", "done")
        slow.write(" and whole\n")
    assert watcher.wait(PATIENCE) == 0
    assert home.json("card.runs", "slow")[0]["summary"] == "half and whole"


def test_until_idle_does_not_wait_for_a_time_a_person_or_a_resting_profile(home):
    later = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    home.script_profile("tired", "true")
    home.write("state/pauses/profiles/tired.yaml", f"until: {later}\n")
    home.card("rests", assignee="tired")
    home.card("later", run="true", not_before=later)
    home.card("yours", assignee="human")
    home.until_idle()
    assert [home.folder(id) for id in ("rests", "later", "yours")] == ["ready", "scheduled", "todo"]


def test_until_idle_does_not_wait_for_a_retry_that_a_pause_would_hold(home):
    home.configure(retry_delay="1h")
    home.card("a", run=f"touch {home.root}/state/pauses/operator.yaml; false")
    home.until_idle()
    assert (home.outcomes("a"), home.folder("a")) == (["failed"], "ready")


def test_until_idle_fails_if_it_is_stopped_first(home, user):
    gated_card(home, user)
    watcher = home.spawn("watcher.run", "--until-idle", **PIPES)
    worker_pid(user)
    assert "leaves once it is idle" in home.refusal("watcher.start")
    watcher.terminate()
    assert "stopped before it was idle" in watcher.communicate(timeout=PATIENCE)[0]
    assert watcher.returncode == 1


# Events


@pytest.mark.parametrize(
    "alteration",
    [
        "file_events.FileEvents.on_any_event = lambda self, event: None; loop.RESCAN_EVERY = 0.3",
        "loop.RESCAN_EVERY = 9999; type(file_events.new_observer()).start = lambda self: open('/')",
    ],
    ids=["lost", "not available"],
)
def test_a_save_is_taken_without_file_events(home, alteration):
    altered_watcher(home, alteration)
    for id in ("first", "second"):
        home.card(id, "triage")
        wait_for(lambda id=id: f"{id}: created, {id}" in home.subjects())


def test_events_still_come_from_folders_that_were_deleted_and_made_again(home):
    altered_watcher(home, "loop.RESCAN_EVERY = 9999")
    home.card("first", run="true")
    home.wait_until_in("first", "done")
    for folder in (home.root / "board/todo", home.root / "state/pauses", home.private / "signals"):
        shutil.rmtree(folder)
    wait_for(lambda: (home.root / "state/pauses/.gitkeep").exists())
    wait_for(lambda: (home.root / "board/todo/.gitkeep").exists())
    wait_for(lambda: looks_in(home, 1.2) == 0, "the watcher to stop polling")

    home.card("second", run="true")
    home.wait_until_in("second", "done")
    wait_for(lambda: looks_in(home, 1.2) == 0, "the watcher to stop polling")
    home.write("state/pauses/operator.yaml", "")
    wait_for(lambda: "state/pauses/operator.yaml" in home.git("ls-files"))


def test_files_that_send_no_event_are_committed_by_the_slow_rescan(home):
    altered_watcher(home, "loop.RESCAN_EVERY = 0.3")
    for path in ("state/skills/review/SKILL.md", "state/artifacts/a/note.txt"):
        home.write(path, "text")
        wait_for(lambda path=path: f"{path}: created" in home.subjects())


def test_a_config_save_is_live(home):
    home.configure(max_workers=0)
    altered_watcher(home, "loop.RESCAN_EVERY = 9999")
    home.card("a", run="true")
    home.wait_until_in("a", "ready")
    home.write("state/config.yaml", "settle: 0s\nmax_workers: 1\n")
    home.wait_until_in("a", "done")


# The home


def test_one_clone_dispatches_until_another_takes_over(home, user):
    home.git("clone", "--quiet", ".", str(user / "laptop"))
    with TempHome(user / "laptop") as laptop:
        laptop.card("a", run="true")
        laptop.until_idle()
        assert laptop.folder("a") == "todo"
        assert "hermit home.takeover" in laptop.why("a")["fix"]
        laptop.run("home.takeover", "--force")
        laptop.until_idle()
        assert laptop.outcomes("a") == ["completed"]

    home.git("pull", "--quiet", "--ff-only", str(user / "laptop"))
    home.card("b", run="true")
    home.until_idle()
    assert (home.outcomes("a"), home.outcomes("b")) == (["completed"], [])


@pytest.mark.parametrize("made_again", [False, True])
def test_a_watcher_leaves_when_its_home_is_gone(home, user, made_again):
    sleep_until_told = (
        "file_events.FileEvents.wait = lambda self, seconds: input('asleep' + chr(10))"
    )
    watcher = altered_watcher(home, sleep_until_told, stdin=subprocess.PIPE, **PIPES)
    assert "asleep\n" in iter(watcher.stdout.readline, "")
    home.root.rename(user / "elsewhere")
    if made_again:
        TempHome.hatch(home.root)

    output, _ = watcher.communicate("\n", timeout=PATIENCE)
    assert watcher.returncode == 1
    assert f"{home.root} was moved or removed" in output
    assert home.root.exists() == made_again


def loose_objects(home):
    return int(home.git("count-objects").split()[0])


@pytest.mark.parametrize("own", [True, False])
def test_only_a_repository_that_hermit_made_is_kept_packed(home, user, own):
    if not own:
        home.git("clone", "--quiet", ".", str(user / "shared"))
        home = TempHome(user / "shared")
    for number in range(3000):
        home.write(f"mine/{number}", str(number))
    home.git("add", "mine")
    home.git("commit", "--quiet", "--message=mine")

    with home:
        home.until_idle()  # its output ends only once git, too, has ended
    assert (loose_objects(home) < 100) == own
    home.assert_sound()
