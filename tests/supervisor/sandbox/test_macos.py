"""The orders that macOS would get. Nothing here runs there."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from hermit.dispatch import dispatcher
from hermit.model.errors import Refusal
from hermit.workers.launching import launch_for
from hermit.workers.sandbox import sandbox_orders
from tests.support.agents.responses_api import bash, finish
from tests.support.project import last_run
from tests.support.rig import PATIENCE

AS_MAC = """
from types import SimpleNamespace
from hermit.__main__ import main
from hermit.workers.sandbox import sandbox_orders
sandbox_orders.sys = SimpleNamespace(platform="darwin", prefix="", base_prefix="")
main()
"""


@pytest.fixture
def launches(home, monkeypatch):
    """Each is noted, and not started."""

    def note(*arguments):
        noted.append(launch_for(*arguments))
        raise Refusal("not started")

    noted = []
    on_a_mac = SimpleNamespace(platform="darwin", prefix="", base_prefix="")
    monkeypatch.setattr(sandbox_orders, "sys", on_a_mac)
    monkeypatch.setattr(dispatcher, "launch_for", note)
    home.configure(failure_limit=1)
    return noted


def test_each_cli_confines_itself_and_no_other_kind_can(home, user, launches):
    for kind in ("claude", "codex", "command"):
        home.profile(kind, kind=kind, command=["true"], sandbox="on", writable=["~"])
        home.card(kind, assignee=kind)
    home.step()
    claude, codex = sorted(launches, key=lambda launch: launch.kind)

    settings = json.loads(Path(claude.brief).with_name("settings.json").read_text())
    paths = settings["sandbox"]["filesystem"]
    assert settings["sandbox"]["failIfUnavailable"] and paths["allowWrite"] == [str(user)]
    assert f"{home.root}/state/secrets.env" in paths["denyRead"]
    rules = {f"Edit(/{home.root}/board/**)", f"Read(/{home.root}/state/secrets.env)"}
    assert rules <= set(settings["permissions"]["deny"])
    assert 'sandbox_mode="workspace-write"' in codex.command
    assert "danger-full-access" not in " ".join(codex.command)
    assert claude.sandbox is None and "on macOS only" in claude.session.remarks[0]
    assert "set `sandbox: off`" in last_run(home, "command")["error"]


def test_codex_completes_a_card_in_its_own_sandbox_as_that_is_on_linux(codex, enclosure):
    codex.profile(writable=[])
    codex.api.script(bash("touch made; test -w /usr || echo confined"), *finish())
    codex.home.card("x", assignee="codex")
    watcher = enclosure.spawn("watcher.run", "--until-idle", program=[sys.executable, "-c", AS_MAC])

    assert watcher.wait(PATIENCE) == 0
    assert last_run(codex.home, "x")["artifacts"] == ["state/artifacts/x/made"]
    assert codex.home.outcomes("x") == ["completed"]
    assert "confined" in codex.api.requests[1].results[0]
