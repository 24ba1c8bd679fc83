"""The program that a supervisor runs to post a notice to the operator.

It is a separate process so that the supervisor stays small, and never loads the code that opens a
home.
"""

import json
import sys
from pathlib import Path

from hermit.model.fields.field_types import from_json
from hermit.model.notice import Notice
from hermit.store.home import Home
from hermit.store.local import outbox


def main() -> None:
    """Post the JSON notice on standard input to the outbox of the home in the first argument."""
    outbox.post(Home.at(Path(sys.argv[1])), from_json(Notice, json.load(sys.stdin.buffer)))
