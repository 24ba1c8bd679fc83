"""`profile.list` and `profile.show`."""

import json

from hermit.workers.brief import LIMITS


def test_the_list_says_which_profiles_can_work_and_what_helps_the_others(home):
    home.write("state/profiles/broken.yaml", "kind: clod\n")
    home.script_profile("busy", "exit 75")
    home.write("state/pauses/profiles/claude.yaml", "reason: login failed\n")
    home.card("x", assignee="busy")
    home.until_idle()

    rows = home.json("profile.list")
    states = {"broken": "problem", "busy": "resting", "claude": "halted", "shell": "ready"}
    assert {row["name"]: row["state"] for row in rows} == states
    assert [row["name"] for row in rows if row["default"]] == ["claude"]
    listed = home.run("profile.list")
    assert "state/profiles/broken.yaml:1" in listed and "hermit profile.resume claude" in listed
    assert max(map(len, listed.splitlines())) <= 80
    assert "claude is halted: login failed" in home.run("profile.show", "claude")
    assert "state/profiles/broken.yaml:1" in home.refusal("profile.show", "broken")
    assert "did you mean claude?" in home.refusal("profile.show", "cluade")


def test_show_lists_all_that_an_agent_gets_and_no_secret(home, user):
    (user / ".claude/skills/knit").mkdir(parents=True)
    (user / ".claude/settings.json").write_text('{"permissions": {"deny": ["Bash(rm *)"]}}')
    mine = {"url": "http://127.0.0.1/?key=hidden-one", "headers": {"key": "hidden-two"}}
    (user / ".claude.json").write_text(json.dumps({"mcpServers": {"mine": mine}}))
    home.write("state/secrets.env", "ANTHROPIC_API_KEY=hidden-three\n")
    home.write("state/OPERATOR.md", "I sell hats.\n")
    home.profile(
        "coder",
        kind="claude",
        command=["wrapper", "--key", "hidden-three"],
        instructions="Be brief.",
        tools=["Read"],
        env={"PLAIN": "hidden-four"},
        pass_env=["ANTHROPIC_API_KEY", "ABSENT"],
        inherit=["skills", "mcp_servers"],
        mcp_servers={"wiki": {"command": "wiki"}},
    )
    home.step()

    facts = home.json("profile.show", "Coder")
    assert (facts["model"], facts["tools"], facts["deny"]) == ("sonnet", ["Read"], ["Bash(rm *)"])
    assert facts["mcp_servers"] == ["mine", "wiki"]
    assert facts["inherited"] == [str(user / ".claude/skills/knit")]
    assert {"ANTHROPIC_API_KEY", "PLAIN", "MAX_THINKING_TOKENS"} <= set(facts["environment"])
    assert (facts["not_set"], facts["brief"]) == (["ABSENT"], LIMITS)
    shown = home.run("profile.show", "coder")
    for text in ("I sell hats.", "Be brief.", "Bash(rm *)", "complete", "wrapper was not found"):
        assert text in shown
    assert "hidden" not in shown + json.dumps(facts)
    home.assert_sound()


def test_deny_rules_that_cannot_be_read_keep_the_agent_from_starting(home, user):
    (user / ".claude").mkdir()
    (user / ".claude/settings.json").write_text('{"permissions": {"deny": ["Bash(rm *)",]}}')
    home.profile("claude", kind="claude", command=["touch", str(user / "started")])
    home.card("x")
    home.step()

    assert "settings.json cannot be read" in home.why("x")["cause"]
    assert "settings.json cannot be read" in home.refusal("profile.show", "claude")
    assert home.supervisors() == [] and not (user / "started").exists()
