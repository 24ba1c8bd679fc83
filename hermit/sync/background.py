"""The process in which the watcher syncs."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from hermit.model.config import Sync
from hermit.model.errors import Refusal
from hermit.model.forms import from_json
from hermit.store.home import Home
from hermit.sync.syncing import sync


def main() -> None:
    root, settings = sys.argv[1:]
    with suppress(Refusal):  # it is on record, and on the board
        sync(Home.at(Path(root)), from_json(Sync, json.loads(settings)))
