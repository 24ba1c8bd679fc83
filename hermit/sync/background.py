"""The process in which the watcher syncs or, without `sync.every`, only fetches."""

import json
import sys
from contextlib import suppress
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import from_json
from hermit.model.settings.config import SyncSettings
from hermit.store.home import Home
from hermit.sync.syncing import check_dispatcher, sync


def main() -> None:
    """Sync the home in the first argument, with the JSON settings in the second."""
    home, settings = Home.at(Path(sys.argv[1])), from_json(SyncSettings, json.loads(sys.argv[2]))
    if settings.every:
        with suppress(Refusal):  # the sync has recorded its failure, and the board shows it
            sync(home, settings)
        return
    try:
        check_dispatcher(home, settings)
    except Refusal as refusal:
        sys.exit(str(refusal))
