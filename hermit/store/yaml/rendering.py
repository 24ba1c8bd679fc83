"""Writes values as YAML that every parser reads back unchanged, and that a person can read."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from hermit.model.fields.field_types import Duration, FieldType, MapOf, Nested, keys_of, to_json
from hermit.model.fields.time_format import format_duration

_SAFE_START = re.compile(r"[^\W\d_]|[/(]|\./")
_SAFE_IN_FLOW = re.compile(r"[\w./-]+")
_ID_WITH_DIGITS = re.compile(r"\d{8}-\d{6}-[a-z\d]+")
_RESERVED = {"true", "false", "yes", "no", "on", "off", "y", "n", "null"}
_NEEDS_ESCAPE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_LITERAL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_ENCODER = json.JSONEncoder(ensure_ascii=False)


class RawScalar(str):
    """Text that the user typed without quotes. It is written the same way."""


class Block(dict[str, Any]):
    """A group that is written with a line for each key, and not in braces."""


def as_json(value: Any) -> str:
    """Return a value as JSON that is valid YAML too, with YAML's special characters escaped."""
    text = _LONE_SURROGATE.sub("\ufffd", _ENCODER.encode(value))
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def inline(value: Any, *, in_flow: bool = False) -> str:
    """Return a value as YAML on one line. `in_flow` is whether it stands inside brackets."""
    if isinstance(value, str):
        return value if _can_go_bare(value, in_flow) else as_json(value)
    if isinstance(value, Mapping):
        pairs = (f"{inline(k, in_flow=True)}: {inline(v, in_flow=True)}" for k, v in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(inline(item, in_flow=True) for item in value) + "]"
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")
    return as_json(value)


def _can_go_bare(text: str, in_flow: bool) -> bool:
    if not text.isprintable() or (in_flow and not _SAFE_IN_FLOW.fullmatch(text)):
        return False
    if isinstance(text, RawScalar) or _ID_WITH_DIGITS.fullmatch(text):
        return True
    if text.lower() in _RESERVED or not _SAFE_START.match(text):
        return False
    return not (text.endswith((":", " ")) or ": " in text or " #" in text)


def after_colon(value: Any, indent: str) -> list[str]:
    """Return a value as the rest of its key's line, and the lines below. `indent` is the key's."""
    inner = indent + "  "
    if isinstance(value, str) and _can_be_literal(value):
        mark = " |" if value.endswith("\n") else " |-"
        return [mark, *(inner + line if line else "" for line in value.splitlines())]
    if isinstance(value, Block):
        below = ((inline(name), *after_colon(each, inner)) for name, each in value.items())
        lines = ((f"{inner}{name}:{first}", *rest) for name, first, *rest in below)
        return ["", *chain(*lines)]
    if isinstance(value, list | tuple) and not all(map(_is_word, value)):
        return ["", *(f"{inner}- {inline(item)}" for item in value)]
    return [" " + inline(value)]


def _can_be_literal(text: str) -> bool:
    if "\n" not in text or _NOT_LITERAL.search(text) or _LONE_SURROGATE.search(text):
        return False
    if text[0].isspace() or ">>>>>>> " in text:
        return False
    return not text.removesuffix("\n")[-1].isspace()


def _is_word(item: Any) -> bool:
    return isinstance(item, str) and len(item) <= 40 and " " not in item and "/" not in item


def as_typed(form: FieldType, value: Any) -> Any:
    """Return a value as a person would write it: `2h`, not 7200. A record shows its defaults."""
    if isinstance(form, Duration):
        return RawScalar(format_duration(value))
    if isinstance(form, Nested):
        given = ((name, each, getattr(value, name)) for name, each in keys_of(form.record).items())
        return {
            name: as_typed(each.form, inner) for name, each, inner in given if inner is not None
        }
    return form.to_json(value)


def render(record: object, heading: str = "") -> bytes:
    """Return the text of a new YAML file for a record."""
    lines = [heading] if heading else []
    for name, value in _keys_to_write(record).items():
        first, *rest = after_colon(value, "")
        lines += [f"{name}:{first}", *rest]
    return "".join(line + "\n" for line in lines).encode()


def render_log(events: Sequence[object]) -> bytes:
    """Return the `log` key with which the file of a new card ends."""
    return ("log:" + "\n".join(after_colon(list(map(to_json, events)), "")) + "\n").encode()


def _keys_to_write(record: object) -> Block:
    """Return a record's keys for its file. A named record, such as a step, becomes a block."""
    values = Block(to_json(record))
    for name in values:
        form, value = keys_of(type(record))[name].form, getattr(record, name)
        if isinstance(form, Duration):
            values[name] = as_typed(form, value)
        elif isinstance(form, MapOf) and isinstance(form.item, Nested):
            values[name] = Block({key: _keys_to_write(each) for key, each in value.items()})
    return values
