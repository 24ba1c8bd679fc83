"""Installing the watcher. `crontab` is a stand-in here, and no scheduler is ever touched."""

import json
import os
import plistlib
import re
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from hermit.store.local.installation import installed
from tests.support.crontab import table as table
from tests.support.rig import PATIENCE, TempHome, is_alive, wait_for
from tests.watcher.test_loop import gated_card, worker_pid

ODD = 'it\'s "100%" $HOME `x` \\\\% é #'
OTHERS = b"MAILTO=me\n\n# caf\xe9\r\n0 3 * * * backup --date=\\%F\n"


@pytest.fixture
def odd_home(user):
    with TempHome.hatch(user / ODD) as made:
        yield made


def as_cron_would(line, user):
    """By crontab(5): a bare % ends the command, and the environment is nearly empty."""
    assert line.startswith("* * * * * /")
    command = re.split(r"(?<!\\)%", line.removeprefix("* * * * * "))[0].replace("\\%", "%")
    env = {"HOME": str(user), "PATH": "/usr/bin:/bin"}
    return subprocess.run(["/bin/sh", "-c", command], env=env, capture_output=True, text=True)


def tick(table, user):
    result = as_cron_would(table.read_text(), user)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def installation_of(home):
    return installed(home.private, home.root)


def test_cron_starts_the_watcher_with_the_saved_path_whatever_the_home_is_called(
    odd_home, table, user, monkeypatch
):
    tool = user / f"{ODD} tools/greet"
    tool.parent.mkdir()
    tool.write_text('#!/bin/sh\necho "hello in $LANG $(umask)"\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tool.parent}:{'/a/long/way' * 100}", prepend=":")
    monkeypatch.setenv("XDG_STATE_HOME", str(user / "state"))
    odd_home.run("card.add", "a", "--run", "greet")
    usual = os.umask(0o027)
    odd_home.run("watcher.install")
    os.umask(usual)
    assert len(table.read_text()) < 999
    assert "has not checked yet" in odd_home.run("watcher.status")

    tick(table, user)
    wait_for(lambda: any(each.endswith("hello in C.UTF-8 0027") for each in odd_home.subjects()))
    status = odd_home.json("watcher.status")
    assert (status["running"], status["installed"]) == (True, "cron")
    assert "watching" in Path(status["log"]).read_text()
    assert "last checked at" in odd_home.run("watcher.status")
    os.utime(odd_home.private / "installation.checked", (1, 1))
    assert "has not checked since 1970" in odd_home.run("watcher.status")


def test_cron_revives_a_dead_watcher_and_respects_a_stop_until_the_next_install(home, table, user):
    def pid_after_a_tick():
        tick(table, user)
        return home.json("watcher.status")["pid"]

    home.run("watcher.install")
    first = pid_after_a_tick()
    assert pid_after_a_tick() == first
    psutil.Process(first).kill()
    wait_for(lambda: not home.json("watcher.status")["running"])
    assert pid_after_a_tick() not in (first, None)
    home.run("watcher.stop")
    assert pid_after_a_tick() is None
    home.run("watcher.install")
    assert pid_after_a_tick()


def test_the_check_loads_nothing_heavy_when_all_is_well(home):
    home.run("watcher.start")
    home.run("watcher.install")
    script = Path(installation_of(home).script).read_text().replace(" -I ", " -X importtime -I ")
    loaded = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stderr
    names = {line.split()[-1] for line in loaded.splitlines()}
    assert "hermit.watcher.check" in names
    assert names.isdisjoint({"invoke", "psutil", "subprocess", "hermit.store.git.git", "site"})


def test_installing_twice_changes_nothing_and_other_lines_are_kept(home, odd_home, table):
    table.write_bytes(OTHERS.rstrip(b"\n"))
    home.run("watcher.install")
    ours = table.read_bytes()
    odd_home.run("watcher.install")
    both = table.read_bytes()
    assert ours.startswith(OTHERS) and both.startswith(ours)
    assert both.count(b"\n") == OTHERS.count(b"\n") + 2

    assert "Already installed" in home.run("watcher.install")
    assert "Already installed" in odd_home.run("watcher.install")
    assert table.with_name("table.writes").read_text() == "\n\n"

    assert odd_home.run("watcher.uninstall") == "Uninstalled.\n"
    assert table.read_bytes() == ours
    home.run("watcher.uninstall")
    assert home.run("watcher.uninstall") == "Nothing was installed.\n"
    assert table.read_bytes() == OTHERS
    assert home.json("watcher.status")["installed"] is None
    assert home.git("status", "--porcelain") == ""


@pytest.mark.parametrize("failing", ["-l", "-"])
def test_a_crontab_that_fails_is_left_as_it_is(home, table, user, failing):
    table.write_bytes(OTHERS)
    fault = table.with_name(f"table.fails{failing}")
    fault.touch()
    assert "Permission denied" in home.refusal("watcher.install")
    assert (table.read_bytes(), installation_of(home)) == (OTHERS, None)

    fault.unlink()
    home.run("watcher.install")
    before = table.read_bytes()
    fault.touch()
    assert "Permission denied" in home.refusal("watcher.uninstall")
    assert "Permission denied" in home.refusal("watcher.install", "--systemd")
    assert (table.read_bytes(), installation_of(home).scheduler) == (before, "cron")
    assert list(user.rglob("*.service")) == []


def test_without_cron_the_other_ways_are_named(home, user, monkeypatch):
    (user / "only-git").mkdir()
    (user / "only-git/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(user / "only-git"))
    assert "crontab is not on the PATH; install cron, or use" in home.refusal("watcher.install")
    assert home.run("watcher.uninstall") == "Nothing was installed.\n"


def test_only_a_proxys_password_is_saved_and_what_workers_would_miss_is_named(
    home, user, monkeypatch
):
    home.script_profile("bot", "true", pass_env=["SHELLS_KEY", "FILED_KEY", "UNSET_KEY"])
    home.write("state/secrets.env", "FILED_KEY=filed\n")
    for name in ("SHELLS_KEY", "FILED_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "made-up-secret")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:made-up-secret@127.0.0.1:1")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/some/folder")

    assert "may be secret: SHELLS_KEY\n" in home.run("watcher.install")
    assert "export CLAUDE_CONFIG_DIR=/some/folder" in Path(installation_of(home).script).read_text()
    files = (path for path in user.rglob("*") if path.is_file())
    secrets = home.root / "state/secrets.env"
    assert [path for path in files if b"made-up-secret" in path.read_bytes()] == [secrets]

    monkeypatch.setenv("HTTPS_PROXY", "http://me:another@127.0.0.1:1")
    assert "state/secrets.env, which is not this shell's" in home.run("watcher.install")
    proxy = "HTTPS_PROXY=http://me:made-up-secret@127.0.0.1:1"
    assert secrets.read_text() == f"FILED_KEY=filed\n{proxy}\n"


def test_a_moved_home_says_so_and_replaces_its_line_and_a_copy_adds_one(home, table, user):
    home.run("watcher.install")
    line = table.read_text()
    copy = TempHome(shutil.copytree(home.root, user / "copy", symlinks=True))
    assert installation_of(copy) is None
    copy.run("watcher.uninstall")
    assert table.read_text() == line

    moved = TempHome(home.root.rename(user / "moved"))
    result = as_cron_would(line, user)
    assert result.returncode == 1
    assert f"{home.root} was moved or removed" in result.stderr
    moved.run("watcher.install")
    copy.run("watcher.install")
    assert [each.split()[-1] for each in table.read_text().splitlines()] == [
        str(moved.root),
        str(copy.root),
    ]


def test_the_first_watcher_of_a_moved_home_points_its_line_at_the_new_place(home, table, user):
    home.run("watcher.install")
    with TempHome(home.root.rename(user / "moved")) as moved:
        moved.start_watcher()
        (line,) = table.read_text().splitlines()
        assert line.split()[-1] == str(moved.root)
        assert as_cron_would(line, user).returncode == 0
        assert moved.json("watcher.status")["checked_at"]


def test_a_home_made_again_in_the_same_place_can_remove_the_old_line(home, table, user):
    home.run("watcher.install")
    os.chdir(user)
    shutil.rmtree(home.root)
    assert TempHome.hatch(home.root).run("watcher.uninstall") == "Uninstalled.\n"
    assert table.read_text() == ""


def test_a_home_has_one_installation(home, table):
    assert "choose" in home.refusal("watcher.install", "--systemd", "--launchd")
    home.run("watcher.install")
    assert "systemctl --user enable hermit-" in home.run("watcher.install", "--systemd")
    assert "Already installed" in home.run("watcher.install", "--systemd")
    assert table.read_text() == ""
    unit = Path(installation_of(home).unit)
    enabled = unit.parent / "default.target.wants" / unit.name
    enabled.parent.mkdir()
    enabled.symlink_to(unit)

    assert "launchctl bootstrap" in home.run("watcher.install", "--launchd")
    assert not unit.exists() and not enabled.is_symlink()
    agent = Path(installation_of(home).unit)
    home.run("watcher.uninstall")
    assert not agent.exists()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
def test_systemd_reads_the_unit_as_it_was_meant(odd_home, user):
    odd_home.run("watcher.install", "--systemd")
    installation = installation_of(odd_home)
    verify = ["systemd-analyze", "verify", "--man=no", installation.unit]
    result = subprocess.run(verify, capture_output=True, text=True)
    assert result.returncode == 0
    assert Path(installation.unit).name not in result.stdout + result.stderr

    settings = Path(installation.unit).read_text().splitlines()
    assert {"KillMode=process", "OOMPolicy=continue"} <= set(settings)
    (quoted,) = (each.split(" ", 1)[1] for each in settings if each.startswith("ExecStart="))
    assert json.loads(quoted).replace("%%", "%").replace("$$", "$") == installation.script


def test_stopping_a_unit_stops_the_watcher_and_no_worker_and_is_not_remembered(odd_home, user):
    def start_the_unit():
        unit = odd_home.spawn(program=agent["ProgramArguments"], env={})
        wait_for(lambda: odd_home.json("watcher.status")["started_at"], "the watcher")
        return unit

    odd_home.configure(settle="0s")
    odd_home.run("watcher.install", "--launchd")
    agent = plistlib.loads(Path(installation_of(odd_home).unit).read_bytes())
    assert agent["AbandonProcessGroup"] is True
    gated_card(odd_home, user)
    unit = start_the_unit()
    worker = worker_pid(user)
    unit.terminate()
    assert unit.wait(PATIENCE) == 0
    assert (odd_home.json("watcher.status")["running"], is_alive(worker)) == (False, True)

    start_the_unit()
    (user / "gate").touch()
    odd_home.wait_until_in("a", "done")
    assert odd_home.outcomes("a") == ["completed"]


def test_a_unit_respects_a_stop_and_leaves_once_it_is_uninstalled(home):
    home.run("watcher.install", "--systemd")
    home.run("watcher.stop")
    script = Path(installation_of(home).script).read_text()
    hurried = script.replace("main()", "import hermit.watcher.keeper as k; k._EVERY = 0.05; main()")
    unit = home.spawn(program=["sh", "-c", hurried])
    first = wait_for(lambda: home.json("watcher.status")["checked_at"])
    wait_for(lambda: home.json("watcher.status")["checked_at"] != first)
    assert home.json("watcher.status")["running"] is False

    home.run("watcher.uninstall")
    assert unit.wait(PATIENCE) == 0


@pytest.mark.parametrize("verb", ["install", "uninstall"])
def test_a_worker_cannot_install_or_uninstall(home, table, monkeypatch, verb):
    monkeypatch.setenv("HERMIT_SESSION", "some-session")
    assert "inside a session" in home.refusal(f"watcher.{verb}")
    assert not table.exists()
