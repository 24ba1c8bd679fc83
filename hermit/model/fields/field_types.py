"""The types of a record's fields, and `key`, which declares a field.

A key is declared once, with its type, description and bounds. The parser, the JSON form and the
JSON Schema all follow from that declaration.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import MISSING, field, fields
from datetime import date, datetime, tzinfo
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple, TypeVar

from hermit.model.errors import Unreadable
from hermit.model.fields import time_format

R = TypeVar("R")
Json = dict[str, Any]


class FieldType:
    """The base class of field types, which parse a key's value and convert it to JSON."""

    expects = "a value"  # completes the error message "must be ..."

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        """Parse a scalar as the user typed it, or raise `Unreadable`.

        A time that has no offset is taken to be in `zone`.
        """
        raise Unreadable(f"must be {self.expects}, not {typed[:40]!r}")

    def to_json(self, value: Any) -> Any:
        """Convert a parsed value to plain JSON data."""
        return value

    def from_json(self, value: Any) -> Any:
        """Convert the result of `to_json` back to a value."""
        return value


class Text(FieldType):
    """A field type for prose or a command, which is kept exactly as typed."""

    expects = "text"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        return typed


class Word(FieldType):
    """A field type for an id, a tag or a variable's name, without surrounding spaces."""

    expects = "a name"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        return typed.strip()


class Name(Word):
    """A field type for a name that ignores letter case, such as a profile's."""

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        return typed.strip().lower()


class PathText(Text):
    """A field type for a workspace: `scratch`, `worktree`, or a directory."""

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        word = typed.strip().lower()
        return word if word in ("scratch", "worktree") else typed.strip()


class Flag(FieldType):
    """A field type for true or false, which also accepts words such as `yes` and `off`."""

    expects = "true or false"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        word = typed.strip().lower()
        if word in ("true", "yes", "on", "y", "1"):
            return True
        if word in ("false", "no", "off", "n", "0"):
            return False
        return super().parse(typed, zone)


class FlagOrName(Flag):
    """A field type for true, false or a profile's name. `human` and `operator` mean true."""

    expects = "true, false or a profile's name"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        word = typed.strip().lower()
        try:
            return word in ("human", "operator") or super().parse(typed, zone)
        except Unreadable:
            return word


class Integer(FieldType):
    """A field type for a whole number."""

    expects = "a whole number"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        if digits := re.fullmatch(r"([+-]?\d{1,15})(\.0)?", typed.strip()):
            return int(digits[1])
        return super().parse(typed, zone)


class Dollars(FieldType):
    """A field type for an amount of money, with or without a leading `$`."""

    expects = "an amount such as 2.50"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        try:
            amount = float(typed.strip().removeprefix("$"))
        except ValueError:
            amount = math.nan
        return amount if math.isfinite(amount) else super().parse(typed, zone)


class Duration(FieldType):
    """A field type for a duration such as `10m`, which is stored as seconds."""

    expects = "a duration such as 10m"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        return time_format.parse_duration(typed)


class Time(FieldType):
    """A field type for a date with a time, which is stored in UTC."""

    expects = "a time such as 2026-12-31 09:00"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        return time_format.parse_time(typed, zone)

    def to_json(self, value: Any) -> Any:
        return time_format.format_time(value)

    def from_json(self, value: Any) -> Any:
        return datetime.fromisoformat(value)


class Day(FieldType):
    """A field type for a date in ISO form."""

    expects = "a date such as 2026-12-31"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        try:
            return date.fromisoformat(typed.strip())
        except ValueError:
            return super().parse(typed, zone)

    def to_json(self, value: Any) -> Any:
        return value.isoformat()

    def from_json(self, value: Any) -> Any:
        return date.fromisoformat(value)


class Share(FieldType):
    """A field type for a fraction, typed as `0.8` or `80%`."""

    expects = "a share such as 0.8 or 80%"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        if number := re.fullmatch(r"(-?\d*\.?\d+) ?(%?)", typed.strip()):
            return float(number[1]) / (100 if number[2] else 1)
        return super().parse(typed, zone)


