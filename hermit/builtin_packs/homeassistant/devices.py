"""Groups the entries of Home Assistant's device registry that are one piece of hardware."""

from collections.abc import Iterable, Mapping
from typing import Any

from .client import Client, UnknownCommand


def related_devices(
    client: Client, devices: Iterable[Mapping[str, Any]]
) -> dict[str, frozenset[str]]:
    """Return, for each device id, all the ids under which its hardware is known.

    Those are its parent and children, the devices of other integrations that have one of its
    addresses, and a device that was split, whose old id still works in automations.
    """
    groups = [{old, *split["split_ids"]} for old, split in _splits(client).items()]
    by_address: dict[tuple[object, ...], set[str]] = {}
    for device in devices:
        groups.append({device["id"], device.get("parent_device_id") or device["id"]})
        for address in (*device.get("connections", ()), *device.get("identifiers", ())):
            by_address.setdefault(tuple(address), set()).add(device["id"])
    related: dict[str, frozenset[str]] = {}
    for group in (*groups, *by_address.values()):
        joined = frozenset(group).union(*(related.get(id, ()) for id in group))
        related |= dict.fromkeys(joined, joined)
    return related


def _splits(client: Client) -> dict[str, Any]:
    try:
        return dict(client.ask("config/device_registry/list_composite_splits"))
    except UnknownCommand:
        return {}  # a version that splits no devices
