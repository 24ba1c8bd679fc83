"""Posting a notice for a supervisor, which stays too small to open the home itself."""

import json
import sys
from pathlib import Path

from hermit.model.fields.field_types import from_json
from hermit.model.notice import Notice
from hermit.store.home import Home
from hermit.store.local import outbox


def main() -> None:
    outbox.post(Home.at(Path(sys.argv[1])), from_json(Notice, json.load(sys.stdin.buffer)))
