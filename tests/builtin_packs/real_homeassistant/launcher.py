"""Starts only what `configuration.yaml` names, and prints a token. Home Assistant's Python runs it.

The stock `hass` command would also load discovery, the cloud and analytics.
"""

import asyncio
import sys
from datetime import timedelta
from unittest import mock

from homeassistant import auth, bootstrap, config, config_entries, core, loader
from homeassistant.components import light
from homeassistant.core_config import async_process_ha_core_config
from homeassistant.helpers import area_registry, device_registry, entity_registry, recorder
from homeassistant.setup import async_setup_component


async def start(folder):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    assert await bootstrap.async_load_base_functionality(hass)
    await async_process_ha_core_config(hass, {})
    recorder.async_initialize_recorder(hass)
    for name in ("homeassistant", *settings):
        assert await async_setup_component(hass, name, settings), name
    await hass.async_start()
    await hass.async_block_till_done()

    area = area_registry.async_get(hass).async_create("Entrance")
    for entity in ("input_boolean.hall", "lock.front_door"):
        entity_registry.async_get(hass).async_update_entity(entity, area_id=area.id)
    add_devices(hass)
    return hass


def add_devices(hass):
    """Give the lock a device, a child device, and another integration's device at its address."""
    devices, entities = device_registry.async_get(hass), entity_registry.async_get(hass)
    own, other = add_config_entry(hass), add_config_entry(hass)
    address = {("mac", "02:00:00:00:00:01")}
    door = devices.async_get_or_create(config_entry_id=own, connections=address)
    keypad = devices.async_get_or_create(config_entry_id=other, connections=address)
    latch = devices.async_get_or_create_child(
        config_entry_id=own, identifiers={("sun", "latch")}, parent_device_id=door.id
    )
    assert len({door.id, keypad.id, latch.id}) == 3
    entities.async_update_entity("lock.front_door", device_id=door.id)
    entities.async_update_entity("input_boolean.keypad", device_id=keypad.id)
    entities.async_update_entity("input_boolean.latch", device_id=latch.id)


def add_config_entry(hass):
    """Register an entry that is never set up, since a device must belong to one."""
    entry = config_entries.ConfigEntry(
        data={},
        options={},
        discovery_keys={},
        domain="sun",
        source="user",
        title="Made up",
        unique_id=None,
        subentries_data=None,
        version=1,
        minor_version=1,
    )
    hass.config_entries._entries[entry.entry_id] = entry
    return entry.entry_id


async def new_token(hass):
    user = await hass.auth.async_create_user("Hermit", group_ids=[auth.const.GROUP_ID_ADMIN])
    refresh = await hass.auth.async_create_refresh_token(
        user,
        client_name="Hermit",
        token_type=auth.models.TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN,
        access_token_expiration=timedelta(days=1),
    )
    return hass.auth.async_create_access_token(refresh)


async def main(folder):
    # To describe the light's services, it would import every kind of entity, with its packages.
    mock.patch("homeassistant.helpers.service._base_components", lambda: {"light": light}).start()
    # It would look for its own address by a route to the internet.
    with mock.patch("homeassistant.components.http.async_get_source_ip", return_value="127.0.0.1"):
        hass = await start(folder)
    print(await new_token(hass), flush=True)
    await asyncio.Event().wait()


asyncio.run(main(sys.argv[1]))
