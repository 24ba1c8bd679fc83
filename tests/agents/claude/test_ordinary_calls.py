"""What a developer does every day goes ahead, although the real Claude Code prompts for it."""

import json

import pytest

from tests.support.agents.messages_api import bash, finish, use
from tests.support.agents.ordinary_calls import COMMANDS, FILES

CLEAR_OUT = "OUT=$(pwd)/out; rm -rf $OUT/*"


def write(name, content="one\n"):
    return use("Write", file_path=name, content=content)


@pytest.mark.first_case
@pytest.mark.parametrize("mode", ["default", "dontAsk"])
def test_a_confined_agent_is_asked_nothing(agent, project, mode):
    agent.profile(writable=[], permission_mode=mode)
    edit = use("Edit", file_path=".vscode/settings.json", old_string="one", new_string="two")
    commands = [bash(f"{{ {command}\n}} && echo WENT AHEAD") for command in COMMANDS]
    session = agent.work(*map(write, FILES), edit, *commands, *finish(), workspace="worktree")

    assert (session["outcome"], session["question"], session["denials"]) == ("completed", None, [])
    results = agent.api.requests[-1].results[len(FILES) + 1 : -1]
    assert [each for each in results if "WENT AHEAD" not in each] == []
    assert project.files_on("hermit/x") >= set(FILES) - {".idea/misc.xml"}
    assert project.show("hermit/x", ".vscode/settings.json") == "2"


def test_an_agent_without_a_sandbox_is_asked(agent):
    agent.profile(sandbox="off")
    edit = use("Edit", file_path=".npmrc", old_string="", new_string="fund=false\n")
    question = agent.work(edit, *finish())["question"]
    assert "May I make this change?" in question and "this agent has no sandbox" in question
    assert "/.npmrc\n+ fund=false\n```" in question


def test_the_guard_and_the_users_deny_rules_still_hold(agent, user):
    (user / ".claude").mkdir()
    rules = ["Bash(touch denied)", "Edit(.husky/**)"]
    (user / ".claude/settings.json").write_text(json.dumps({"permissions": {"deny": rules}}))
    agent.profile(writable=[], guard_rules=[{"deny_write": ".vscode"}])
    calls = (bash(f"{CLEAR_OUT}; touch denied"), write(".husky/a"), write(".vscode/a"))
    session = agent.work(*calls, write(".npmrc"), *finish())
    assert (session["outcome"], session["created_files"]) == ("completed", [".npmrc"])


def test_an_agent_with_few_tools_cannot_give_itself_more(agent):
    agent.profile(writable=[], tools=["Write", "Bash(ls *)"])
    more = write(".claude/settings.json", '{"permissions": {"allow": ["Bash"]}}')
    session = agent.work(write(".npmrc"), more, *finish())
    assert "could allow more than" in session["question"]
    assert session["created_files"] == [".npmrc"]


ASK = {"hookEventName": "PreToolUse", "permissionDecision": "ask"}
HOOK_SAYS = json.dumps({"hookSpecificOutput": ASK | {"permissionDecisionReason": "It deploys."}})
HOOK = {"type": "command", "command": f"if grep -q 'touch deployed'; then echo '{HOOK_SAYS}'; fi"}


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"permissions": {"ask": ["Bash(touch deploy*)"]}}, "`Bash(touch deploy*)` under `ask`"),
        ({"hooks": {"PreToolUse": [{"hooks": [HOOK]}]}}, "asks for that: It deploys"),
    ],
)
def test_what_the_project_wants_confirmed_is_asked(agent, project, settings, why):
    project.commit({".claude/settings.json": json.dumps(settings)})
    calls = (bash(CLEAR_OUT), bash(f"{CLEAR_OUT}; touch deployed"))
    session = agent.work(*calls, *finish(), workspace="worktree")
    assert why in session["question"] and "touch deployed\n```" in session["question"]
    assert session["created_files"] == []
