"""Parses and writes the text of a proposal's file, without touching the disk."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import tzinfo
from typing import Any

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import Duration, MapOf, Nested, keys_of, to_json
from hermit.model.flows.flow import Parameter, Step
from hermit.model.proposals.proposal import Proposal, ProposalEvent
from hermit.store.layout import MAX_RECORD_BYTES, TOO_LARGE
from hermit.store.yaml import splice
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.rendering import after_colon, as_typed, inline
from hermit.store.yaml.tree import load


def read_proposal(text: str | bytes, zone: tzinfo | None = None) -> Proposal:
    """Parse a proposal, or raise `Unreadable` with the line of the mistake."""
    data = text if isinstance(text, bytes) else text.encode(errors="replace")
    if len(data) > MAX_RECORD_BYTES:
        raise Unreadable(TOO_LARGE)
    return read_record(Proposal, load(data), zone)


def typed_values(record: object, without: Collection[str] = ()) -> dict[str, Any]:
    """Return a record's keys that are not at their defaults, as a person would write them.

    A flow's step or parameter also keeps a key that was typed with its default value, since that
    overrides the flow's `defaults`, or makes the parameter optional.
    """
    given = {*to_json(record), *(record.lines if isinstance(record, Step | Parameter) else ())}
    every = to_json(record, defaults=True)
    values = {name: value for name, value in every.items() if name in given - {*without}}
    for name in (name for name, value in values.items() if value is not None):
        form = keys_of(type(record))[name].form
        if isinstance(form, Nested):
            values[name] = typed_values(getattr(record, name))
        elif isinstance(form, MapOf) and isinstance(form.item, Nested):
            values[name] = {key: typed_values(each) for key, each in getattr(record, name).items()}
        elif isinstance(form, Duration):
            values[name] = as_typed(form, values[name])
    return values


def render_values(values: dict[str, Any], heading: str) -> bytes:
    """Return the text of a new file with these values.

    Groups get lines of their own, so that a skill's text can be read in the file.
    """
    text = "".join(line + "\n" for line in (heading, *_lines(values, "")))
    return text.encode(errors="replace")


def _lines(values: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield f"{indent}{inline(name)}:"
            yield from _lines(value, indent + "  ")
        else:
            first, *rest = after_colon(value, indent)
            yield from (f"{indent}{inline(name)}:{first}", *rest)


def with_log(
    data: bytes, log: tuple[ProposalEvent, ...], zone: tzinfo | None
) -> tuple[bytes, Proposal]:
    """Return a proposal's file with only its log replaced, and the proposal that it then holds."""
    old, document = read_proposal(data, zone), load(data)
    whole = [to_json(event) for event in log]
    if log == old.log:
        return data, old
    if old.log and log[: len(old.log)] == old.log:
        document = splice.append_items(document, "log", whole[len(old.log) :], whole)
    else:
        document = splice.set_key(document, "log", whole or None)
    new = read_proposal(document.encode(), zone)
    if new != replace(old, log=log):
        raise splice.cannot_rewrite("log")
    return document.encode(), new
