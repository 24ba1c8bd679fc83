"""Reads calls of Home Assistant's services from a command line or an automation."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hermit.pack_api import Refusal

from .entities import ENTITY_ID, ids_in

_LONGEST_DATA = 10_000
_IDLE_STEPS = {"delay", "wait_template", "wait_for_trigger", "condition", "variables", "stop"}
_BLOCKS = ("sequence", "parallel", "repeat", "choose", "default", "then", "else")
_OF_ANY_STEP = {"alias", "note", "enabled", "continue_on_error", "metadata"}
_OF_A_BLOCK = {*_BLOCKS, "if", "conditions", "count", "while", "until", "for_each"}
_OF_A_CALL = {"action", "service", "target", "data", "entity_id", "response_variable"}


@dataclass(frozen=True, kw_only=True)
class Call:
    """A call of a service, such as `light.turn_on`, with the entities that it acts on."""

    service: str
    entities: tuple[str, ...]
    data: Mapping[str, Any]  # all but `entity_id`

    @property
    def service_data(self) -> dict[str, Any]:
        """Return the data to send with the call.

        It is built from the fields that were checked for approval, so that the two cannot differ.
        """
        if not self.entities:
            return dict(self.data)
        is_one = len(self.entities) == 1  # `all` is not taken in a list
        return {**self.data, "entity_id": self.entities[0] if is_one else list(self.entities)}


def typed_call(service: str, entities: list[str], data: str) -> Call:
    """Build a call from a command's arguments, or raise `Refusal` if they are invalid."""
    service = service.strip().lower()
    if not ENTITY_ID.fullmatch(service):
        raise Refusal(f"{service[:100]!r} is no service; write one as light.turn_on")
    if len(data) > _LONGEST_DATA:
        raise Refusal(f"--data has over {_LONGEST_DATA:,} characters; send less")
    try:
        fields = json.loads(data or "{}")
        json.dumps(fields, allow_nan=False)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise Refusal('--data must be a JSON object, such as {"brightness_pct": 40}')
    ids = ids_in([entities, fields.pop("entity_id", None)])
    return Call(service=service, entities=tuple(dict.fromkeys(ids)), data=fields)


def section(automation: Mapping[str, Any], plural: str) -> Any:
    """Return a section of an automation, such as `triggers`, or its older singular form."""
    return automation.get(plural, automation.get(plural.removesuffix("s")))


def calls_in(steps: object) -> Iterator[Call | None]:
    """Yield each call that an automation's actions can make, and None for an unknown step."""
    if isinstance(steps, list):
        for step in steps:
            yield from calls_in(step)
    elif isinstance(steps, dict):
        keys = steps.keys() - _OF_ANY_STEP
        if keys & {"action", "service"}:
            yield _call_of(steps) if keys <= _OF_A_CALL else None
        elif keys & set(_BLOCKS) and keys <= _OF_A_BLOCK:
            yield from calls_in([steps.get(each) for each in _BLOCKS])
        elif not keys & _IDLE_STEPS:
            yield None
    elif steps is not None:
        yield None


def _call_of(step: Mapping[str, Any]) -> Call | None:
    service = str(step.get("action", step.get("service"))).lower()
    target, data = step.get("target") or {}, step.get("data") or {}
    if not (ENTITY_ID.fullmatch(service) and isinstance(target, dict) and isinstance(data, dict)):
        return None
    ids = ids_in([each.get("entity_id") for each in (step, target, data)])
    rest = {name: value for name, value in (data | target).items() if name != "entity_id"}
    return Call(service=service, entities=tuple(ids), data=rest)


def words_in(value: object) -> set[str]:
    """Return every key, word and entity id in a value, at any depth and inside templates."""
    if isinstance(value, dict):
        return words_in([*value, *value.values()])
    if isinstance(value, list):
        return {word for each in value for word in words_in(each)}
    text = str(value).lower()
    # The pairs overlap, so that `states.light.hall.state` gives `light.hall`.
    return {*re.findall(r"\w+", text), *re.findall(r"\b(?=(\w+\.\w+))", text)}
