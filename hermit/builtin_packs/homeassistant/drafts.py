"""Parses and validates the YAML text of an automation before it is saved."""

import hashlib
import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hermit.pack_api import Refusal

from .calls import calls_in, section
from .client import Client
from .entities import ENTITY_ID, House, ids_in

_LONGEST = 20_000
_ID = re.compile(r"[A-Za-z0-9_-]{1,100}")
_SECTIONS = ("triggers", "conditions", "actions")
_KEYS = {
    *_SECTIONS,
    *("trigger", "condition", "action", "id", "alias", "description", "mode", "max"),
    *("max_exceeded", "variables", "trigger_variables", "initial_state", "trace"),
}


def checked_id(id: object) -> str:
    """Return an automation's id as text, or raise `Refusal` if it is missing or unsafe."""
    if not isinstance(id, str | int) or not _ID.fullmatch(str(id)):
        raise Refusal("an automation needs an `id` of letters, digits, _ and -, such as porch_dusk")
    return str(id)


def read_draft(text: str) -> dict[str, Any]:
    """Parse one automation's YAML, refusing aliases and invisible characters."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError
    from ruamel.yaml.events import AliasEvent

    if len(text) > _LONGEST:
        raise Refusal(f"the automation has over {_LONGEST:,} characters; split it")
    if not all(each.isprintable() or each in "\r\n\t" for each in text.removeprefix("\ufeff")):
        raise Refusal("the automation has a character that cannot be seen; remove it")
    try:
        if any(isinstance(each, AliasEvent) for each in YAML(typ="safe", pure=True).parse(text)):
            raise Refusal("the automation has a YAML alias; write out what it stands for")
        loaded = YAML(typ="safe", pure=True).load(text)
        draft = json.loads(json.dumps(loaded, default=str, allow_nan=False))
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise Refusal(f"the automation is not plain YAML: {str(error)[:400]}") from None
    if isinstance(draft, list) and len(draft) == 1:  # as it stands in automations.yaml
        draft = draft[0]
    if not isinstance(draft, dict):
        raise Refusal("--text must be one automation in YAML: its text, not a file's name")
    return draft | {"id": checked_id(draft.get("id"))}


def faults_of(draft: Mapping[str, Any], client: Client, house: House) -> Iterator[str]:
    """Yield each mistake in an automation, including unknown entities and services."""
    yield from (f"`{name}` is not a key of an automation" for name in sorted(draft.keys() - _KEYS))
    yield from (f"it has no `{n}`" for n in ("triggers", "actions") if not section(draft, n))
    if draft.get("mode", "single") not in ("single", "restart", "queued", "parallel"):
        yield "`mode` must be single, restart, queued or parallel"
    given = {name: section(draft, name) for name in _SECTIONS if section(draft, name)}
    for name, verdict in client.ask("validate_config", **given).items():
        if not verdict["valid"]:
            yield f"{name}: {verdict['error']}"
    # Home Assistant passes names that do not exist, and the automation then never works.
    for id in sorted(set(_entities_in(given))):
        if ENTITY_ID.fullmatch(id) and house[id].state is None:
            yield f"there is no entity {id}"
    services = read_services(client)
    for call in calls_in(given.get("actions")):
        if call and call.service not in services:
            yield f"there is no service {call.service}"


def _entities_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from ids_in(value.get("entity_id"))
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _entities_in(each)


def read_services(client: Client) -> dict[str, list[str]]:
    """Return the names of each service's fields, by service."""
    return {
        f"{domain}.{name}": list(_fields_of(service))
        for domain, services in client.ask("get_services").items()
        for name, service in services.items()
    }


def _fields_of(service: Mapping[str, Any]) -> Iterator[str]:
    for name, field in service.get("fields", {}).items():
        yield from _fields_of(field) if "fields" in field else [name]


def version_of(config: Mapping[str, Any]) -> str:
    """Return a short hash of an automation, which changes whenever it is edited."""
    return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:12]


def as_yaml(config: Mapping[str, Any]) -> str:
    """Format an automation as YAML."""
    from ruamel.yaml import YAML

    text = io.StringIO()
    YAML().dump(config, text)
    return text.getvalue()
