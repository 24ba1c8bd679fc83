"""Predicts whether `grep -r` would print a line of a given file.

The guard needs this because a project may contain the home, and so the home's secrets.
"""

import os
import re
from fnmatch import fnmatch

from hermit.supervisor.guard.command import ShellCommand
from hermit.supervisor.guard.paths import is_within
from hermit.supervisor.guard.touches import SEARCH_OPTIONS

_NOT_LITERAL = r"\\[a-zA-Z<>(){}+?]|\[[^]]*\]+|(?<!\\)[.*^$]"
_NOT_LITERAL_IF_EXTENDED = r"\\[a-zA-Z<>]|\[[^]]*\]+|\{[\d,]+\}|(?<!\\)[.*^$()+?]"


def would_print(command: ShellCommand, file: str) -> bool:
    """Return whether the command is a recursive `grep` that would print a line of `file`."""
    given = command.split(SEARCH_OPTIONS)
    is_deep = command.program in ("grep", "egrep", "fgrep") and given.has("-r -R --recursive")
    if not is_deep or given.has("-l -L -c -q") or not os.path.isfile(file):
        return False
    patterns = given.values("-e --regexp") or given.operands[:1]
    folders = given.operands[not given.has("-e --regexp") :] or ["."]
    roots = (os.path.realpath(command.shell.locate(each)) for each in folders)
    root = next((each for each in roots if is_within(file, each)), None)
    if root is None:
        return False
    *between, name = os.path.relpath(file, root).split("/")
    if (
        any(fnmatch(each, out) for each in between for out in given.values("--exclude-dir"))
        or any(fnmatch(name, out) for out in given.values("--exclude"))
        or not any(fnmatch(name, kept) for kept in given.values("--include") or ["*"])
    ):
        return False
    with open(file, errors="replace") as opened:
        lines = [line for line in opened if line.strip() and not line.startswith("#")]
    if given.has("-i --ignore-case"):
        lines, patterns = ([each.lower() for each in texts] for texts in (lines, patterns))
    is_extended = command.program == "egrep" or given.has("-E -P")
    fitting = [line for line in lines if any(_fits(each, line, is_extended) for each in patterns)]
    return fitting != lines if given.has("-v") else bool(fitting)


def _fits(pattern: str, line: str, is_extended: bool) -> bool:
    """Return whether a line may match a pattern, going by the pattern's literal parts alone.

    Running the regular expression itself could take unbounded time.
    """
    for choice in re.split(r"(?<!\\)\|" if is_extended else r"\\\|", pattern):
        parts = re.split(_NOT_LITERAL_IF_EXTENDED if is_extended else _NOT_LITERAL, choice)
        if all(part.replace("\\", "") in line for part in parts):
            return True
    return False
