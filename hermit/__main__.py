"""`hermit`: the same tasks that `invoke` offers inside a home, from anywhere."""

import sys

from hermit.tasks.cli.program import run


def main() -> None:
    run(sys.argv[1:])


if __name__ == "__main__":
    main()
