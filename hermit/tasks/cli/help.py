"""Builds what `--help` prints: for the program, for a group, and for a command."""

import inspect
from collections.abc import Sequence
from itertools import chain
from typing import Any

from invoke.collection import Collection
from invoke.parser.argument import Argument
from invoke.tasks import Task

from hermit.model.errors import Refusal
from hermit.model.text import flag_of
from hermit.system.terminal import Terminal
from hermit.tasks.cli.catalog import SECTIONS
from hermit.tasks.cli.loading import commands_for, commands_near
from hermit.tasks.cli.usage_errors import no_such_command

_FOOT = """\
hermit card --help       a group's commands
hermit card.add --help   a command's flags
hermit --list            every command, with those of your packs
hermit --version"""


def help_lines(topic: str, terminal: Terminal) -> list[str]:
    if topic in ("", "help") or topic.startswith("-"):
        return _overview(commands_for([]), terminal)
    commands, name = commands_near(topic), topic.rstrip(".*")
    if name in commands.task_names:
        return _command(name, commands[name], terminal)
    if name in commands.collections:
        return _group(commands.collections[name], terminal)
    raise Refusal(no_such_command(topic))


def _overview(commands: Collection, terminal: Terminal) -> list[str]:
    rows = {name: (name, _gist(task)) for name, task in commands.tasks.items()}
    for name, group in commands.collections.items():
        rows[name] = (f"{name}.*", " ".join(group.tasks))
    widest = max(len(name) for name, _ in rows.values())
    shown = {name: _row(*row, widest, terminal) for name, row in rows.items()}
    lines = ["Usage: hermit COMMAND [FLAGS]"]
    for heading, names in SECTIONS.items():
        lines += ["", terminal.paint(heading, "bold"), *chain(*map(shown.pop, names))]
    return [*lines, *chain(*shown.values()), "", *_FOOT.splitlines()]


def _gist(task: Task[Any]) -> str:
    return (task.__doc__ or "").partition(". ")[0].rstrip(".")


def _group(group: Collection, terminal: Terminal) -> list[str]:
    rows = [(f"{group.name}.{name}", _gist(task)) for name, task in group.tasks.items()]
    about = terminal.wrap((group.__doc__ or "").partition("\n")[0])
    flags = f"`hermit {group.name}.COMMAND --help` gives a command's flags."
    return [*about, "", *_columns(rows, terminal), "", flags]


def _command(name: str, task: Task[Any], terminal: Terminal) -> list[str]:
    lines = [f"Usage: {usage_of(name, task)}"]
    for paragraph in (inspect.getdoc(task) or "").split("\n\n"):
        lines += ["", *terminal.wrap(paragraph)]
    rows = arguments_of(task)
    return [*lines, "", *_columns(rows, terminal)] if rows else lines


def usage_of(name: str, task: Task[Any]) -> str:
    arguments = [typed for typed, _ in arguments_of(task)]
    required = [each for each in arguments if not each.startswith("-")]
    flags = ["[FLAGS]"] if len(arguments) > len(required) else []
    return " ".join(["hermit", name, *required, *flags])


def arguments_of(task: Task[Any]) -> list[tuple[str, str]]:
    """Return each of a command's arguments as it is typed, with its help."""
    task.help = dict(getattr(task, "meanings", task.help))
    return [(_as_typed(each), each.help or "") for each in task.get_arguments()]


def _as_typed(argument: Argument) -> str:
    name = argument.name or ""
    if argument.positional:
        return name.upper()
    if argument.takes_value:
        return f"{flag_of(name)} VALUE"
    return flag_of(f"no_{name}" if argument.default is True else name)


def _columns(rows: Sequence[tuple[str, str]], terminal: Terminal) -> list[str]:
    widest = max((len(name) for name, _ in rows), default=0)
    return [line for name, text in rows for line in _row(name, text, widest, terminal)]


def _row(name: str, text: str, widest: int, terminal: Terminal) -> list[str]:
    first, *rest = terminal.wrap(text, " " * (widest + 4)) or [""]
    return [f"  {name}{first[len(name) + 2 :]}", *rest]
