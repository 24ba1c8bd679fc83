"""A stand-in for Home Assistant on loopback.

It has the house that tests/builtin_packs/real_homeassistant/ configures for the real one.
"""

import asyncio
import threading
import time

from aiohttp import web
from ruamel.yaml import YAML

from tests.support.rig import CHECKOUT

TOKEN = "made-up-house-token"
_AUTOMATIONS = CHECKOUT / "tests/builtin_packs/real_homeassistant/automations.yaml"
_SWITCHING = ("turn_on", "turn_off", "toggle")
_SERVICES = {
    **dict.fromkeys(("homeassistant", "input_boolean", "switch", "script"), _SWITCHING),
    "lock": ("lock", "unlock", "open"),
    "scene": ("turn_on", "apply"),
    "automation": ("trigger", *_SWITCHING),
}
_STATES = {"turn_on": "on", "turn_off": "off", "lock": "locked", "unlock": "unlocked"}
_MANIFESTS = [
    {"domain": "template", "integration_type": "helper", "iot_class": "local_push"},
    {"domain": "group", "integration_type": "helper", "iot_class": "calculated"},
    {"domain": "switch_as_x", "integration_type": "helper", "iot_class": "calculated"},
    {"domain": "input_boolean", "integration_type": "helper"},
    {"domain": "sun", "integration_type": "service", "iot_class": "calculated"},
    {"domain": "switch", "integration_type": "entity"},
    {"domain": "unifi_access", "categories": ["security_safety.locks_access"]},
    {"domain": "risco", "categories": ["security_safety.alarm_systems"]},
    {"domain": "homemade", "is_built_in": False},
    *({"domain": name, "is_built_in": True} for name in ("hue", "mqtt", "nuki", "shelly", "zha")),
]


class Refused(Exception):
    """Its arguments are a code and a message."""


class Model:
    """What the WebSocket API answers. It can stand for the pack's client, without a socket."""

    def __init__(self):
        self.states, self.sources, self.registry, self.history = {}, {}, {}, {}
        self.automations, self.calls, self.devices, self.splits = {}, [], [], {}
        self.add("input_boolean.hall", area_id="entrance", friendly_name="Hall")
        self.add("input_boolean.porch")
        self.add("input_boolean.guests")
        self.add("input_boolean.bolt", "on")
        self.add("lock.front_door", "locked", "template", area_id="entrance")
        self.add("switch.welcome", "unknown", "template")
        self.add("light.welcome_light", "off", "switch")
        self.add("group.lamps", entity_id=["input_boolean.hall", "input_boolean.porch"])
        self.add("group.downstairs", entity_id=["input_boolean.hall", "lock.front_door"])
        self.add("scene.arriving", "unknown", "homeassistant", entity_id=["lock.front_door"])
        self.add("script.let_in")
        for config in YAML(typ="safe").load(_AUTOMATIONS):
            self.store(config)

    def add(self, id, state="off", platform=None, /, **fields):
        platform = platform or id.partition(".")[0]
        entry = {
            name: fields.pop(name, None) for name in ("area_id", "device_id", "entity_category")
        }
        entry |= {"entity_id": id, "platform": platform, "options": fields.pop("options", {})}
        self.registry[id] = entry | {"id": f"{len(self.registry):032x}"}
        self.sources[id] = {"domain": platform}
        changed = "2026-01-01T00:00:00+00:00"
        self.states[id] = {"entity_id": id, "attributes": fields, "last_changed": changed}
        self.set(id, state)

    def set(self, id, state):
        self.states[id]["state"] = state
        self.history.setdefault(id, []).append({"s": state, "lu": time.time()})

    def store(self, config):
        self.automations[config["id"]] = config
        entity = "automation." + config.get("alias", config["id"]).lower().replace(" ", "_")
        self.add(entity, "on", id=config["id"])

    def ask(self, type, **fields):
        match type:
            case "get_states":
                return list(self.states.values())
            case "config/entity_registry/list":
                return list(self.registry.values())
            case "config/device_registry/list":
                return self.devices
            case "config/device_registry/list_composite_splits" if self.splits is not None:
                return self.splits
            case "config/area_registry/list":
                return [{"area_id": "entrance", "name": "Entrance"}]
            case "entity/source":
                return self.sources
            case "manifest/list":
                return _MANIFESTS
            case "auth/current_user":
                return {"is_admin": True}
            case "get_services":
                return {d: {name: {"fields": {}} for name in _SERVICES[d]} for d in _SERVICES}
            case "automation/config":
                id = self.states[fields["entity_id"]]["attributes"]["id"]
                return {"config": self.automations[id]}
            case "history/history_during_period":
                return {id: self.history[id] for id in fields["entity_ids"]}
            case "validate_config":
                return {name: _verdict(name, steps) for name, steps in fields.items()}
            case "call_service":
                return self._call(**fields)
        raise Refused("unknown_command", "Unknown command.")

    def _call(self, domain, service, service_data):
        if extra := service_data.keys() - {"entity_id", "area_id"}:
            raise Refused("invalid_format", f"not a valid option at '{min(extra)}'")
        self.calls.append((f"{domain}.{service}", service_data))
        ids = service_data.get("entity_id", [])
        for id in [ids] if isinstance(ids, str) else ids:
            for member in self.states[id]["attributes"].get("entity_id", [id]):
                self.set(member, _STATES[service])
        return {"context": {}}


def _verdict(name, steps):
    kinds = [step.get("trigger") for step in steps] if name == "triggers" else []
    for number, kind in enumerate(kinds):
        if kind not in ("state", "time", "sun"):
            return {"valid": False, "error": f"Invalid trigger '{kind}' specified at '[{number}]'"}
    return {"valid": True, "error": None}


class StandIn(Model):
    def __enter__(self):
        app = web.Application()
        app.router.add_get("/api/websocket", self._socket)
        app.router.add_get("/moved/api/websocket", self._redirect)
        app.router.add_route("*", "/api/config/automation/config/{id}", self._automation)
        self.logins, self.hangs_up_at = 0, None
        self._loop, self._runner = asyncio.new_event_loop(), web.AppRunner(app)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _redirect(self, request):
        raise web.HTTPFound(f"{self.url.replace('http', 'ws')}/api/websocket")

    async def _socket(self, request):
        line = web.WebSocketResponse()
        await line.prepare(request)
        await line.send_json({"type": "auth_required", "ha_version": "2026.12.2"})
        self.logins += 1
        if (await line.receive_json())["access_token"] != TOKEN:
            await line.send_json({"type": "auth_invalid", "message": "Invalid access token"})
            return line
        await line.send_json({"type": "auth_ok", "ha_version": "2026.12.2"})
        async for message in line:
            fields = message.json()
            answer = {"id": fields.pop("id"), "type": "result"}
            if fields["type"] == self.hangs_up_at:
                break
            try:
                answer |= {"success": True, "result": self.ask(**fields)}
            except Refused as refused:
                code, text = refused.args
                answer |= {"success": False, "error": {"code": code, "message": text}}
            await line.send_json(answer)
        return line

    async def _automation(self, request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.Response(status=401, text="401: Unauthorized")
        id = request.match_info["id"]
        if request.method == "POST":
            self.store({"id": id} | await request.json())
            return web.json_response({"result": "ok"})
        if id not in self.automations:
            return web.json_response({"message": "Resource not found"}, status=404)
        return web.json_response(self.automations[id])
