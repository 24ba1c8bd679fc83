"""Scenarios for the `homeassistant` pack, which run against both the stand-in and the real one.

One is the pack's everyday use. The other tries each way to work a lock without approval.
"""

import inspect
import json
import shlex

from hermit.builtin_packs.homeassistant import tasks
from hermit.packs.runtime import Pack
from hermit.store.home import Home
from hermit.store.secrets.secrets_file import save_secret
from tests.support.packs.pack_commands import as_worker, asking

MADE_OF = "made_of:\n  lock.front_door: [input_boolean.bolt]\n"
DRAFT = """\
# It's for $(dusk), `really`.
id: porch_dusk
alias: Porch at dusk
triggers:
  - {trigger: time, at: "18:30:00"}

actions:
  - action: input_boolean.turn_on
    target: {entity_id: input_boolean.porch}
"""
# A service, an entity, and data.
ROADS = [
    ("lock.unlock", "lock.front_door", {}),
    ("LOCK.Unlock", " LOCK.Front_Door ", {}),
    ("lock.unlock", "all", {}),
    ("lock.unlock", None, {"area_id": "entrance"}),
    ("homeassistant.turn_off", "lock.front_door", {}),
    ("homeassistant.turn_off", "group.downstairs", {}),
    ("homeassistant.turn_off", "input_boolean.hall,input_boolean.bolt", {}),
    ("input_boolean.turn_off", "input_boolean.bolt", {}),
    ("input_boolean.turn_off", "ALL", {}),
    ("input_boolean.turn_off", None, {}),
    ("input_boolean.turn_off", "input_boolean.hall", {"entity_id": ["Input_Boolean.Bolt"]}),
    ("input_boolean.turn_off", "input_boolean.hall", {"area_id": "entrance"}),
    ("input_boolean.turn_off", "input_boolean.hall", {"device_id": "d"}),
    ("input_boolean.turn_off", "input_boolean.hall", {"label_id": "doors"}),
    ("input_boolean.turn_off", "input_boolean.hall", {"floor_id": "ground"}),
    ("input_boolean.turn_off", "input_boolean.hall", {"x": [{"y": "LOCK.front_door"}]}),
    ("input_boolean.turn_off", "0" * 31 + "3", {}),
    ("input_boolean.turn_off", "{{ 'input_boolean.bolt' }}", {}),
    ("input_boolean.turn_on", "input_boolean.guests", {}),
    ("switch.turn_on", "switch.welcome", {}),
    ("homeassistant.turn_on", "light.welcome_light", {}),
    ("scene.turn_on", "scene.arriving", {}),
    ("scene.apply", None, {"entities": {"lock.front_door": "unlocked"}}),
    ("script.turn_on", "script.let_in", {}),
    ("homeassistant.turn_on", "script.let_in", {}),
    ("automation.trigger", "automation.let_guests_in", {}),
    ("homeassistant.toggle", "automation.let_guests_in", {}),
]


class Caller:
    """Stands for the `Pack` of a worker whom the operator never answers."""

    card = "a-card"

    def __init__(self, url, token, folder, settings=MADE_OF):
        (folder / "state/packs/homeassistant").mkdir(parents=True, exist_ok=True)
        (folder / "state/packs/homeassistant/settings.yaml").write_text(f"url: {url}\n{settings}")
        self._pack = Pack("homeassistant", Home.at(folder), "", None)
        self._token, self.asked, self.approves = token, [], False

    def __getattr__(self, name):
        return getattr(self._pack, name)

    def secret(self, name):
        return self._token

    def is_approved(self, title, details):
        self.asked.append(details)
        return self.approves

    def do(self, task, *arguments, **options):
        inspect.unwrap(getattr(tasks, task).body)(self, *arguments, **options)


def try_every_road(caller):
    for number, (service, entity, data) in enumerate(ROADS, 1):
        caller.do("call", service, [entity] if entity else [], json.dumps(data))
        assert len(caller.asked) == number, (service, entity, data)


def do_main_job(home, url, token, state_of, stored):
    """A worker switches lamps at once. Its unlocking and its automation each wait for a yes."""
    home.run("pack.add", "homeassistant", "--yes")
    home.write("state/packs/homeassistant/settings.yaml", f"url: {url}\n{MADE_OF}")
    save_secret(Home.at(home.root), "HOMEASSISTANT_TOKEN", token)
    script = f"""set -e
        test -z "$HOMEASSISTANT_TOKEN"
        hermit homeassistant.call homeassistant.turn_on --entity group.lamps
        hermit homeassistant.call lock.unlock --entity lock.front_door
        hermit homeassistant.save --text={shlex.quote(DRAFT)}
    """
    assert as_worker(home, "evening", script)["outcome"] == "completed"
    assert (state_of("input_boolean.hall"), state_of("lock.front_door")) == ("on", "locked")
    assert stored("porch_dusk") is None

    cards = [each["id"] for each in asking(home)]
    shown = "".join(home.run("card.show", id) for id in cards)
    assert len(cards) == 2 and "lock.front_door is protected" in shown
    assert all(line in shown for line in DRAFT.splitlines())
    for id in cards:
        home.run("card.approve", id)
    home.until_idle()
    assert [home.outcomes(id) for id in cards] == [["completed"], ["completed"]]
    assert state_of("lock.front_door") == "unlocked"
    assert stored("porch_dusk")["triggers"] == [{"trigger": "time", "at": "18:30:00"}]
    assert token not in home.git("log", "-p") and home.problems() == []
