"""Reads a card's `each`, which says where the items of a fan-out come from."""

import re
from typing import NamedTuple

from hermit.model.errors import Refusal

DEFAULT_MAX_ITEMS = 200
FORMS = "a list, a parameter's name, a glob such as docs/*.md, or a parent's file as STEP/FILE"

_PARAMETER = re.compile(r"\{\{ *([\w-]+) *\}\}|([\w-]+)")


class Listed(NamedTuple):
    """Items that are written out in the file."""

    items: tuple[str, ...]


class InParameter(NamedTuple):
    """Items that a parameter holds, with commas or line breaks between them."""

    name: str


class Glob(NamedTuple):
    """Items that are the names of the files which match a pattern in the card's workspace."""

    pattern: str


class Lines(NamedTuple):
    """Items that are the lines of a file which a parent has left."""

    parent: str
    file: str


def items_source(each: str | tuple[str, ...]) -> Listed | InParameter | Glob | Lines:
    """Return where the items come from, or raise `Refusal` if `each` has no known form."""
    if isinstance(each, tuple):
        return Listed(each)
    text = each.strip()
    if parameter := _PARAMETER.fullmatch(text):
        return InParameter(parameter[1] or parameter[2])
    if re.search(r"[*?[]", text):
        return Glob(text)
    parent, _, file = text.partition("/")
    if not (parent and file):
        raise Refusal(f"`each` must be {FORMS}")
    return Lines(parent, file)
