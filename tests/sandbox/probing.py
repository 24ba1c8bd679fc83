"""A confined worker that tries things, and says which of them worked."""

import json
import shlex

from tests.projects.project import last_run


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