class Zone(FieldType):
    """A field type for the name of a time zone, in any letter case."""

    expects = "a time zone such as Europe/Berlin"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        from zoneinfo import available_timezones

        names = {name.lower(): name for name in available_timezones()}
        return names.get(typed.strip().lower()) or super().parse(typed, zone)


class Choice(FieldType):
    """A field type for one member of an enum."""

    def __init__(self, options: type[StrEnum]) -> None:
        self.options = options
        self.expects = "one of " + ", ".join(options)

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        try:
            return self.options(typed.strip().lower())
        except ValueError:
            return super().parse(typed, zone)

    def to_json(self, value: Any) -> Any:
        return str(value)

    def from_json(self, value: Any) -> Any:
        return self.options(value)


class ListOf(FieldType):
    """A field type for a list of values of one type, which is stored as a tuple."""

    expects = "a list"

    def __init__(self, item: FieldType) -> None:
        self.item = item

    def to_json(self, value: Any) -> Any:
        return [self.item.to_json(item) for item in value]

    def from_json(self, value: Any) -> Any:
        return tuple(self.item.from_json(item) for item in value)


class TextOrList(ListOf):
    """A field type for one text or a list of texts, where the two mean different things."""

    expects = "text or a list"

    def __init__(self) -> None:
        super().__init__(Text())

    def to_json(self, value: Any) -> Any:
        return value if isinstance(value, str) else list(value)

    def from_json(self, value: Any) -> Any:
        return value if isinstance(value, str) else tuple(value)


class MapOf(FieldType):
    """A field type for a mapping from names to values of one type."""

    expects = "`name: value` lines"

    def __init__(self, item: FieldType) -> None:
        self.item = item

    def to_json(self, value: Any) -> Any:
        return {name: self.item.to_json(item) for name, item in value.items()}

    def from_json(self, value: Any) -> Any:
        return {name: self.item.from_json(item) for name, item in value.items()}


class Nested(FieldType):
    """A field type for a record inside another record."""

    expects = "`key: value` lines"

    def __init__(self, record: type) -> None:
        self.record = record

    def to_json(self, value: Any) -> Any:
        return to_json(value)

    def from_json(self, value: Any) -> Any:
        return from_json(self.record, value)


class Key(NamedTuple):
    """The declaration of one key of a record: its type, description, default and bounds."""

    form: FieldType
    meaning: str
    default: Any
    bounds: Json  # JSON Schema keywords
    is_power: bool = False  # an approval shows and binds it; see `model/cards/powers.py`

    @property
    def required(self) -> bool:
        return self.default is MISSING


def key(
    form: FieldType, meaning: str, default: Any = MISSING, *, power: bool = False, **bounds: Any
) -> Any:
    """Declare a dataclass field as a key of its record. Without a default it is required.

    With `power`, an approval shows the key and binds it.
    """
    metadata = {"key": Key(form, meaning, default, bounds, power)}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def keys_of(record: type) -> Mapping[str, Key]:
    """Return the declarations of a record's keys, by name."""
    return _declared_keys(record)


@cache
def _declared_keys(record: type) -> Mapping[str, Key]:
    """Collect a record's keys, with its own before those that it inherits."""
    own_first = sorted(fields(record), key=lambda each: each.name not in record.__annotations__)
    return {each.name: each.metadata["key"] for each in own_first if each.metadata}


def to_json(record: object, *, defaults: bool = False) -> Json:
    """Convert a record to plain data, without keys at their default unless `defaults`."""
    data: Json = {}
    for name, declared in keys_of(record.__class__).items():
        value = getattr(record, name)
        if defaults or value != declared.default:
            data[name] = None if value is None else declared.form.to_json(value)
    return data


def from_json(record: type[R], data: Json) -> R:
    """Build a record from the result of `to_json`.

    Unknown keys are ignored, since a later version of Hermit may have written them.
    """
    values = {
        name: declared.form.from_json(data[name])
        for name, declared in keys_of(record).items()
        if data.get(name) is not None
    }
    return record(**values)
