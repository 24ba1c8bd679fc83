"""Loads and saves small records in `.git/hermit/`, such as a schedule's cursor, with no commit."""

import json
from pathlib import Path
from typing import TypeVar

from hermit.model.fields.field_types import from_json, to_json
from hermit.system.atomic_writes import replace_synced

R = TypeVar("R")


def load(record: type[R], file: Path) -> R | None:
    """Return the record in a JSON file, or `None` if the file is missing or damaged.

    Every caller must be safe without its record.
    """
    try:
        return from_json(record, json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return None


def save(record: object, file: Path) -> None:
    """Write a record to a JSON file, atomically."""
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_synced(file, json.dumps(to_json(record)).encode())
