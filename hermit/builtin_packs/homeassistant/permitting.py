"""Decides whether a call needs approval: it does, unless all that it can reach is harmless."""

from collections.abc import Iterator, Mapping
from typing import Any

from .calls import Call, calls_in, section, words_in
from .entities import ENTITY_ID, House

Automations = Mapping[str, Mapping[str, Any]]

_SWITCHING = ("turn_on", "turn_off", "toggle")
# Each acts on the entities that it is given, and on nothing else.
_PLAIN = {
    "homeassistant": _SWITCHING,
    "light": _SWITCHING,
    "switch": _SWITCHING,
    "input_boolean": _SWITCHING,
    "fan": (*_SWITCHING, "set_percentage", "set_preset_mode", "set_direction", "oscillate"),
    "climate": (*_SWITCHING, "set_temperature", "set_hvac_mode", "set_preset_mode", "set_fan_mode"),
    "humidifier": (*_SWITCHING, "set_humidity", "set_mode"),
    "media_player": (*_SWITCHING, "media_play", "media_pause", "volume_set", "volume_mute"),
    "vacuum": ("start", "pause", "stop", "return_to_base"),
    "input_number": ("set_value", "increment", "decrement"),
    "input_select": ("select_option",),
    "input_text": ("set_value",),
    "input_datetime": ("set_datetime",),
}
# An automation that only tells someone is harmless. Other notifiers may run a command.
_NOTIFY_SERVICES = (
    "notify.mobile_app_",
    "notify.persistent_notification",
    "persistent_notification.",
)
_INDIRECT = {"area_id", "floor_id", "label_id", "device_id"}
# A trigger with one of these words listens to entities that it does not name.
_BROAD = {
    *("area_id", "floor_id", "label_id", "all"),
    *("state_changed", "call_service", "automation_triggered"),
}


def why_ask(call: Call, house: House, automations: Automations) -> str | None:
    """Return the first reason why a call needs approval, or None if it needs none.

    The automations that the call may trigger are followed too. `automations` are those that are on.
    """
    touched: set[str] = set()
    if reason := next(_risks(call, house, touched), None):
        return reason
    if house.unexplained:
        return f"{house.unexplained[0]} is protected, and `made_of` does not say what works it"
    untriggered = dict(automations)
    while set_off := _triggered_by(untriggered, touched, house):
        for id in set_off:
            for step in calls_in(section(untriggered.pop(id), "actions")):
                if step is None:
                    return f"it may set off {id}, which has a step that cannot be followed"
                is_message = step.service.startswith(_NOTIFY_SERVICES)
                if not is_message and (reason := next(_risks(step, house, touched), None)):
                    return f"it may set off {id}, where {reason}"
            touched.add(id)
    return None


def _risks(call: Call, house: House, touched: set[str]) -> Iterator[str]:
    """Yield each reason why a call may do harm, and add what it reaches to `touched`."""
    reached = house.with_parts(set(call.entities))
    touched |= reached
    for entity in (house[id] for id in [*call.entities, *sorted(reached)]):
        if entity.id in house.protected:
            yield f"{entity.id} is protected"
        elif entity.is_opaque or entity.domain not in {*_PLAIN, "group"}:
            yield f"what {entity.id[:100]} does cannot be told"
        elif not entity.is_harmless:
            yield f"{entity.id} is not known to be harmless (if it is, list it under `harmless`)"
    domain, _, name = call.service.partition(".")
    if name not in _PLAIN.get(domain, ()):
        yield f"what {call.service} does cannot be told"
    if not call.entities:
        yield f"{call.service} names no entity"
    if hidden := words_in(dict(call.data)) & {*_INDIRECT, "entity_id", *house.protected}:
        yield f"the data of {call.service} names {min(hidden)}"


def _triggered_by(automations: Automations, touched: set[str], house: House) -> list[str]:
    """Return the ids of the automations that a change of the `touched` entities may trigger."""
    changed = [house[id] for id in house.changing_with(touched)]
    names = {
        name for each in changed for name in (each.id, each.registry_id, *each.devices) if name
    }
    return [id for id, config in automations.items() if _may_trigger(config, names, house)]


def _may_trigger(automation: Mapping[str, Any], names: set[str], house: House) -> bool:
    """Return whether a change of these entities could start the automation, or let it go on."""
    if names & words_in(_without_calls(dict(automation))):
        return True
    triggers = [section(automation, "triggers"), *_waits(section(automation, "actions"))]
    if triggers[0] is None or _has_template(triggers) or "'*'" in str(triggers):
        return True
    words = words_in(triggers)
    followed = (house[each] for each in words & house.entities.keys())
    return bool(words & _BROAD) or any(each.is_opaque for each in followed)


def _without_calls(value: object) -> object:
    """Return an automation without its plain service calls, leaving what it listens to.

    An automation that only switches a lamp is not triggered by that lamp.
    """
    if isinstance(value, list):
        return [_without_calls(each) for each in value]
    if not isinstance(value, dict):
        return value
    is_call = ENTITY_ID.fullmatch(str(value.get("action", value.get("service"))))
    if is_call and not _has_template(value):
        return None
    return {name: _without_calls(each) for name, each in value.items()}


def _has_template(value: object) -> bool:
    return any(mark in str(value) for mark in ("{{", "{%"))


def _waits(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        yield from (value[each] for each in ("wait_template", "wait_for_trigger") if each in value)
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _waits(each)
