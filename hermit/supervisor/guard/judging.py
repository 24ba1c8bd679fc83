"""Judges one tool call. This reads the disk to resolve paths, and runs no part of the call."""

import glob
import os
from collections.abc import Mapping
from itertools import takewhile

from hermit.model.fields.field_types import Json
from hermit.model.sessions.guard_orders import GuardOrders
from hermit.supervisor.guard.denial import SIMPLIFY, Denial
from hermit.supervisor.guard.policy import Policy
from hermit.supervisor.guard.shell import Shell
from hermit.supervisor.guard.touches import Touch, Touches, Use, patched_by

_SHELL_TOOLS = ("Bash", "Monitor")
_EDITING_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_PATHS = ("file_path", "notebook_path", "path")


def judge(event: Json, orders: GuardOrders, env: Mapping[str, str]) -> Denial | None:
    """Return the guard's denial of a tool call, or None if the call is allowed.

    `event` is what the hook relays, and `env` is the worker's environment.
    """
    try:
        _check(event, orders, env)
    except Denial as denial:
        return denial
    except RecursionError:
        return Denial("it is nested too deeply to check", SIMPLIFY)
    return None


def _check(event: Json, orders: GuardOrders, env: Mapping[str, str]) -> None:
    tool, given = event["tool_name"], event.get("tool_input")
    policy = Policy(orders, env)
    policy.check_tool(tool)
    if given is None:
        raise Denial("its input is over the limit of 1 MB", "Do it in several smaller calls.")
    shell = Shell(directory=event.get("cwd") or orders.workspace, variables=dict(env))
    if tool in _SHELL_TOOLS:
        from hermit.supervisor.guard.walking import Walk  # the parser is slow to import

        Walk(policy).check(_text(given, "command"), shell)
        return
    for use, path in _touches(tool, given, shell):
        is_in_home = path == "~" or path.startswith("~/")
        named = env.get("HOME", "") + path[1:] if is_in_home else path
        policy.check_touch(Touch(use, shell.locate(named)))


def _text(given: Json, *names: str) -> str:
    """Return the first of these fields of a tool's input that is text, or deny the call."""
    for name in names:
        if isinstance(given.get(name), str):
            return str(given[name])
    raise Denial(f"its input has no `{names[0]}` that can be checked", "Give it as text.")


def _touches(tool: str, given: Json, shell: Shell) -> Touches:
    """Yield each path that a tool other than a shell would use, and how."""
    if tool == "apply_patch":
        yield from patched_by(_text(given, "command"))
    elif tool in _EDITING_TOOLS:
        yield Use.WRITE, _text(given, *_PATHS)
    elif tool in ("Glob", "Grep"):
        folder = given.get("path") or "."
        pattern = given.get("pattern" if tool == "Glob" else "glob") or ""
        fixed = takewhile(lambda name: not glob.has_magic(name), pattern.split("/"))
        # Grep searches hidden files too. Given a pattern, it does so even if git ignores them.
        yield Use.READ_ALL if tool == "Grep" and not pattern else Use.READ, folder
        yield Use.READ, os.path.join(folder, "/".join(fixed))
        if tool == "Grep" and pattern:
            for each in glob.iglob(os.path.basename(pattern), root_dir=shell.locate(folder)):
                yield Use.READ, os.path.join(folder, each)
    else:
        # Whatever another tool does with a path, it may well read it.
        yield from ((Use.READ, given[name]) for name in _PATHS if isinstance(given.get(name), str))
