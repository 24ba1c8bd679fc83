"""Reads Home Assistant's entities, and works out which of them are protected."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from hermit.pack_api import Refusal

from .client import Client
from .devices import related_devices
from .settings import Settings

ALWAYS_PROTECTED = ("lock", "alarm_control_panel", "cover")
ENTITY_ID = re.compile(r"[a-z0-9_]+\.[a-z0-9_]+")

# These run what the user wrote or named, though their manifests do not call them helpers.
# `switch` is the platform of a light that wraps a switch.
_RUN_COMMANDS = {"command_line", "rest", "telnet", "wake_on_lan", "switch"}
# A switch can mean anything, such as "open every door". Those of these integrations switch power.
_PLUGS = {
    *("dlink", "edimax", "fritzbox", "homewizard", "mystrom", "orvibo", "shelly", "tasmota"),
    *("tradfri", "wemo", "wiz"),
}
_SECURITY = {"security_safety.alarm_systems", "security_safety.locks_access"}
# Helpers that follow no other entity, or that list those which they follow.
_TRANSPARENT = {
    *("input_boolean", "input_button", "input_datetime", "input_number", "input_select"),
    *("input_text", "counter", "timer", "schedule", "group", "sun", "moon", "season"),
    *("time_date", "tod", "workday", "uptime", "person", "zone"),
}


@dataclass(frozen=True, kw_only=True)
class Entity:
    """One entity of Home Assistant, with what is known of the others that it affects."""

    id: str
    state: str | None = None  # None while it is disabled
    attributes: Mapping[str, Any] = field(default_factory=dict)
    changed: str | None = None
    area: str | None = None
    devices: frozenset[str] = frozenset()  # every id of its hardware
    registry_id: str | None = None
    parts: frozenset[str] = frozenset()  # a group's members, or what a helper wraps
    is_opaque: bool = False  # it may work or follow entities that are not among its parts
    is_harmless: bool = False  # switching it is known to do no more than its domain says

    @property
    def domain(self) -> str:
        return self.id.partition(".")[0]

    @property
    def name(self) -> str:
        return str(self.attributes.get("friendly_name", ""))


class House:
    """All the entities of a Home Assistant, and how they are connected.

    `protected` holds the ids that an agent needs approval to act on. `unexplained` lists the
    protected entities that unknown others may operate.
    """

    def __init__(self, entities: Iterable[Entity], listed: Iterable[str]) -> None:
        self.entities = {each.id: each for each in entities}
        patterns = [*ALWAYS_PROTECTED, *listed]
        named = {id for each in patterns for id in self.matching(each)}
        core = self.with_parts(named)
        # A lock's device often has a switch or a button that opens it too.
        self.protected = core | self.on_devices_of(core)
        self.unexplained = sorted(id for id in core if self[id].is_opaque and self[id].state)

    def __getitem__(self, id: str) -> Entity:
        return self.entities.get(id) or Entity(id=id, is_opaque=True)

    def existing(self, typed: str) -> Entity:
        """Return the entity with this id, or raise `Refusal` if it is unknown or disabled."""
        entity = self[typed.strip().lower()]
        if entity.state is None:
            raise Refusal(f"there is no entity {typed[:100]!r}; see `hermit homeassistant.states`")
        return entity

    def matching(self, pattern: str) -> list[str]:
        """Return the ids of the entities that match a domain, an id or a glob of ids."""
        return [id for id in self.entities if _matches(id, pattern)]

    def with_parts(self, ids: set[str]) -> set[str]:
        """Return these ids with their members and what they wrap, at any depth."""
        return _closure(ids, lambda id: self[id].parts)

    def on_devices_of(self, ids: Iterable[str]) -> set[str]:
        """Return the ids of all entities that share hardware with these."""
        devices = {device for id in ids for device in self[id].devices}
        return {each.id for each in self.entities.values() if each.devices & devices}

    def changing_with(self, ids: set[str]) -> set[str]:
        """Return the ids of the entities whose state may change when these do.

        Those are these entities, the rest of their devices, and whatever has one of those as a
        part.
        """
        wholes: dict[str, set[str]] = {}
        for entity in self.entities.values():
            for part in entity.parts:
                wholes.setdefault(part, set()).add(entity.id)
        return _closure(ids | self.on_devices_of(ids), lambda id: wholes.get(id, ()))


def _matches(id: str, pattern: str) -> bool:
    pattern = pattern.strip().lower()
    return id.partition(".")[0] == pattern or fnmatchcase(id, pattern)


def _closure(start: set[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    found, waiting = set(start), list(start)
    while waiting:
        new = set(following(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def read_house(client: Client, settings: Settings) -> House:
    """Fetch the states and registries from Home Assistant, and build the house from them."""
    states = {each["entity_id"]: each for each in client.ask("get_states")}
    entries = {each["entity_id"]: each for each in client.ask("config/entity_registry/list")}
    devices = {each["id"]: each for each in client.ask("config/device_registry/list")}
    areas = {each["area_id"]: each["name"] for each in client.ask("config/area_registry/list")}
    sources = client.ask("entity/source")
    related = related_devices(client, devices.values())
    manifests = {each["domain"]: each for each in client.ask("manifest/list")}
    helpers = {name for name, each in manifests.items() if _is_helper(each)}
    opaque = (helpers | _RUN_COMMANDS) - _TRANSPARENT
    by_registry_id = {each["id"]: id for id, each in entries.items()}
    declared_parts = settings.parts

    def entity(id: str) -> Entity:
        state, entry = states.get(id, {}), entries.get(id, {})
        attributes = state.get("attributes", {})
        platform = sources.get(id, {}).get("domain") or entry.get("platform")
        wrapped = entry.get("options", {}).get("switch_as_x", {}).get("entity_id")
        listed = [attributes.get("entity_id"), attributes.get("group_entities"), wrapped]
        parts = ids_in([*listed, declared_parts.get(id)])
        device = entry.get("device_id")
        is_unknown = platform is None or platform in opaque or (platform == "group" and not parts)
        is_only_its_parts = bool(wrapped) or id in declared_parts or platform == "group"
        return Entity(
            id=id,
            state=state.get("state"),
            attributes=attributes,
            changed=state.get("last_changed"),
            area=areas.get(entry.get("area_id") or devices.get(device, {}).get("area_id")),
            devices=related.get(device, frozenset([device])) if device else frozenset(),
            registry_id=entry.get("id"),
            parts=frozenset(by_registry_id.get(each, each) for each in parts),
            is_opaque=is_unknown and not (wrapped or id in declared_parts),
            is_harmless=is_only_its_parts
            or any(_matches(id, pattern) for pattern in settings.harmless)
            or _is_known_harmless(id, attributes, entry, manifests.get(platform)),
        )

    return House(map(entity, sorted(states.keys() | entries.keys())), settings.protected)


def _is_known_harmless(
    id: str,
    attributes: Mapping[str, Any],
    entry: Mapping[str, Any],
    manifest: Mapping[str, Any] | None,
) -> bool:
    """Return whether an entity is a plain appliance, by its integration and its registry entry."""
    if manifest is None or manifest.get("is_built_in") is False:
        return False
    if _SECURITY.intersection(manifest.get("categories", ())):
        return False
    if not id.startswith("switch."):
        return True
    is_plug = manifest["domain"] in _PLUGS or attributes.get("device_class") == "outlet"
    return is_plug and not entry.get("entity_category")  # that marks one of a device's settings


def _is_helper(manifest: Mapping[str, Any]) -> bool:
    return manifest.get("integration_type") == "helper" or manifest.get("iot_class") == "calculated"


def ids_in(value: object) -> list[str]:
    """Parse an `entity_id` as Home Assistant does: a list, or text with commas, in any case."""
    if value is None:
        return []
    if isinstance(value, list | tuple):
        return [id for each in value for id in ids_in(each)]
    return [each.strip().lower() for each in str(value).split(",")]
