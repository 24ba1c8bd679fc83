"""Predicts what a command would print, where a later command's paths or script may depend on it."""

import os

from hermit.supervisor.guard.command import ShellCommand
from hermit.supervisor.guard.find_command import found_by
from hermit.supervisor.guard.shell import ANY_NAME, DOWNLOADED, UNKNOWN

_DOWNLOADERS = ("curl", "wget", "fetch", "http", "https", "xh")
_FILTERS = ("head", "tail", "sort", "uniq", "tee", "tac", "grep", "egrep", "rg")


def output_of(command: ShellCommand) -> str:
    """Return what a command would print, with placeholders for the parts that are not known."""
    name, shell, given = command.program, command.shell, command.split()
    first = next(iter(given.operands), "")
    match name:
        case "echo":
            return " ".join(command.split(in_front=True).operands)
        case "printf":
            return "\n".join(given.operands[1:]) if "%" in first else first.replace("\\n", "\n")
        case "cat":
            files = [shell.streams.get(each, UNKNOWN) for each in given.operands if each != "-"]
            return "\n".join(files) if files else command.input
        case "cd" | "true" | "set" | "read":
            return ""
        case "pwd":
            return shell.directory
        case "mktemp":
            return _temporary(command)
        case "dirname" if first and not first.endswith(UNKNOWN):
            return os.path.dirname(first.rstrip("/")) or "."
        case "realpath" | "readlink" if first:
            return shell.locate(first)
        case "which" if first:
            return f"/{ANY_NAME}/{first}"
        case "command" if first and given.has("-v"):
            return f"/{ANY_NAME}/{first}"
        case "basename" | "date" | "seq" | "whoami" | "uname":
            return ANY_NAME
        case "find":
            return "\n".join(found_by(command))
        case "ls":
            return "\n".join(given.operands) if given.has("-d") else ANY_NAME
        case "grep" | "rg" if given.has("-l --files-with-matches"):
            return "\n".join(os.path.join(each, ANY_NAME) for each in given.operands[1:] or ["."])
        case "git":
            return _of_git(command)
    if name in _DOWNLOADERS or DOWNLOADED in command.input:
        return DOWNLOADED
    return command.input or UNKNOWN if name in _FILTERS else UNKNOWN


def _temporary(command: ShellCommand) -> str:
    """Return the path that a `mktemp` command would print."""
    given = command.split("-p --suffix")
    folder = next(filter(None, given.values("-p --tmpdir")), None)
    if given.operands and not given.has("-t -p --tmpdir"):
        return given.operands[0]
    return os.path.join(folder or command.shell.value_of("TMPDIR") or "/tmp", ANY_NAME)


def _of_git(command: ShellCommand) -> str:
    arguments = list(command.arguments)
    match arguments:
        case ["rev-parse", "--show-toplevel"]:
            return top_of(command.shell.directory) or UNKNOWN
        case ["-C", folder, "rev-parse", "--show-toplevel"] if UNKNOWN not in folder:
            return top_of(os.path.normpath(command.shell.locate(folder))) or UNKNOWN
    if arguments in (["branch", "--show-current"], ["rev-parse", "--abbrev-ref", "HEAD"]):
        return "HEAD"
    return ANY_NAME if arguments[:1] == ["ls-files"] or "--name-only" in arguments else UNKNOWN


def top_of(folder: str) -> str | None:
    """Return the top folder of the git work tree that a folder is in, if it is in one."""
    while os.path.isabs(folder) and folder != "/":
        if os.path.exists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.dirname(folder)
    return None
