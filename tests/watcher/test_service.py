"""Starting and stopping the watcher in the background, and replacing a dead or hung one."""

import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from hermit.store.home import Home
from hermit.store.local.watcher_status import WatcherState, WatcherStatusFiles
from hermit.system import locks
from hermit.watcher.log import Log
from hermit.watcher.service import lock_holder
from tests.support.rig import PATIENCE, is_alive, wait_for
from tests.watcher.test_loop import altered_watcher, gated_card, looks_in, worker_pid


def pid_of_watcher(home):
    return home.json("watcher.status")["pid"]


def age_the_beat(home):
    long_ago = time.time() - 8 * 3600
    os.utime(WatcherStatusFiles(home.private).lock, (long_ago, long_ago))


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(lock_holder, "ANSWER_PATIENCE", 0.3)
    monkeypatch.setattr(lock_holder, "END_PATIENCE", 0.3)


def test_a_started_watcher_outlives_the_command_and_logs_its_work(home, user):
    command = home.spawn("watcher.start", stdout=subprocess.PIPE, text=True)
    said, _ = command.communicate(timeout=PATIENCE)
    status = home.json("watcher.status")
    assert f"Started the watcher (pid {status['pid']})" in said
    assert os.getsid(status["pid"]) == status["pid"]
    assert f"already running (pid {status['pid']})" in home.run("watcher.start")

    home.card("a", run="echo hello")
    log = Log(Home.at(home.root)).path
    wait_for(lambda: "a: completed, hello" in log.read_text())
    assert status["log"] == str(log)
    assert log.is_relative_to(user / ".local/state") or sys.platform == "darwin"


def test_start_says_why_the_watcher_died(home):
    (home.private / "watcher.lock").mkdir()
    assert "did not start: [Errno 21] Is a directory" in home.refusal("watcher.start")


def test_the_log_is_bounded_and_an_open_descriptor_goes_on_writing_to_it(home):
    log = Log(Home.at(home.root))
    with open(log.open(), "wb", buffering=0) as errors:
        for _ in range(50):
            log.write("x" * 100_000)
        errors.write(b"last words\n")
    assert sum(file.stat().st_size for file in log.path.parent.glob("watcher.log*")) < 2_300_000
    assert log.last_line_after(0) == "last words"


def test_stop_leaves_workers_running_and_is_remembered_until_start(home, user):
    gated_card(home, user)
    home.run("watcher.start")
    watcher, worker = pid_of_watcher(home), worker_pid(user)

    assert "Workers go on" in home.run("watcher.stop")
    assert (is_alive(watcher), is_alive(worker)) == (False, True)
    assert "You stopped the watcher" in home.run("watcher.ensure")
    assert "stopped by you" in home.run("watcher.status")
    assert "No watcher was running" in home.run("watcher.stop")

    (user / "gate").touch()
    home.run("watcher.start")
    home.wait_until_in("a", "done")
    assert home.outcomes("a") == ["completed"]
    assert home.json("watcher.status")["stopped"] is False


def test_stop_ends_a_watcher_that_was_suspended_in_its_terminal(home):
    watcher = altered_watcher(home, "loop.RESCAN_EVERY = 9999")
    watcher.send_signal(signal.SIGSTOP)
    home.run("watcher.stop")
    assert watcher.wait(PATIENCE) == 0


def test_ensure_starts_a_dead_watcher_once_however_many_ask(home):
    home.start_watcher().kill()
    wait_for(lambda: not home.json("watcher.status")["running"])
    commands = [home.spawn("watcher.ensure", stdout=subprocess.PIPE, text=True) for _ in range(3)]
    said = [command.communicate(timeout=PATIENCE)[0] for command in commands]

    assert sum("Started" in each for each in said) == 1
    assert all(f"(pid {pid_of_watcher(home)})" in each for each in said)


def test_ensure_replaces_a_watcher_that_hangs_in_git_and_spares_the_workers(
    home, user, monkeypatch, impatient
):
    git = user / "bin/git"
    git.parent.mkdir()
    hang = f"rm {user}/hang 2>/dev/null && echo $$ > {user}/git && exec sleep 999"
    git.write_text(
        f'#!/bin/sh\ncase "$*" in *update-ref*) {hang};; esac\nexec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)
    monkeypatch.setenv("PATH", str(git.parent), prepend=":")
    gated_card(home, user)
    hung = home.start_watcher()
    worker = worker_pid(user)
    (user / "hang").touch()
    home.card("b", run="true")
    stuck = int(wait_for(lambda: (user / "git").exists() and (user / "git").read_text()))

    assert "already running" in home.run("watcher.ensure")
    age_the_beat(home)
    assert home.json("watcher.status")["silent"] is True
    assert "The watcher hung" in home.run("watcher.ensure")
    assert hung.wait(PATIENCE) == -signal.SIGKILL
    home.wait_until_in("b", "done")
    assert (is_alive(stuck), is_alive(worker)) == (False, True)
    assert f"(pid {hung.pid}) hangs, and is replaced" in Log(Home.at(home.root)).path.read_text()


def test_a_watcher_whose_machine_slept_is_not_taken_for_hung(home):
    watcher = altered_watcher(home, "loop.RESCAN_EVERY = 9999")
    wait_for(lambda: looks_in(home, 0.5) == 0, "the watcher to sleep")
    age_the_beat(home)
    assert f"already running (pid {watcher.pid})" in home.run("watcher.ensure")
    assert home.json("watcher.status")["silent"] is False


def test_a_long_step_is_no_hang_but_an_endless_one_is(home, user, monkeypatch):
    def a_spell_of_work(condition, patience):
        began = psutil.Process(watcher.pid).cpu_times().user
        wait_for(lambda: psutil.Process(watcher.pid).cpu_times().user > began + 0.1)
        return condition()

    spin = f"open('{user}/spinning', 'w') and any(False for _ in iter(int, 1))"
    watcher = altered_watcher(home, f"loop.Stepper.step = lambda self, full_scan: {spin}")
    wait_for((user / "spinning").exists)
    age_the_beat(home)
    monkeypatch.setattr(lock_holder, "wait_until", a_spell_of_work)
    monkeypatch.setattr(lock_holder, "MOST_BUSY_CHECKS", 2)

    verdicts = [
        lock_holder.is_hung(Home.at(home.root), psutil.Process(watcher.pid)) for _ in range(3)
    ]
    assert verdicts == [False, False, True]


def test_a_pid_on_file_that_does_not_hold_the_lock_is_never_signalled(home, monkeypatch, impatient):
    monkeypatch.setattr(lock_holder, "_PID_PATIENCE", 0.1)
    bystander = home.spawn("999", program=["sleep"])
    presence = WatcherStatusFiles(home.private)
    presence.announce(WatcherState(pid=bystander.pid))
    with open(locks.acquire(presence.lock)):
        age_the_beat(home)
        assert "cannot be reached from here" in home.refusal("watcher.ensure")
        assert "cannot be reached from here" in home.refusal("watcher.stop")
        assert not presence.is_stopped()
    assert "No watcher was running" in home.run("watcher.stop")
    assert bystander.poll() is None


@pytest.mark.parametrize("verb", ["run", "start", "stop", "ensure"])
def test_a_worker_cannot_start_or_stop_the_watcher(home, monkeypatch, verb):
    monkeypatch.setenv("HERMIT_SESSION", "some-session")
    assert "inside a session" in home.refusal(f"watcher.{verb}")
    status = home.json("watcher.status")
    assert (status["running"], status["stopped"]) == (False, False)
