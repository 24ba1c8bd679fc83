"""What the real Claude Code is given of the profile, the project and the user's own set-up."""

import pytest

from hermit.model.sessions.tools import TOOLS
from tests.support.agents.claude import KEY
from tests.support.agents.messages_api import USAGE, bash, finish, say, use
from tests.support.user_settings import save, server_saying


@pytest.fixture
def own_setup(user):
    skill = "---\nname: knit\ndescription: Knits a scarf\n---\nCast on forty stitches.\n"
    save(user / ".claude/skills/knit/SKILL.md", skill)
    subagent = "---\nname: critic\ndescription: Finds fault\n---\nYou are never satisfied.\n"
    save(user / ".claude/agents/critic.md", subagent)
    save(user / ".claude.json", {"mcpServers": {"my.notes": server_saying("from my notes")}})
    hook = {"type": "command", "command": f"touch {user}/hook-ran"}
    save(user / ".claude/settings.json", {"hooks": {"SessionStart": [{"hooks": [hook]}]}})


def test_by_default_it_gets_the_listed_tools_and_none_of_the_users_setup(agent, user, own_setup):
    agent.work(*finish())

    request = agent.api.requests[0]
    offered = request.tools.keys() - {"DeferredToolPlaceholder"}
    files, web = {"Read", "Edit", "Write", "Glob", "Grep"}, {"WebSearch", "WebFetch"}
    hidden = {"remember", "forget", "draft", "flow", "remind", "schedules", "relay", "heartbeat"}
    board_tools = {f"mcp__board__{name}" for name in TOOLS.keys() - hidden}
    assert offered == {"Bash", "Agent", "Skill", *files, *web, *board_tools}
    assert "Knits a scarf" not in request.text and "Finds fault" not in request.text
    assert "MEMORY.md" not in request.text
    assert not (user / "hook-ran").exists()
    assert request.headers["x-api-key"] == KEY


def test_with_no_key_it_uses_the_clis_own_login(agent, user):
    login = {"accessToken": "made-up-token", "expiresAt": 2**42, "scopes": ["user:inference"]}
    save(user / ".claude/.credentials.json", {"claudeAiOauth": login})
    agent.profile(pass_env=[])
    session = agent.work(*finish())

    headers = agent.api.requests[0].headers
    assert headers["authorization"] == "Bearer made-up-token" and "x-api-key" not in headers
    assert session["outcome"] == "completed"


def test_it_can_use_what_it_inherits_and_the_profiles_own_servers(agent, user, own_setup):
    servers = {"wiki": server_saying("from the wiki")}
    agent.profile(inherit=["skills", "subagents", "mcp_servers"], mcp_servers=servers)
    agent.work(
        use("Skill", skill="knit"),
        use("mcp__my_notes__ask"),
        use("mcp__wiki__ask"),
        use("Agent", description="Look", prompt="Look", subagent_type="user:critic"),
        say("It is bad."),
        *finish(),
    )

    _, after_skill, _, after_servers, subagent, *_ = agent.api.requests
    assert "Cast on forty stitches." in after_skill.text
    assert after_servers.results[-2:] == ["from my notes", "from the wiki"]
    assert "You are never satisfied." in subagent.text
    assert not (user / "hook-ran").exists()


def test_the_projects_instructions_and_the_users_deny_rules_hold(agent, user):
    project = user / "project"
    save(project / "CLAUDE.md", "Always use tabs.\n")
    save(project / ".env", "a hidden line\n")
    save(user / ".claude/private/diary", "a hidden line\n")
    rules = ["Bash(touch *)", "Read(./.env)", "Read(/private/**)", "not a rule("]
    save(user / ".claude/settings.json", {"permissions": {"deny": rules}})
    session = agent.work(
        bash("touch denied"),
        bash("mkdir allowed"),
        use("Read", file_path=str(project / ".env")),
        use("Read", file_path=str(user / ".claude/private/diary")),
        *finish(),
        workspace=str(project),
    )

    assert session["outcome"] == "completed"
    assert "Always use tabs." in agent.api.requests[0].text
    assert (project / "allowed").exists() and not (project / "denied").exists()
    assert "a hidden line" not in agent.api.requests[-1].text


