"""Validates a home's files against the JSON Schemas that Hermit publishes in `schemas/`.

Hermit's own reader forgives more than a schema does, such as `kind: Claude`. So a file that fails
here still works, and its mismatches are notes: an editor or another program may reject it.
"""

import json
from collections.abc import Container, Iterator, Sequence
from functools import cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from hermit.model.errors import Problem, Unreadable
from hermit.model.text import one_line
from hermit.store.layout import FileRole, classify_path, is_cold
from hermit.store.scan.files import File
from hermit.store.scan.home_state import HomeState
from hermit.store.yaml import tree
from hermit.store.yaml.schemas import published_schema

MOST_CARDS = 200  # the most recently saved ones, so that a large board costs no more
_CACHE_KEY = "schema mismatches"
_SCHEMAS = {
    FileRole.CARD: "card",
    FileRole.CONFIG: "config",
    FileRole.FLOW: "flow",
    FileRole.HOME: "home",
    FileRole.PAUSE: "pause",
    FileRole.PROFILE: "profile",
    FileRole.PROFILE_PAUSE: "pause",
    FileRole.PROPOSAL: "proposal",
    FileRole.REMINDER: "reminder",
    FileRole.ROUTINE: "routine",
    FileRole.WATCH: "watch",
}


def schema_mismatches(state: HomeState, *, skip: Container[str]) -> list[Problem]:
    """Return where the home's open records differ from their schemas, except at `skip`."""
    known = state.index.cache.get(_CACHE_KEY) or {}
    results: dict[tuple[str, str], list[tuple[int, str]]] = {}
    found = []
    for file in _files_to_check(state, skip):
        key = (_SCHEMAS[classify_path(file.path).role], file.version)
        if key not in known and key not in results:
            results[key] = list(_mismatches(key[0], state.index.content(file).data))
        for line, message in results.setdefault(key, known.get(key, [])):
            found.append(Problem(path=file.path, line=line, message=message))
    if results != known:
        state.index.cache.put(_CACHE_KEY, results)
    return sorted(found, key=lambda each: (each.path, each.line))


def _files_to_check(state: HomeState, skip: Container[str]) -> list[File]:
    cards, others = list[File](), list[File]()
    for path, file in state.snapshot.files.items():
        role = classify_path(path).role
        if role in _SCHEMAS and not (file.fault or path in skip or is_cold(path)):
            (cards if role is FileRole.CARD else others).append(file)
    return [*others, *sorted(cards, key=lambda file: -file.saved_at)[:MOST_CARDS]]


def _mismatches(schema: str, data: bytes) -> Iterator[tuple[int, str]]:
    """Yield the line and the message of each mismatch, as an editor's YAML parser would find it."""
    try:
        document = tree.load(data)
        # An editor's parser has no dates, and JSON has only text for keys.
        loaded = json.dumps(YAML(typ="safe", pure=True).load(document.text), default=str)
    except (Unreadable, YAMLError, ValueError, TypeError) as failure:
        yield 1, f"other YAML readers may reject this ({one_line(str(failure), 100)})"
        return
    for error in _validator(schema).iter_errors(json.loads(loaded) or {}):
        key = f"`{'.'.join(map(str, error.path))}`" if error.path else "the file"
        cause = f"{key} does not match schemas/{schema}.schema.json: {one_line(error.message, 200)}"
        yield _line_of(document, list(error.path)), cause


@cache
def _validator(schema: str) -> Any:
    from jsonschema import Draft7Validator  # slow to import

    return Draft7Validator(published_schema(schema))


def _line_of(document: tree.Document, path: Sequence[object]) -> int:
    """Return the line of the top-level key that a mismatch is under."""
    pair = document.pairs.get(str(path[0]).lower()) if path else None
    return pair[0].line if pair else 1
