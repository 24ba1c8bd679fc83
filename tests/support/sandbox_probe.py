"""Helpers that run shell commands as a sandboxed worker, and report which of them succeeded."""

import json
import os
import shlex

from tests.support.project import last_run

REFUSING = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
_HELPERS = 'set -e; commit() { echo "$1" > "$1"; git add "$1"; git commit -qm "Add $1"; }\n'
# These stand in for what would be fetched from other hosts.
_REMOTE = [f"~/{name}" for name in ("origin", "library", "other", "hooks", "tiny.tgz")]


def replace_bubblewrap(user, monkeypatch, script):
    (user / "bin").mkdir(exist_ok=True)
    (user / "bin/bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (user / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{user}/bin:{os.environ['PATH']}")


def write(path):
    return f"echo changed >> {path}"


def tried(home, commands, profile=None, **fields):
    """The commands that succeeded, and the session."""
    home.profile("boxed", kind="shell", sandbox="on", **profile or {})
    lines = (
        f"if sh -c {shlex.quote(command)} > /dev/null 2>&1; then echo {number}; fi"
        for number, command in enumerate(commands)
    )
    home.card("x", assignee="boxed", run="\n".join([*lines, "echo end"]), **fields)
    home.until_idle()
    session = last_run(home, "x")
    assert session["outcome"] == "completed", session["error"]
    return [commands[int(word)] for word in session["summary"].split()[:-1]], session


def doctor(home):
    return json.loads(home.attempt("doctor", "--json").out)["findings"]


def add_card(home, script, id="x", **fields):
    home.profile("boxed", kind="shell", sandbox="on", workspace="worktree", readable=_REMOTE)
    home.card(id, assignee="boxed", run=_HELPERS + script, failure_limit=1, **fields)


def work(home, script, id="x", **fields):
    """Run a script in a confined worktree, where `commit NAME` adds a file. It must succeed."""
    add_card(home, script, id, **fields)
    home.until_idle()
    session = last_run(home, id)
    assert session["outcome"] == "completed", session["error"]
    return session


def users_git(project):
    """The user's refs, stashes, config and hooks."""
    refs = project.git("for-each-ref").splitlines()
    hooks = project.root / project.git("rev-parse", "--git-path", "hooks")
    return (
        [line for line in refs if "/hermit/" not in line],
        project.git("stash", "list"),
        project.git("config", "--local", "--list"),
        {hook.name: hook.read_bytes() for hook in hooks.iterdir()},
    )


def subjects(project, ref="hermit/x"):
    return project.git("log", "--format=%s", f"main..{ref}").splitlines()
