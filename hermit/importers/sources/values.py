"""Converts another tool's values, which may be missing or of any type, for an import."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from hermit.importers.batch import Facts
from hermit.model.fields.time_format import to_millisecond
from hermit.model.text import one_line

_DAY_FIRST = re.compile(r"(\d\d)[-/.](\d\d)[-/.](\d\d)")
_YEARS = range(1971, 3000)
_LARGEST = 10**15  # the limit for an integer in a record


def text_of(value: object) -> str:
    """Return any value as text: "" for None, and JSON for a list, a dict or a boolean."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def prose(value: object) -> str | None:
    """Return a value as text of any length, or None if it is blank."""
    text = text_of(value)
    return text if text.strip() else None


def word(value: object) -> str:
    """Return a value as one line of at most 200 characters."""
    return one_line(text_of(value), 200)


def words(value: object) -> tuple[str, ...]:
    """Return a list's items as distinct short lines. A single value counts as a list of one."""
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(dict.fromkeys(filter(None, map(word, items))))


def amount(value: object) -> float | None:
    """Return a value as a number, ignoring a leading `$`, or None if it is no usable number."""
    with suppress(ValueError):
        number = float(text_of(value).removeprefix("$"))
        return number if math.isfinite(number) and abs(number) < _LARGEST else None
    return None


def whole(value: object) -> int:
    """Return a value as an integer, or 0 if it is not a number."""
    return int(amount(value) or 0)


def moment(value: object) -> datetime | None:
    """Parse a time from epoch seconds, ISO 8601 or DD-MM-YY, or return None.

    A time without a zone is taken as UTC.
    """
    text = text_of(value).strip()
    if short := _DAY_FIRST.fullmatch(text):
        text = f"20{short[3]}-{short[2]}-{short[1]}"
    with suppress(ValueError, OverflowError, OSError):
        seconds = amount(text)
        found = datetime.fromtimestamp(seconds, UTC) if seconds else datetime.fromisoformat(text)
        found = found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC)
        return to_millisecond(found) if found.year in _YEARS else None
    return None


def parsed_json(text: object) -> object:
    """Return the value that JSON text holds, or None if the text is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text_of(text))
    return None


def json_object(text: object) -> dict[str, object]:
    """Return the object that JSON text holds, or an empty dict for any other text."""
    found = parsed_json(text)
    return found if isinstance(found, dict) else {}


def facts_of(values: Mapping[str, object], *, without: str) -> Facts:
    """Return, as text, the non-empty fields that Hermit has no key for.

    `without` lists the fields that were mapped to Hermit's keys, separated by spaces.
    """
    placed = without.split()
    facts: Facts = {}
    for name, value in values.items():
        if name not in placed and value not in (None, "", [], ()):
            is_list = isinstance(value, list | tuple)
            facts[word(name) or "?"] = words(value) if is_list else text_of(value)
    return facts
