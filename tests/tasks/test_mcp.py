"""`hermit mcp`, through the SDK's own client, and its plugin, through the real Claude Code."""

import json
import os
import re
import subprocess
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from hermit import __version__
from hermit.tasks.mcp_tools import TOOLS
from tests.support.agents.claude import KEY, PORT
from tests.support.agents.messages_api import finish, say, use
from tests.support.flows import save_flow
from tests.support.rig import HERMIT

SKILLS = ("brief", "doctor", "hatch", "proposals", "recall", "routines", "settings", "watches")


def test_a_client_reads_and_steers_the_board(home, user):
    home.card("poem", "review")
    server = StdioServerParameters(
        command=HERMIT[0], args=[*HERMIT[1:], "mcp"], env=dict(os.environ), cwd=home.root
    )

    async def use_it():
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.is_error, result.content[0].text

            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert tools["board_show"].annotations.read_only_hint
            assert not tools["card_approve"].annotations.read_only_hint
            assert "line" in tools["card_add"].input_schema["properties"]["title"]["description"]
            assert not any(name.startswith("worker") for name in tools)

            _, added = await call("card_add", title="A $(b)", body="--json", tag="t", priority=2)
            card = json.loads(added)
            assert [card[k] for k in ("title", "body", "priority")] == ["A $(b)", "--json", 2]
            assert await call("card_approve", id=card["id"]) == (
                True,
                home.refusal("card.approve", card["id"]),
            )
            assert json.loads((await call("card_approve", id="poem"))[1])["status"] == "done"
            assert (await call("board_graph", mermaid=True))[0] is False
            home.write("state/knowledge/astray.md", "Lost\n")
            listed, warning = (await client.call_tool("knowledge_list", {})).content
            assert json.loads(listed.text) == [] and "astray.md" in warning.text
            (home.root / "state/knowledge/astray.md").unlink()
            assert "Paused" in (await call("pause", **{"for": "1h"}))[1]
            assert await call("card_show", di="x") == (True, "there is no argument di")
            assert (await call("card_edit", id="poem"))[0]

            assert not (await call("hatch", home="~/second"))[0]
            _, shown = await call("board_show", home="~/second")
            assert json.loads(shown)["cards"] == []

    anyio.run(use_it)
    home.assert_sound()


@pytest.mark.long
def test_a_client_lists_rehearses_starts_shows_and_cancels_a_flow(home):
    steps = {"notes": {"title": "Notes for {{version}}"}}
    save_flow(home, "release", steps, params={"version": {"help": "The new version"}})
    server = StdioServerParameters(
        command=HERMIT[0], args=[*HERMIT[1:], "mcp"], env=dict(os.environ), cwd=home.root
    )

    async def use_it():
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                text = result.content[0].text
                return text if result.is_error else json.loads(text)

            assert [list(flow["params"]) for flow in await call("flow_list")] == [["version"]]
            assert await call("flow_run", name="release") == home.refusal("flow.run", "release")
            wanted = {"name": "release", "param": ["version=1.10 --force $(x)=y"]}
            assert (await call("flow_run", **wanted, dry_run=True))["cards"][0]["would"] == "run"
            assert await call("flow_runs") == []
            run = await call("flow_run", **wanted)
            (card,) = (await call("flow_show", name=run["id"]))["cards"]
            assert card["title"] == "Notes for 1.10 --force $(x)=y"
            assert (await call("flow_cancel", run=run["id"]))["state"] == "cancelled"

    anyio.run(use_it)
    home.assert_sound()


def test_every_tool_describes_itself_and_the_skills_name_only_tools(home):
    for verb in TOOLS.values():
        assert verb.description and all(
            p["description"] for p in verb.schema["properties"].values()
        )
    plugin = Path(home.run("mcp", "--plugin").strip())
    arguments = {name for verb in TOOLS.values() for name in verb.schema["properties"]}
    texts = " ".join(file.read_text() for file in plugin.glob("skills/*/SKILL.md"))
    assert set(re.findall(r"`([a-z]+_[a-z]+)`", texts)) <= TOOLS.keys() | arguments
    assert json.loads((plugin / ".claude-plugin/plugin.json").read_text())["version"] == __version__


def test_the_real_claude_installs_the_plugin_and_uses_a_skill_and_a_tool(claude, enclosure, home):
    def run(*words):
        env = {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{PORT}",
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
        }
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
        process = enclosure.spawn(*words, program=["claude"], env=os.environ | env, **pipes)
        output, _ = process.communicate()
        assert process.returncode == 0, output
        return output

    plugin = home.run("mcp", "--plugin").strip()
    run("plugin", "validate", "--strict", plugin)
    run("plugin", "marketplace", "add", plugin)
    run("plugin", "install", "hermit@hermit")
    add = use("mcp__plugin_hermit_board__card_add", title="From Claude", status="triage")
    claude.api.script(use("Skill", skill="hermit:doctor"), add, say("Added."))
    allowed = "--allowedTools=Skill,mcp__plugin_hermit_board"
    run("-p", "--permission-mode=dontAsk", allowed, "Add a card")

    first, after_skill, _ = claude.api.requests
    assert all(f"hermit:{name}" in first.text for name in SKILLS)
    assert "Report faults before warnings" in after_skill.text
    assert [card["title"] for card in home.json("board.show")["cards"]] == ["From Claude"]

    claude.work(*finish())
    assert not any("card_add" in name for name in claude.api.requests[-1].tools)


def test_a_worker_never_gets_it(claude, home, user):
    ours = {"command": "hermit", "args": ["mcp"]}
    (user / ".claude.json").write_text(json.dumps({"mcpServers": {"mine": ours}}))
    claude.profile(inherit=["mcp_servers"])
    claude.work(*finish())
    assert not any("card_add" in name for name in claude.api.requests[0].tools)

    claude.profile(mcp_servers={"mine": ours})
    home.card("y", failure_limit=1)
    home.card("z", run="env -u HERMIT_SESSION hermit mcp; exit $?", failure_limit=1)
    claude.until_idle()
    assert "the operator's own" in home.why("y")["cause"]
    assert "there is no operator" in home.why("z")["cause"]
