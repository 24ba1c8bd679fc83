"""Runs the `hermit` program: invoke's, with Hermit's own help, completion and error messages."""

import sys
from collections.abc import Sequence

from invoke.exceptions import Exit, ParseError
from invoke.program import Program

from hermit import __version__
from hermit.model.errors import Refusal
from hermit.tasks.cli.catalog import SINGLES
from hermit.tasks.cli.command import errors_as_exits, print_lines
from hermit.tasks.cli.loading import commands_for


class _Hermit(Program):
    def parse_tasks(self) -> None:
        try:
            super().parse_tasks()
        except ParseError as error:
            from hermit.tasks.cli.usage_errors import explain

            raise Refusal(explain(error, self.core.unparsed)) from None

    def print_help(self) -> None:
        _print_help("")

    def print_task_help(self, name: str) -> None:
        _print_help(name)


def run(words: Sequence[str]) -> None:
    try:
        with errors_as_exits():
            _dispatch(words)
    except Exit as exit:
        if exit.message:
            print(exit.message, file=sys.stderr)
        sys.exit(exit.code)


def _dispatch(words: Sequence[str]) -> None:
    match words:
        # invoke would take a flag after the command for the command's first argument.
        case ["--help" | "-h" | "help", topic] | [topic, "--help" | "-h"]:
            _print_help(topic)
        case ["help"]:
            _print_help("")
        case [group] if group.isalpha() and group not in SINGLES:
            _print_help(group)
        case ["--print-completion-script", shell]:
            from hermit.tasks.cli.completion import script_for

            print_lines(script_for(shell).splitlines())
        case ["--complete", "--", _, *typed]:
            from hermit.tasks.cli.completion import candidates

            print_lines(candidates(typed))
        case _:
            commands = commands_for(words)
            _Hermit(__version__, commands, "Hermit", "hermit").run(["hermit", *words])


def _print_help(topic: str) -> None:
    from hermit.system.terminal import Terminal
    from hermit.tasks.cli.help import help_lines

    print_lines(help_lines(topic, Terminal.current()))
