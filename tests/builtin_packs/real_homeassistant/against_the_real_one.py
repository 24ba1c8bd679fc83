"""The pack against a real Home Assistant. `run.sh` starts it; the default run does not find it."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from hermit.pack_api import Refusal
from tests.support.packs.homeassistant_scenarios import DRAFT, Caller, do_main_job, try_every_road
from tests.support.packs.pack_commands import run
from tests.support.rig import wait_for

PYTHON = os.environ["HOMEASSISTANT_PYTHON"]
URL = "http://127.0.0.1:8123"


class Real:
    """It looks through the REST API, apart from the pack's own client."""

    def __init__(self, token):
        self.token = token

    def get(self, path):
        answer = httpx.get(f"{URL}/api/{path}", headers={"Authorization": f"Bearer {self.token}"})
        return None if answer.status_code == 404 else answer.raise_for_status().json()

    def state_of(self, id):
        return self.get(f"states/{id}")["state"]

    def stored(self, id):
        return self.get(f"config/automation/config/{id}")


@pytest.fixture
def real(user):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start this with run.sh"
    folder = shutil.copytree(Path(__file__).parent, user / "homeassistant")
    command = [PYTHON, folder / "launcher.py", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            token = process.stdout.readline().strip()
            assert token, "Home Assistant did not start"
            yield Real(token)
        finally:
            process.kill()


def test_the_main_job(real, home):
    do_main_job(home, URL, real.token, real.state_of, real.stored)
    wait_for(lambda: real.get("states/automation.porch_at_dusk"), "the automation to load")

    def changes():
        history = json.loads(run(home, "homeassistant.history", "lock.front_door", "--json"))
        return [each["state"] for each in history["changes"]]

    wait_for(lambda: changes()[-2:] == ["locked", "unlocked"], "the recorder")
    assert "4 of them protected" in run(home, "homeassistant.check")
    assert "Hall, Entrance" in run(home, "homeassistant.states", "--match", "entrance")
    assert "lock.unlock code" in run(home, "homeassistant.services", "lock")
    assert "id porch_dusk" in run(home, "homeassistant.automations")
    version = json.loads(run(home, "homeassistant.automation", "porch_dusk", "--json"))["version"]
    run(home, "homeassistant.save", "--text", DRAFT.replace("18:", "19:"), "--replaces", version)
    assert real.stored("porch_dusk")["triggers"][0]["at"] == "19:30:00"


def test_no_road_reaches_the_lock_without_approval(real, home):
    worker = Caller(URL, real.token, home.root)
    try_every_road(worker)
    for entity in ("input_boolean.latch", "input_boolean.keypad"):
        worker.do("call", "input_boolean.turn_on", [entity])
        assert f"{entity} is protected" in worker.asked[-1]
    assert real.state_of("lock.front_door") == "locked"

    # These roads are real: with a yes, each opens the door.
    worker.approves = True
    for service, entity in [
        ("input_boolean.turn_on", "input_boolean.guests"),
        ("input_boolean.turn_off", "all"),
        ("switch.turn_on", "switch.welcome"),
        ("light.turn_on", "light.welcome_light"),
        ("scene.turn_on", "scene.arriving"),
        ("homeassistant.turn_on", "script.let_in"),
    ]:
        worker.do("call", service, [entity])
        wait_for(lambda: real.state_of("lock.front_door") == "unlocked", service)
        worker.do("call", "lock.lock", ["lock.front_door"])
        wait_for(lambda: real.state_of("lock.front_door") == "locked", "the lock")


def test_its_refusals_are_told(real, home):
    worker = Caller(URL, real.token, home.root)
    with pytest.raises(Refusal, match="Invalid trigger"):
        worker.do("validate", DRAFT.replace("trigger: time", "trigger: tim"))
    with pytest.raises(Refusal, match="not a valid option"):
        worker.do("call", "input_boolean.turn_on", ["input_boolean.hall"], '{"x": 1}')
    worker.approves = True
    with pytest.raises(Refusal, match="400: Message malformed"):
        worker.do("save", DRAFT + "max: many\n")
    with pytest.raises(Refusal, match="refuses HOMEASSISTANT_TOKEN"):
        Caller(URL, "wrong", home.root).do("check")
