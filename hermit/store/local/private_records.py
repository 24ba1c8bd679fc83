"""Small records in `.git/hermit/`, such as a schedule's cursor. Changing one makes no commit."""

import json
from pathlib import Path
from typing import TypeVar

from hermit.model.fields.field_types import from_json, to_json
from hermit.system.atomic_writes import replace_synced

R = TypeVar("R")


def load(record: type[R], file: Path) -> R | None:
    """None also if it is damaged. Whoever keeps one must be safe without it."""
    try:
        return from_json(record, json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return None


def save(record: object, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_synced(file, json.dumps(to_json(record)).encode())
