"""Finds the command or script that a program such as `env`, `xargs` or `bash -c` would run."""

import re
import shlex
from dataclasses import replace

from hermit.supervisor.guard.command import ShellCommand, split
from hermit.supervisor.guard.denial import Denial
from hermit.supervisor.guard.find_command import commands_of_find
from hermit.supervisor.guard.shell import DOWNLOADED, UNKNOWN

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish")
_INTERPRETER = re.compile(r"python[\d.]*|perl|ruby|node|php")
# Each with its options that take a value.
_WRAPPERS = {
    **dict.fromkeys(("nohup", "command", "builtin", "setsid", "busybox", "caffeinate"), ""),
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "bundle exec", "pipx run"), ""),
    **dict.fromkeys(("npx", "bunx", "npm exec", "pnpm exec", "pnpm dlx"), "-p --package"),
    **dict.fromkeys(("uv run", "uvx"), "-p --python --with --from --project --extra --group"),
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group",
    "doas": "-u -C",
    "env": "-u -C -S --unset --chdir --split-string",
    "exec": "-a",
    "time": "-f -o --format --output",
    "nice": "-n --adjustment",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "timeout": "-k -s --kill-after --signal",
    "flock": "-w -E --timeout",
    "xargs": "-a -d -E -I -L -n -P -s --max-args --max-procs --delimiter --arg-file",
}
_WITH_AN_OPERAND = ("timeout", "flock")
_ASSIGNMENT = re.compile(r"\w+=.*", re.S)


def wrapped(command: ShellCommand) -> list[ShellCommand]:
    """Return the commands that this command would start, if it is a wrapper such as `env`."""
    name, arguments = command.program, command.arguments
    if name == "find":
        return commands_of_find(command)
    if name.startswith("python") and "-m" in arguments[:2]:
        module = arguments[arguments.index("-m") + 1 :]
        return [replace(command, words=module)] if module else []
    if arguments and f"{name} {arguments[0]}" in _WRAPPERS:
        name, arguments = f"{name} {arguments[0]}", arguments[1:]
    if name not in _WRAPPERS:
        return []
    given, shell = split(arguments, _WRAPPERS[name], in_front=True), command.shell
    if name == "command" and given.has("-v -V"):
        return []
    words = given.operands[name in _WITH_AN_OPERAND :]
    if name == "flock" and words[:1] == ["-c"]:
        words = ["sh", *words]
    if name == "env":
        shell = shell.subshell().within(next(iter(given.values("-C --chdir")), "."))
        words = [*shlex.split(" ".join(given.values("-S --split-string"))), *words]
    while words and (_ASSIGNMENT.fullmatch(words[0]) or words[0] == "-"):
        variable, _, value = words.pop(0).partition("=")
        shell.variables[variable] = value
    if name == "xargs" and words:
        holders = given.values("-I") or (["{}"] if given.has("-i --replace") else [])
        listed = UNKNOWN if given.has("-a --arg-file") else command.input
        return [
            ShellCommand(words=each, shell=shell, input="")
            for each in _filled(words, holders, listed)
        ]
    return [ShellCommand(words=words, shell=shell, input=command.input)] if words else []


def _filled(words: list[str], holders: list[str], listed: str) -> list[list[str]]:
    """Return the command lines that `xargs` would build from `words` and its input, `listed`."""
    items = listed.splitlines()
    if holders:
        return [[word.replace(holders[0], item) for word in words] for item in items]
    # A path from `find` may hold a space, and words from `echo` are split at one.
    return [[*words, *(part for item in items for part in re.split(r" (?=/|\.\./)", item))]]


def script_of(command: ShellCommand) -> tuple[str, list[str]] | None:
    """Return the shell script that a command would run, and its arguments, unless it is a file."""
    name = command.program
    if name == "eval":
        return " ".join(command.arguments), command.shell.lists.get("@", [])
    if name == "watch":
        return " ".join(command.split("-n --interval", in_front=True).operands), []
    if name == "su":
        return " ".join(command.split("-c --command").values("-c --command")), []
    if name not in (*_SHELLS, "source", "."):
        return None
    given = command.split("-o -O --rcfile", in_front=True)
    if given.has("-n --version --help"):
        return None
    if given.has("-c"):
        return (given.operands[0], given.operands[2:]) if given.operands else None
    text = _piped_program(command, [] if given.has("-s") else given.operands)
    if text == "" and name in _SHELLS:
        # Codex can type into a running program, and no hook is run for that.
        raise Denial("what is typed into a shell cannot be checked", "Run each command by itself.")
    return None if text is None else (text, given.operands[not given.has("-s") :])


def runs_download(command: ShellCommand) -> bool:
    """Return whether a command would run code that was just downloaded.

    For `curl | sh`, this is true of the command inside the shell's script, and not of `sh` itself.
    """
    if command.words[0].startswith(DOWNLOADED):
        return True
    if not _INTERPRETER.fullmatch(command.program):
        return False
    given = command.split("-c -e -m -r -W -X --eval", in_front=True)
    if given.has("-c -e -E -m -p -r --eval"):
        return any(code.startswith(DOWNLOADED) for code in given.values("-c -e -r --eval"))
    return (_piped_program(command, given.operands) or "").startswith(DOWNLOADED)


def _piped_program(command: ShellCommand, operands: list[str]) -> str | None:
    """Return the code that an interpreter would read from a pipe or heredoc, or None for a file."""
    if not operands or operands[0] in ("-", "/dev/stdin"):
        return command.input
    return command.shell.streams.get(operands[0])
