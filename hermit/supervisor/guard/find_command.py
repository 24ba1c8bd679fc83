"""Predicts which paths a `find` command would match, and which commands it would run on them."""

import os
from fnmatch import fnmatch
from itertools import takewhile

from hermit.supervisor.guard.command import ShellCommand
from hermit.supervisor.guard.shell import ANY_NAME

_RUNNING = ("-exec", "-execdir", "-ok", "-okdir")
# The disk is not searched. These stand for all that a search would find in the home.
_RECORDS = ("board", "state", "board/todo/card.yaml", "state/config.yaml", "state/OPERATOR.md")
_SECRETS = "state/secrets.env"


def found_by(command: ShellCommand) -> list[str]:
    """Return paths that stand for what a `find` command would match, without searching the disk."""
    words = [word for word in command.arguments if word not in ("-H", "-L", "-P")]
    roots = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words)) or ["."]
    tests = list(takewhile(lambda word: word not in _RUNNING, words))
    found = [os.path.join(root, ANY_NAME) for root in roots]
    home = command.shell.variables.get("HERMIT_HOME")
    for root in roots:
        top = os.path.realpath(command.shell.locate(root))
        for record in (*_RECORDS, _SECRETS) if home else ():
            below = os.path.relpath(f"{home}/{record}", top)
            if not below.startswith("..") and _passes(root, below, tests):
                found.append(os.path.join(root, below))
    return found


def _passes(root: str, below: str, tests: list[str]) -> bool:
    """Return whether the path `below`, under `root`, would pass the tests of a `find` command."""
    path, names = os.path.join(root, below), below.split("/")
    wanted: list[bool] = []
    for place, (test, value) in enumerate(zip(tests, [*tests[1:], ""], strict=False)):
        is_pruned = "-prune -o" in " ".join(tests[place + 2 :]).replace(" )", "")
        is_left_out = is_pruned or tests[place - 1 : place] in (["!"], ["-not"])
        if test in ("-empty", "-regex", "-iregex") or (test == "-type" and value == "l"):
            return False
        if test == "-maxdepth" and value.isdigit() and len(names) > int(value):
            return False
        if test in ("-name", "-iname"):
            fits = any(fnmatch(name, value) for name in (names if is_pruned else names[-1:]))
        elif test in ("-path", "-ipath"):
            fits = fnmatch(path, value) or (is_pruned and fnmatch(path, f"{value}/*"))
        else:
            continue
        if is_left_out and fits:
            return False
        wanted += [] if is_left_out else [fits]
    # A search of a whole project is not taken for reading the secrets.
    return any(wanted) if wanted else not path.endswith(os.path.basename(_SECRETS))


def commands_of_find(command: ShellCommand) -> list[ShellCommand]:
    """Return the commands that `find` would run through `-exec`, `-delete` and the like."""
    actions, words = [], iter(command.arguments)
    for word in words:
        if word == "-delete":
            actions.append(["rm", "-r", "--", "{}"])
        elif word in _RUNNING:
            action = list(takewhile(lambda each: each not in (";", "+"), words))
            # Removing each file that is found is a recursive delete.
            removes = action and os.path.basename(action[0]) == "rm"
            actions.append([action[0], "-r", *action[1:]] if removes else action)
    return [
        ShellCommand(
            words=[word.replace("{}", path) for word in action], shell=command.shell, input=""
        )
        for action in filter(None, actions)
        for path in found_by(command)
    ]
