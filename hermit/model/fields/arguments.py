"""Builds a record from the JSON that a worker sent, such as a tool call's arguments."""

import json
from typing import TypeVar

from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.field_types import FieldType, ListOf, Nested, Text, keys_of
from hermit.model.text import printable

R = TypeVar("R")

MAX_TEXT = 20_000


class JsonText(Text):
    """A field type for a JSON object, which is stored as its text."""


def read_arguments(record: type[R], given: object, name: str) -> R:
    """Validate the JSON value `given`, and build a `record` from it.

    Raises `Refusal` with a message that says what to send instead. `name` is what that message
    calls the value, such as the tool's name.
    """
    keys = keys_of(record)
    if not isinstance(given, dict):
        raise Refusal(f"{name} must be a JSON object with {', '.join(keys)}")
    if unknown := sorted(given.keys() - keys.keys()):
        raise Refusal(f"{name} has no argument {unknown[0]}; it takes {', '.join(keys)}")
    values = {}
    for argument, declared in keys.items():
        value = given.get(argument)
        if value is None or value == [] or not printable(str(value)).strip():
            if declared.required:
                raise Refusal(f"{name} needs `{argument}`: {declared.meaning}")
            continue
        try:
            values[argument] = _read(declared.form, value, argument)
        except Unreadable as error:
            raise Refusal(f"`{argument}` {error}") from None
    return record(**values)


def _read(form: FieldType, given: object, name: str) -> object:
    if isinstance(form, ListOf):
        items = given if isinstance(given, list) else [given]
        return tuple(_read(form.item, item, f"each of `{name}`") for item in items)
    if isinstance(form, Nested):
        return read_arguments(form.record, given, name)
    if isinstance(form, JsonText) and not isinstance(given, str):
        given = json.dumps(given, ensure_ascii=False)
    if isinstance(given, list | dict):
        raise Unreadable(f"must be {form.expects}")
    if len(str(given)) > MAX_TEXT:
        raise Unreadable(f"is longer than {MAX_TEXT:,} characters; put the rest in a file")
    return form.parse(printable(str(given)), None)
