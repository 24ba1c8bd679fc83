"""Formats a value as TOML on one line."""

import json


def inline_toml(value: object) -> str:
    """Return the value as TOML on one line.

    Scalars are written as JSON, which is valid TOML except that DEL must be escaped.
    """
    if isinstance(value, dict):
        return "{" + ",".join(f"{inline_toml(k)}={inline_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(inline_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
