"""Reading another tool's values, which may be of any type or missing."""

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
_LARGEST = 10**15  # that a record's whole number may be


def text_of(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def prose(value: object) -> str | None:
    text = text_of(value)
    return text if text.strip() else None


def word(value: object) -> str:
    return one_line(text_of(value), 200)


def words(value: object) -> tuple[str, ...]:
    """One value stands for a list of one."""
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(dict.fromkeys(filter(None, map(word, items))))


def amount(value: object) -> float | None:
    with suppress(ValueError):
        number = float(text_of(value).removeprefix("$"))
        return number if math.isfinite(number) and abs(number) < _LARGEST else None
    return None


def whole(value: object) -> int:
    return int(amount(value) or 0)


def moment(value: object) -> datetime | None:
    """From epoch seconds, ISO or DD-MM-YY. Without a zone it is in UTC."""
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
    """None if it is not JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(text_of(text))
    return None


def json_object(text: object) -> dict[str, object]:
    found = parsed_json(text)
    return found if isinstance(found, dict) else {}


def facts_of(values: Mapping[str, object], *, without: str) -> Facts:
    """Whatever is left over, as text. `without` names the keys that have found a place."""
    placed = without.split()
    facts: Facts = {}
    for name, value in values.items():
        if name not in placed and value not in (None, "", [], ()):
            is_list = isinstance(value, list | tuple)
            facts[word(name) or "?"] = words(value) if is_list else text_of(value)
    return facts
