"""Parses front matter as other tools write it, which is not always valid YAML.

Each key is parsed separately. A value that is invalid YAML is taken as plain text, and does not
affect the other keys.
"""

import re
from functools import lru_cache

from hermit.model.errors import Unreadable
from hermit.store.yaml.page_text import split
from hermit.store.yaml.tree import Node, parse

Value = str | tuple[str, ...] | None

# The space after the colon may be forgotten, but neither a URL nor a time of day is a key.
_KEY = re.compile(r"^(\w[\w-]*)[ \t]*:(?:(?=\s|$)|(?<!\d:)(?!//))", re.MULTILINE)
_COMMENT = re.compile(r"(?:^|\s)#(?:\s.*)?$")
_ITEM = re.compile(r"^\s*- +(.*)", re.MULTILINE)
_SIMPLY_QUOTED = re.compile(r"'[^']*'|\"[^\"\\]*\"")


def read_document(text: str) -> tuple[dict[str, Value], str]:
    """Return the keys in a document's front matter, and the text below it."""
    parts = split(text)
    return read_keys(parts.front), parts.body


def read_keys(text: str) -> dict[str, Value]:
    """Parse `key: value` lines. Raise `Unreadable` for merge conflicts or conflicting keys."""
    if re.search(r"(?m)^<{7} ", text):
        raise Unreadable("conflict markers from a merge; keep one side and remove them")
    _, *pieces = _KEY.split(text)
    keys: dict[str, Value] = {}
    for key, typed in zip(pieces[::2], pieces[1::2], strict=True):
        name = key.lower() if key[0].isupper() else key
        if keys.setdefault(name, _value(typed)) != _value(typed):
            raise Unreadable(f"`{name}` is given twice; keep one of them")
    return keys


@lru_cache(maxsize=4096)
def _value(typed: str) -> Value:
    first, _, below = typed.partition("\n")
    # The parser takes a millisecond to start, and most values need none.
    if not below.strip() and _is_simple(first):
        return _scalar(first)
    items = _ITEM.findall(below)
    is_list = not first.strip() and len(items) == len(below.strip().splitlines())
    if is_list and all(map(_is_simple, items)):
        return tuple(filter(None, map(_scalar, items)))
    try:
        ((_, node),) = parse(f"key: {typed}", "utf-8").pairs.values()
        return _from_node(node, typed)
    except (Unreadable, ValueError):
        if bracketed := re.fullmatch(r"\[(.*)\]", typed.strip(), re.DOTALL):
            items = bracketed[1].split(",")
        return tuple(filter(None, map(_scalar, items))) or _scalar(" ".join(typed.split()))


def _is_simple(typed: str) -> bool:
    text = typed.strip()
    return not text.startswith(tuple("'\"[{>|")) or bool(_SIMPLY_QUOTED.fullmatch(text))


def _scalar(typed: str) -> str | None:
    text = typed.strip()
    if _SIMPLY_QUOTED.fullmatch(text):
        return text[1:-1]
    text = _COMMENT.sub("", text).strip()
    return None if text in ("", "~", "null") else text


def _from_node(node: Node, typed: str) -> Value:
    if node.items is not None and all(item.text is not None for item in node.items):
        return tuple(item.text for item in node.items if item.text)
    if node.text is None:
        return typed.strip()
    return None if node.is_null else node.text
