"""Writes docs/reference/commands.md from the tasks, as `--help` reads them."""

import inspect

from hermit.tasks import namespace
from hermit.tasks.cli.catalog import SECTIONS
from hermit.tasks.cli.help import arguments_of, usage_of

_OPENING = """\
# Command reference

Every command and flag. `./inv generate` makes this page from the commands themselves, so do not
edit it. [Commands](../work/command-line.md) has what holds for all of them, and their JSON.
A pack's commands are on [its own page](../packs/packs.md).

`ID` is a card's id, or any unambiguous part of it, unless its row says otherwise.
"""
# These are said once: above, and in the line of usage.
_COMMON = {
    ("--json", "Print JSON."),
    ("ID", "The card's id, or any unambiguous part of it."),
}


def command_reference():
    names = {section: list(_names_in(parts)) for section, parts in SECTIONS.items()}
    lines = [*_OPENING.splitlines(), "", "| For | Commands |", "|---|---|"]
    for section, listed in names.items():
        links = (f"[{name}](#{name.replace('.', '')})" for name in listed)
        lines.append(f"| {section} | {', '.join(links)} |")
    for section, listed in names.items():
        lines += ["", f"## {section}"]
        lines += [line for name in listed for line in _entry(name, namespace[name])]
    return "\n".join(lines) + "\n"


def _names_in(parts):
    for part in parts:
        if part in namespace.collections:
            yield from (f"{part}.{name}" for name in namespace.collections[part].tasks)
        else:
            yield part


def _entry(name, task):
    arguments = arguments_of(task)
    own = [each for each in arguments if each not in _COMMON]
    usage = usage_of(name, task).removesuffix(" [FLAGS]")
    usage += " [FLAGS]" * any(typed.startswith("-") for typed, _ in own)
    usage += " [--json]" * (("--json", "Print JSON.") in arguments)
    lines = ["", f"### {name}", "", f"`{usage}`", "", inspect.getdoc(task)]
    if own:
        lines += ["", "| Argument | Meaning |", "|---|---|"]
        lines += [f"| `{typed}` | {_cell(meaning)} |" for typed, meaning in own]
    return lines


def _cell(text):
    return text.replace("|", "\\|").replace("*", "\\*")
