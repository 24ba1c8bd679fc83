"""The `hermit` program."""

from collections.abc import Sequence

from invoke.program import Program

from hermit import __version__
from hermit.tasks.loading import commands_for


def run(words: Sequence[str]) -> None:
    if words[1:] in (["--help"], ["-h"]):
        # invoke would take the flag for the task's first argument.
        words = words[::-1]
    commands = commands_for(words)
    program = Program(name="Hermit", binary="hermit", version=__version__, namespace=commands)
    program.run(["hermit", *words])
