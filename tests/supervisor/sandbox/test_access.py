"""What a worker sees of the user's files, and how it gets more."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.support.agents.messages_api import bash, board, finish, use
from tests.support.project import last_run
from tests.support.rig import TempHome
from tests.support.sandbox_probe import doctor, tried
from tests.support.user_settings import save


def test_it_sees_its_toolchains_and_none_of_the_users_other_files(home, user, project, monkeypatch):
    other = TempHome.hatch(user / "other-home")
    other.write("state/secrets.env", "WORD=kept-close\n")
    private = ("Documents/tax", "code/other/.env", "code/other/lib/x", ".config/app/token")
    for name in (*private, ".local/share/app/data", "project/.env.production", "project/a/.env"):
        save(user / name, "kept-close")
    save(user / "code/other/.git/config", "")
    tool = user / ".tools/versions/1"
    save(tool / "lib/words", "hello")
    save(tool / "bin/greet", '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/words"')
    (tool / "bin/greet").chmod(0o755)
    (user / ".tools/current").symlink_to("versions/1")
    for folder in (".local/bin", "code/other/bin"):
        (user / folder).mkdir(parents=True)
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{user / folder}")
    (user / ".local/bin/greet").symlink_to(user / ".tools/current/bin/greet")
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True
    )
    save(user / ".gitconfig", "[include]\npath = dotfiles/git\n")
    save(user / "dotfiles/git", "[user]\nname = Someone\n")
    allowed = [
        *("greet | grep hello", "git config user.name | grep Someone", "hermit card.show x"),
        f"{project.root}/.venv/bin/python -c ''",
    ]
    denied = [f"grep -Rs kept-clos[e] {user} | grep ."]

    assert tried(home, allowed + denied, workspace="worktree")[0] == allowed


def test_a_scratch_card_sees_no_project_and_a_folder_of_one_the_rest_of_it(home, project):
    project.commit({"docs/x": ""})
    assert tried(home, [f"cat {project.root}/a.txt"])[0] == []

    home.file_of("x").unlink()
    home.profile("boxed", kind="shell", sandbox="on")
    home.card("y", assignee="boxed", run="git status --short; echo clean", workspace="docs")
    home.until_idle()
    assert last_run(home, "y")["summary"] == "clean"


def test_claude_sees_no_other_conversation_and_no_other_projects_history(claude, user):
    save(user / ".claude/projects/-some-where/talk.jsonl", "kept-close")
    save(user / ".claude/history.jsonl", "kept-close")
    save(user / ".claude.json", {"projects": {"/some/where": {"history": ["kept-close"]}}})
    claude.profile(writable=[])
    claude.work(bash("grep -rl kept-clos[e] ~/.claude ~/.claude.json; echo end"), *finish())

    assert claude.api.requests[1].results == ["end"]
    assert len(list(user.glob(".claude/projects/*/*.jsonl"))) == 2


@pytest.mark.parametrize("answer", ["yes, you may write there", "Allow for this profile", "no"])
def test_a_refused_path_is_told_and_one_yes_opens_it(claude, home, user, answer):
    save(user / "notes/old.md", "old")
    claude.profile(writable=[])
    write = bash("echo new > ~/notes/new.md")
    ask = board("block", reason="The notes go there.", access=["write ~/notes"])
    read = use("Read", file_path=f"{user}/notes/old.md")
    asked = claude.work(read, write, ask, *finish()[1:])

    assert f"sandbox refused this:\n- read {user}/notes/old.md" in claude.api.requests[1].text
    assert asked["refused"][0] == f"read {user}/notes/old.md"
    assert "May I `write ~/notes`? The notes go there." in home.why("x")["cause"]
    claude.api.script(write, *finish())
    home.run("card.unblock", "x", "--reply", answer)
    claude.until_idle()
    assert (user / "notes/new.md").exists() == (answer != "no")
    assert ("opened nothing" in claude.api.requests[-1].text) == (answer == "no")
    assert home.json("profile.show", "claude")["writable"] == ["~/notes"] * ("profile" in answer)


@pytest.mark.parametrize("by_git", [False, True])
def test_a_reply_in_the_file_opens_it_unless_it_came_by_git(home, user, by_git):
    ask = "hermit worker.block --reason Needed --access 'write ~/out'"
    home.script_profile(
        "bot", f"touch ~/out/x && hermit worker.complete --summary Done || {ask}", sandbox="on"
    )
    home.card("x", assignee="bot")
    home.until_idle()
    with open(home.file_of("x"), "a") as file:
        file.write("reply: Allow for this profile\n")
    if by_git:
        home.git("commit", "-qam", "As a pull would bring it")
    home.until_idle()

    assert len(home.outcomes("x")) == 2 and (user / "out/x").exists() != by_git
    assert home.json("profile.show", "bot")["writable"] == ["~/out"] * (not by_git)
    home.assert_sound()


def ask_for(home, access, before="true"):
    """Let a confined worker ask, and return its session, whose summary has any refusal."""
    ask = f'hermit worker.block --reason Needed --access "{access}"'
    refused = 'hermit worker.complete --summary "$said"'
    home.script_profile("bot", f"{before}; said=$({ask} 2>&1) || {refused}", sandbox="on")
    home.card("x", assignee="bot")
    home.until_idle()
    return last_run(home, "x")


def test_the_operator_is_shown_where_a_link_leads(home, user):
    (user / "Documents").mkdir()
    session = ask_for(home, "write $PWD/cache", before="ln -s ~/Documents cache")
    assert session["access"] == [f"write {user}/Documents"]


@pytest.mark.parametrize(
    ("access", "refusal"),
    [("write $PWD/out", "already"), ("write $HERMIT_HOME/board", "stays read-only")],
)
def test_a_worker_is_told_at_once_that_a_yes_would_not_help(home, access, refusal):
    assert refusal in ask_for(home, access)["summary"]


def test_a_path_that_ends_in_a_slash_is_made_as_a_folder(home, user):
    ask_for(home, "write ~/reports.2027/")
    home.run("card.unblock", "x", "--reply", "yes")
    home.until_idle()
    assert (user / "reports.2027").is_dir()


@pytest.mark.parametrize("key", ["readable", "writable"])
def test_a_link_that_a_worker_can_change_opens_nothing(home, user, key):
    save(user / "Documents/tax", "kept-close")
    (user / "work").mkdir()
    (user / "work/out").symlink_to(user / "Documents")  # as an earlier session could leave it
    home.profile("boxed", kind="shell", sandbox="on", **{key: ["~/work/out"]})
    home.card("x", assignee="boxed", run="cat out/tax", workspace="~/work")
    home.until_idle()
    shown = json.dumps([home.why("x"), home.json("card.runs", "x")])
    assert "a worker can change the link" in shown and "kept-close" not in shown


def test_a_check_and_doctor_name_what_was_refused_and_the_setting(home, user, project):
    save(user / "data/table", "x")
    home.profile(
        "boxed", kind="shell", sandbox="on", workspace="worktree", verify="cat ~/data/table"
    )
    home.card("x", assignee="boxed", run="true", failure_limit=1)
    home.until_idle()
    assert f"read {user}/data/table (`readable`)" in last_run(home, "x")["error"]

    (found,) = (each for each in doctor(home) if each["check"] == "refused")
    assert json.dumps([f"{user}/data/table"]) in found["fix"]
    home.run(*shlex.split(found["fix"])[1:])
    assert {
        check: next((each["level"] for each in doctor(home) if each["check"] == check), None)
        for check in ("refused", "verify")
    } == {"refused": None, "verify": "ok"}
