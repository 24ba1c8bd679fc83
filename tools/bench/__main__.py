"""The figures in docs/reference/performance.md. Run it with `./inv bench`, on an idle machine."""

import os
import platform
import subprocess
import sys

from tests.support.agents.enclosure import UNSHARE
from tools.bench import commands, forges, growth, guard, rivals, tokens, watcher, year
from tools.scratch_user import scratch_user

PARTS = {
    "rivals": (commands.measure, [100, 1000, 10_000]),
    "watcher": (watcher.measure, [100, 1000, 10_000]),
    "guard": (guard.measure, []),
    "forges": (forges.measure, [20]),
    "tokens": (tokens.measure, []),
    "growth": (growth.measure, [1000, 10_000, 100_000]),
    "year": (year.measure, [36, 365]),
}
_ENCLOSED = "HERMIT_BENCH_ENCLOSED"


def main(part, sizes):
    if part and part not in PARTS:
        sys.exit(f"there is no part {part!r}; choose from {', '.join(PARTS)}")
    names = [part] if part else list(PARTS)
    if "rivals" in names and _ENCLOSED not in os.environ:
        # The rivals then run with no network, so they neither call home nor wait for it.
        rivals.install()
        os.environ[_ENCLOSED] = "true"
        os.execvp(UNSHARE[0], [*UNSHARE, *sys.orig_argv])
    git = subprocess.check_output(["git", "--version"], text=True).strip()
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {git}")
    for name in names:
        measure, usual = PARTS[name]
        with scratch_user() as user:
            measure(user, [int(each) for each in sizes.split(",") if each] or usual)


if __name__ == "__main__":
    main(*sys.argv[1:])
