"""One command of a shell script, and the parsing of its arguments by the usual conventions."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from hermit.model.fields.records import record
from hermit.supervisor.guard.shell import Shell


class Arguments(NamedTuple):
    """A command's arguments, split into options and operands."""

    options: list[tuple[str, str]]  # `-rf` is `-r` and `-f`; each with its value, if it has one
    operands: list[str]

    def has(self, names: str) -> bool:
        """Return whether any of the options in `names`, separated by spaces, was given."""
        return any(name in names.split() for name, _ in self.options)

    def values(self, names: str) -> list[str]:
        """Return the values given for the options in `names`, separated by spaces."""
        return [value for name, value in self.options if name in names.split()]


def split(words: Sequence[str], valued: str = "", *, in_front: bool = False) -> Arguments:
    """Split a command's arguments into options and operands.

    `valued` lists the options that take a value, separated by spaces. With `in_front`, the options
    end at the first operand.
    """
    takes_value, rest = valued.split(), iter(words)
    options: list[tuple[str, str]] = []
    operands: list[str] = []
    for word in rest:
        if word == "--":
            operands += rest
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            options.append((name, next(rest, "") if name in takes_value and not equals else value))
        elif word.startswith("-") and word != "-":
            for place, letter in enumerate(word[1:], 2):
                if f"-{letter}" in takes_value:
                    options.append((f"-{letter}", word[place:] or next(rest, "")))
                    break
                options.append((f"-{letter}", ""))
        else:
            operands += [word, *rest] if in_front else [word]
    return Arguments(options, operands)


@record
class ShellCommand:
    """One program with its expanded arguments, and the state of the shell that would run it."""

    words: Sequence[str]
    shell: Shell
    input: str  # its standard input, as far as that is known

    @property
    def program(self) -> str:
        return os.path.basename(self.words[0])

    @property
    def arguments(self) -> Sequence[str]:
        return self.words[1:]

    def split(self, valued: str = "", *, in_front: bool = False) -> Arguments:
        return split(self.arguments, valued, in_front=in_front)

    def begins(self, wanted: Sequence[str]) -> bool:
        """Return whether the command starts with the words `wanted`, which may contain `*`.

        An option in `wanted` may be anywhere among the command's arguments.
        """
        if not fnmatchcase(self.program, os.path.basename(wanted[0])):
            return False
        asked, given = split(wanted[1:]), self.split()
        for name, value in asked.options:
            if not any(fnmatchcase(each, value or "*") for each in given.values(name)):
                return False
        missing, may_be_value = asked.operands, False
        for word in self.arguments:
            is_option = word.startswith(("-", "+"))
            if missing and not is_option:
                if fnmatchcase(word, missing[0]):
                    missing = missing[1:]
                elif not may_be_value:
                    return False
            may_be_value = is_option and "=" not in word
        return not missing