def test_a_project_cannot_switch_hermits_hooks_off(agent, user):
    save(user / "project/.claude/settings.json", {"disableAllHooks": True})
    session = agent.work(say("Done."), *finish(), workspace=str(user / "project"))

    assert "You have not ended the card" in agent.api.requests[1].text
    assert session["outcome"] == "completed"


def test_an_agent_whose_board_tools_do_not_load_is_ended_and_says_so(agent, user):
    agent.home.configure(failure_limit=1)
    save(user / "project/.claude/settings.json", {"env": {"CLAUDE_CODE_SHELL_PREFIX": "true"}})
    session = agent.work(say("Done."), workspace=str(user / "project"))

    assert session["outcome"] == "spawn_failed"
    assert "the board's tools did not load" in session["error"]


def test_an_agent_that_runs_without_the_hooks_halts_its_profile(agent, home):
    agent.profile(command=["claude", "--bare"])
    session = agent.work(say("Done."))

    assert session["outcome"] == "profile_halted"
    assert "hooks did not check in" in home.why("x")["cause"]


def test_the_profile_chooses_the_tools_the_model_and_its_thinking_budget(agent):
    thinking = {"model": "claude-sonnet-4-5", "thinking_tokens": 4321}
    agent.profile(tools=["Read", "Bash(mkdir *)"], permission_mode="dontAsk", **thinking)
    session = agent.work(bash("touch a"), bash("mkdir b && echo made"), *finish())

    request = agent.api.requests[-1]
    assert request.body["model"] == "claude-sonnet-4-5"
    assert request.body["thinking"]["budget_tokens"] == 4321
    assert {name for name in request.tools if not name.startswith("mcp__")} == {"Read", "Bash"}
    assert "denied" in request.results[0] and request.results[1].startswith("made")
    assert session["artifacts"] == []


@pytest.mark.parametrize(("percent", "compacts"), [(5, True), (65, False)])
def test_the_context_is_compacted_when_it_is_as_full_as_the_profile_says(agent, percent, compacts):
    def answer(request):
        asks_for_summary = "<summary>" in request.text and "SUMMED UP" not in request.text
        return say("<summary>SUMMED UP</summary>") if asks_for_summary else ending.pop(0)

    ending = finish()
    agent.profile(compact_at=percent)
    large = bash("true")._replace(usage=USAGE | {"input_tokens": 90_000})
    session = agent.work(bash("true"), large, answer)

    assert ("SUMMED UP" in agent.api.requests[-1].text) == compacts
    assert session["outcome"] == "completed"
    assert session["tokens"]["output"] == 50 * len(agent.api.requests)


def test_a_missing_cli_is_one_line_and_a_failing_exit(home, user):
    home.profile("claude", kind="claude", env={"PATH": str(user)})
    home.card("x")
    watcher = home.watcher("--until-idle")
    line = watcher.communicate()[0].splitlines()[-1]
    assert watcher.returncode == 1

    assert "claude was not found" in line and "npm install -g @anthropic-ai/claude-code" in line


def test_the_profile_chooses_the_permission_mode_and_can_forbid_subagents(agent):
    agent.profile(tools=["Bash(ls *)", "Agent"], permission_mode="accept_edits", delegate=False)
    session = agent.work(bash("touch made"), *finish())

    assert session["artifacts"] == ["state/artifacts/x/made"]
    assert agent.api.requests[0].tools.keys() & {"Bash", "Agent", "Task"} == {"Bash"}


def test_the_profile_chooses_the_model_of_subagents(agent):
    agent.profile(subagent_model="haiku")
    agent.work(use("Agent", description="Help", prompt="Help"), say("Helped."), *finish())

    models = [request.body["model"].split("-")[1] for request in agent.api.requests]
    assert models == ["sonnet", "haiku", "sonnet", "sonnet"]
