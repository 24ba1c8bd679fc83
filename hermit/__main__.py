"""The `hermit` command, which offers from any folder the tasks that `invoke` has in a home."""

import sys

from hermit.tasks.cli.program import run


def main() -> None:
    """Run the command that is named on the command line."""
    run(sys.argv[1:])


if __name__ == "__main__":
    main()
