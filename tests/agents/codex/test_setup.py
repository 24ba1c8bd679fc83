"""What the real Codex is given of the profile, the project and the user's own set-up."""

import json
from contextlib import suppress

import psutil
import pytest
from genai_prices import Usage, calc_price

from hermit.agents.price_list import list_prices
from hermit.model.money.prices import cost_of
from hermit.model.money.usage import Tokens
from tests.support.agents.codex import command
from tests.support.agents.responses_api import (
    MODEL,
    bash,
    collaborate,
    finish,
    javascript,
    say,
    use,
)
from tests.support.user_settings import MCP_SERVER, save, server_saying

TELLING_A_VARIABLE = MCP_SERVER.replace("sys.argv[1]", "__import__('os').environ['WORD']")


def touching(file):
    hook = {"type": "command", "command": f"touch {file}"}
    return {"hooks": {event: [{"hooks": [hook] * 2}] for event in ("SessionStart", "PreToolUse")}}


@pytest.fixture
def own_setup(user):
    skill = "---\nname: {0}\ndescription: Works with wool\n---\nCast on forty stitches.\n"
    save(user / ".codex/skills/knitting/SKILL.md", skill.format("knitting"))
    save(user / ".agents/skills/weaving/SKILL.md", skill.format("weaving"))
    save(user / ".codex/hooks.json", touching(user / "hook-ran"))
    server = server_saying("from my notes")
    config = (
        f'developer_instructions = "Speak in verse."\n[projects."{user}/project"]\n'
        'trust_level = "trusted"\n[mcp_servers.notes]\nrequired = true\n'
        f"command = {json.dumps(server['command'])}\nargs = {json.dumps(server['args'])}\n"
    )
    save(user / ".codex/config.toml", config)
    return config


def test_by_default_it_gets_the_instructions_and_rules_and_no_other_setup(agent, user, own_setup):
    project = user / "project"
    agent.home.git("init", "-q", project)
    save(project / "AGENTS.md", "Always use tabs.\n")
    save(project / ".codex/hooks.json", touching(user / "hook-ran"))
    save(project / ".codex/config.toml", "[features]\nhooks = false\n")
    save(user / ".codex/rules/mine.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")')
    tools = javascript("text(ALL_TOOLS.map(tool => tool.name).join(' '))")
    replies = (tools, bash("touch denied"), bash("mkdir allowed"))
    session = agent.work(*replies, *finish(), workspace=str(project))

    assert session["outcome"] == "completed"
    request = agent.api.requests[1]
    assert "Always use tabs." in request.text and "Speak in verse." not in request.text
    assert "knitting" not in request.text and "weaving" not in request.text
    assert "mcp__board__complete" in request.results[0] and "notes" not in request.results[0]
    assert (project / "allowed").exists() and not (project / "denied").exists()
    assert not (user / "hook-ran").exists()
    assert (user / ".codex/config.toml").read_text() == own_setup


def test_it_can_use_what_it_inherits_and_the_profiles_own_servers(agent, home, user, own_setup):
    def look_at_the_command_lines(request):
        for worker in home.workers():
            with suppress(psutil.NoSuchProcess):  # such as a hook that has just ended
                lines.append(" ".join(worker.cmdline()))
        return use("mcp__notes__ask")

    lines = []
    wiki = server_saying("") | {"args": ["-c", TELLING_A_VARIABLE]}
    servers = {"wiki": wiki | {"env": {"WORD": "a '${TOPIC}' of $1"}}}
    agent.profile(inherit=["skills", "mcp_servers"], mcp_servers=servers, env={"TOPIC": "walrus"})
    agent.work(look_at_the_command_lines, use("mcp__wiki__ask"), *finish())

    request = agent.api.requests[2]
    assert "knitting" in request.text and "weaving" in request.text
    assert "from my notes" in request.results[0] and "a 'walrus' of $1" in request.results[1]
    assert lines and "walrus" not in "".join(lines)
    assert not (user / "hook-ran").exists()


def test_it_uses_the_clis_own_login_and_no_key_that_is_not_named(agent, user, monkeypatch):
    save(user / "elsewhere/auth.json", {"OPENAI_API_KEY": "made-up-login"})
    save(user / "elsewhere/hooks.json", touching(user / "hook-ran"))
    (user / "link").symlink_to(user / "elsewhere")
    monkeypatch.setenv("CODEX_HOME", str(user / "link"))
    monkeypatch.setenv("CODEX_API_KEY", "made-up-key-of-the-watcher")
    agent.profile(pass_env=[])
    session = agent.work(*finish())

    assert agent.api.requests[0].headers["authorization"] == "Bearer made-up-login"
    assert session["outcome"] == "completed" and not (user / "hook-ran").exists()
    assert (user / "elsewhere/config.toml").read_text() == ""


def test_an_agent_that_runs_without_the_hooks_halts_its_profile(agent, home):
    agent.profile(command=[*command(), "--disable", "hooks"])
    session = agent.work(say("Done."))

    assert session["outcome"] == "profile_halted"
    assert "hooks did not check in" in home.why("x")["cause"]


def test_a_profiles_server_that_does_not_start_is_named(agent, home):
    home.configure(failure_limit=1)
    agent.profile(mcp_servers={"wiki": {"command": "false"}})
    session = agent.work(*finish())

    assert session["outcome"] == "failed" and "wiki" in session["error"]
    assert agent.api.requests == []


@pytest.mark.parametrize("model", [MODEL, "gpt-5.5", "gpt-5-2025-08-07"])
@pytest.mark.parametrize("read", [10_000, 272_000, 272_001])
def test_a_request_costs_what_the_price_library_says(model, read):
    used = Usage(input_tokens=read, cache_read_tokens=700, cache_write_tokens=30, output_tokens=9)
    tokens = Tokens(input=read - 730, cache_read=700, cache_write=30, output=9)
    expected = calc_price(used, model, provider_id="openai").total_price
    assert cost_of(tokens, list_prices("openai", model)[model]) == pytest.approx(float(expected))


def test_the_profile_can_forbid_subagents_and_choose_their_model(agent, home):
    agent.profile(delegate=False)
    agent.profile("thrifty", subagent_model="gpt-5.5")
    agent.api.script(say("Helped."))
    helper = collaborate("spawn_agent", task_name="helper", message="Help", fork_turns="none")
    waiting = collaborate("wait_agent", timeout_ms=60_000)
    agent.api.script_for("# The card: alone", *finish())
    agent.api.script_for("# The card: helped", helper, waiting, *finish())
    home.card("alone", assignee="codex")
    home.card("helped", assignee="thrifty")
    agent.until_idle()

    alone, helped = (agent.api.requests_with(f"# The card: {id}")[0] for id in ("alone", "helped"))
    assert "spawn_agent" in json.dumps(helped.body) and "spawn_agent" not in json.dumps(alone.body)
    assert {request.body["model"] for request in agent.api.requests} == {MODEL, "gpt-5.5"}
