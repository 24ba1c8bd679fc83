"""`profile.list` and `profile.show`."""

import json

from hermit.workers.briefs.brief import LIMITS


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
    home.git("add", "state/profiles")
    home.git("commit", "-qm", "Hermit itself would not commit a secret")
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


def test_show_lists_what_confines_a_worker_and_whether_it_delegates(home):
    home.configure(guard="strict")
    paths = {"writable": ["~/out"], "readable": ["~/.npmrc"]}
    home.profile("alone", kind="claude", delegate=False, permission_mode="dontAsk", **paths)
    home.profile("lead", kind="codex", sandbox="off", subagent_model="small", **paths)

    facts = home.json("profile.show", "alone")
    assert (facts["sandbox"], facts["guard"], facts["delegate"]) == ("auto", "strict", False)
    assert "Agent" not in facts["tools"] and "Bash" in facts["tools"]
    alone = " ".join(home.run("profile.show", "alone").split())
    for text in ("writable ~/out", "readable ~/.npmrc", "permissions dontAsk", "subagents none"):
        assert text in alone
    lead = " ".join(home.run("profile.show", "lead").split())
    assert "sandbox off" in lead and "subagents on small" in lead and "~/out" not in lead


def test_deny_rules_that_cannot_be_read_keep_the_agent_from_starting(home, user):
    (user / ".claude").mkdir()
    (user / ".claude/settings.json").write_text('{"permissions": {"deny": ["Bash(rm *)",]}}')
    home.profile("claude", kind="claude", command=["touch", str(user / "started")])
    home.card("x")
    home.step()

    assert "settings.json cannot be read" in home.why("x")["cause"]
    assert "settings.json cannot be read" in home.refusal("profile.show", "claude")
    assert home.supervisors() == [] and not (user / "started").exists()


def test_show_lists_what_codex_gets_and_its_price(home, user):
    for path in ("skills/knit/SKILL.md", "agents/critic.toml", "rules/mine.rules"):
        (user / ".codex" / path).parent.mkdir(parents=True)
        (user / ".codex" / path).touch()
    (user / ".codex/config.toml").write_text('[mcp_servers.mine]\nurl = "http://127.0.0.1/hidden"')
    home.profile("codex", kind="codex", model="gpt-5.5", inherit=["skills", "mcp_servers"])
    home.profile("plain", kind="codex", env={"PATH": str(user)})
    home.step()

    facts = home.json("profile.show", "codex")
    assert (facts["mcp_servers"], facts["deny"]) == (["mine"], [f"{user}/.codex/rules/mine.rules"])
    assert facts["inherited"] == [f"{user}/.codex/skills/knit", f"{user}/.codex/agents/critic.toml"]
    shown = home.run("profile.show", "codex")
    assert f"input ${facts['price']['input']:g}" in shown and "hidden" not in shown
    plain = " ".join(home.run("profile.show", "plain").split())
    assert "Codex's default" in plain and "npm install -g @openai/codex" in plain
    assert "knit" not in plain


def test_what_codex_cannot_do_is_refused_or_shown_by_doctor(home, user):
    started = ["touch", str(user / "started")]
    home.profile("narrow", kind="codex", command=started, tools=["Read"])
    odd = {"model": "home-made", "compact_at": 50, "pass_env": ["OPENAI_API_KEY"]}
    home.profile("odd", kind="codex", command=started, **odd)
    home.card("x", assignee="narrow")
    home.step()

    assert "cannot be held to a list of `tools`" in home.why("x")["cause"]
    assert not (user / "started").exists()
    found = " ".join(home.attempt("doctor").out.split())
    for words in ("list of `tools`", "no known price", "`compact_at`", "name it CODEX_API_KEY"):
        assert words in found
    (user / ".codex").mkdir()
    (user / ".codex/config.toml").write_text("model = ")
    assert "config.toml cannot be read" in home.refusal("profile.show", "odd")
