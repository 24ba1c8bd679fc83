"""The background watcher process that `hermit watcher.start` leaves running.

Its standard error is the watcher's log file.
"""

import sys
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.watcher import loop
from hermit.watcher.log import Log


def main() -> None:
    """Run the watcher's loop for the home whose path is the first argument."""
    try:
        home = Home.at(Path(sys.argv[1]))
        loop.run(home, Log(home).write)
    except (Refusal, OSError) as error:
        sys.exit(str(error))
