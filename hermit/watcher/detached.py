"""The program that `watcher.start` leaves running. Its standard error is the log."""

import sys
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.watcher import loop
from hermit.watcher.log import Log


def main() -> None:
    try:
        home = Home.at(Path(sys.argv[1]))
        loop.run(home, Log(home).say)
    except (Refusal, OSError) as error:
        sys.exit(str(error))
