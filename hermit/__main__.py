"""`hermit`: the same tasks that `invoke` offers inside a home, from anywhere."""

import sys

from invoke.program import Program

from hermit import __version__
from hermit.tasks import namespace


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[1:] in (["--help"], ["-h"]):
        # invoke would take the flag for the task's first argument.
        arguments.reverse()
    program = Program(name="Hermit", binary="hermit", version=__version__, namespace=namespace)
    program.run(["hermit", *arguments])


if __name__ == "__main__":
    main()
