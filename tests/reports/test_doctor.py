"""doctor names each fault with its fix, also in a home that is too sick for other commands."""

import json
import os
import shutil
import subprocess

import pytest

from hermit.store.local import installation
from hermit.store.local.watcher_status import WatcherState, WatcherStatusFiles
from hermit.system import locks


def findings(home, check=None):
    """The warnings and faults. Each has a fix, and the exit status follows the faults."""
    result = home.attempt("doctor", "--json")
    found = [each for each in json.loads(result.out)["findings"] if each["level"] != "ok"]
    assert all(each["fix"] for each in found)
    assert result.status == any(each["level"] == "fault" for each in found)
    return [each for each in found if check in (None, each["check"])]


def levels(home, check):
    return [each["level"] for each in findings(home, check)]


def obey(home, finding):
    command = finding["fix"].rpartition(": ")[2]
    subprocess.run(command, shell=True, cwd=home.root, check=True, capture_output=True)


def test_a_new_home_has_no_fault(home):
    assert "0 faults" in home.run("doctor")
    assert (levels(home, "watcher"), levels(home, "installation")) == (["warning"], ["warning"])


def test_no_watcher_is_a_fault_once_a_card_waits_for_one_unless_it_was_stopped(home):
    home.run("card.add", "Work", "--run", "true")
    assert levels(home, "watcher") == ["fault"]
    home.run("watcher.stop")
    assert levels(home, "watcher") == ["warning"]


def test_a_watchers_trouble_is_told(home):
    presence = WatcherStatusFiles(home.private)
    lock = locks.acquire(presence.lock)
    presence.announce(WatcherState(pid=os.getpid(), trouble="No space left on device"))
    found = findings(home, "watcher")
    os.close(lock)
    assert [each["level"] for each in found if "No space" in each["message"]] == ["fault"]


def test_an_installation_counts_once_its_scheduler_has_run(home):
    record = installation.Installation(scheduler="cron", root=str(home.root), script="x")
    installation.save_installation(home.private, record)
    assert "start cron" in findings(home, "installation")[0]["fix"]
    installation.note_check(home.private)
    assert findings(home, "installation") == []


def test_a_profiles_lacks_are_faults_once_a_card_waits_for_it(home):
    home.profile("tool", kind="command", command=["no-such-tool"], pass_env=["TOKEN", "HOME"])

    def about_tool():
        return [(f["check"], f["level"]) for f in findings(home) if "profile tool" in f["message"]]

    assert about_tool() == [("program", "warning"), ("pass_env", "warning")]
    home.card("a", assignee="tool")
    assert about_tool() == [("program", "fault"), ("pass_env", "fault")]
    home.write("state/secrets.env", "TOKEN=made-up-value\n")
    assert about_tool() == [("program", "fault")]
    assert "made-up-value" not in home.attempt("doctor").out


def test_variables_are_looked_for_where_the_running_watcher_has_them(home, monkeypatch):
    home.script_profile("tool", "true", pass_env=["TOKEN"])
    home.start_watcher()
    monkeypatch.setenv("TOKEN", "only in this shell")
    assert levels(home, "pass_env") == ["warning"]


def test_a_profiles_program_is_never_started(home, user):
    program = user / "agent"
    program.write_text(f"#!/bin/sh\ntouch {user}/started\n")
    program.chmod(0o755)
    home.profile("claude", kind="claude", command=[str(program)])
    assert findings(home, "program") == []
    assert not (user / "started").exists()


def test_the_fixes_for_exposed_secrets_work(home):
    home.write("state/secrets.env", "TOKEN=x\n").chmod(0o644)
    home.git("add", "--force", "state/secrets.env")
    assert levels(home, "secrets") == ["fault", "fault"]
    for finding in findings(home, "secrets"):
        obey(home, finding)
    assert findings(home, "secrets") == []


def test_the_fix_for_stale_schemas_works(home):
    home.write("schemas/card.schema.json", "{}")
    home.git("rm", "schemas/pause.schema.json")
    home.git("commit", "-am", "Schemas of another version")
    (finding,) = findings(home, "schemas")
    obey(home, finding)
    assert findings(home, "schemas") == []
    home.assert_sound()


def test_keys_that_have_no_effect_are_named(home):
    home.write("state/config.yaml", "colour: blue\nx-mine: 1\n")
    home.script_profile("other", "true", flavour="mint")
    home.step()
    told = " ".join(each["message"] for each in findings(home))
    assert "`colour`" in told
    assert "`flavour`" in told
    assert "x-mine" not in told


def test_problems_halts_and_git_obstacles_are_all_found_at_once(home):
    home.write("board/todo/bad.yaml", "title: [\n")
    home.write("state/pauses/profiles/shell.yaml", "event: profile_halted\nreason: 401\n")
    home.git("switch", "-c", "elsewhere")
    faults = {each["check"] for each in findings(home) if each["level"] == "fault"}
    assert faults == {"problems", "profile_halted", "git_busy"}


def test_workspaces_inside_a_work_tree_are_found(home, user):
    assert findings(home, "state_directory") == []
    home.git("init", user)
    assert "XDG_STATE_HOME" in findings(home, "state_directory")[0]["fix"]


@pytest.mark.parametrize(("free", "level"), [(10**6, "fault"), (5 * 10**8, "warning")])
def test_a_disk_that_is_nearly_full_is_found(home, monkeypatch, free, level):
    usage = shutil.disk_usage(home.root)._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert levels(home, "disk") == [level]


def test_it_answers_with_no_git_a_newer_format_or_no_repository(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "/nowhere")
        assert levels(home, "git") == ["fault"]
    home.write("state/home.yaml", "format: 99\n")
    assert findings(home, "board")[0]["fix"] == "install a newer Hermit"
    assert "hard links work" in home.attempt("doctor").out
    shutil.rmtree(home.root / ".git")
    assert "git init" in findings(home, "board")[0]["fix"]
