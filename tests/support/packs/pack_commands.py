"""Helpers that run a pack's commands, each as a process of its own.

A pack's code stays imported once it is loaded, so in the tests' process it would reach later tests.
"""

import subprocess

from tests.support.rig import PATIENCE, Result


def attempt(home, *words):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = home.spawn(*words, text=True, **pipes)
    out, err = process.communicate(timeout=PATIENCE)
    return Result(process.returncode, out, err)


def run(home, *words):
    result = attempt(home, *words)
    assert result.status == 0, result.err
    return result.out


def as_worker(home, id, script):
    """Run a shell card, and return its session."""
    home.card(id, run=script, failure_limit=1)
    home.until_idle()
    return home.json("card.runs", id)[-1]


def asking(home):
    """The cards that wait for the operator's approval."""
    return home.json("board.show", "--status", "triage")["cards"]
