"""The real Claude Code's first request for a card is small, and other cards share most of it."""

import pytest

from tests.support.agents.messages_api import board, finish, say, use
from tests.support.project import brief_of
from tests.support.user_settings import save
from tests.support.web.server import Served
from tools.bench.tokens import first_requests, size_of


def system_prompt(request):
    return "\n".join(block["text"] for block in request.body["system"])


def skill(name):
    return f"---\nname: {name}\ndescription: Our own way to {name}\n---\nDo {name} our way.\n"


@pytest.mark.long
def test_it_is_smaller_than_that_of_the_bare_cli(enclosure, agent, project):
    card, bare = (size_of(*each) for each in first_requests(enclosure, agent))
    assert card.whole / bare.whole <= 0.75
    assert card.unshared / bare.unshared <= 0.65


def test_the_operators_words_go_in_the_cached_system_prompt_and_the_hits_are_shown(
    agent, home, user
):
    home.write("state/OPERATOR.md", "Never use tabs.\n")
    home.write("state/MEMORY.md", "- The operator lives by the sea.\n")
    home.write("state/knowledge/compiled/tides.md", "The tide turns twice a day.\n")
    agent.profile(instructions="Answer in rhyme.")
    session = agent.work(*finish(), title="Count the gulls")

    request, brief = agent.api.requests[0], brief_of(home, user, session)
    for words in ("Never use tabs.", "Answer in rhyme.", "# How to end"):
        assert words in system_prompt(request) and request.text.count(words) == 1 and words in brief
    for words in ("lives by the sea", "tides.md", "Count the gulls"):
        assert words in request.text and words not in system_prompt(request)
    assert session["cache_hit_rate"] == 0.7143  # the stand-in reports 3,000 of 4,200
    assert "71% cache hits" in home.run("card.runs", "x")
    assert "71% cache hits" in Served(home).page("/card?id=x")
    assert ">71%<" in Served(home).page("/cost")


@pytest.mark.long
def test_a_resumed_conversation_is_told_the_operators_newest_notes(agent, home):
    asked = agent.work(board("block", reason="Which?"), say("Asked."), *finish())
    home.write("state/OPERATOR.md", "Never use tabs.\n")
    home.run("card.unblock", "x", "--reply", "The first")
    agent.until_idle()

    assert home.json("card.runs", "x")[-1]["resumes"] == asked["id"]
    assert "Never use tabs." in agent.api.requests[-1].text
    assert "# How to end" in system_prompt(agent.api.requests[-1])


def test_only_the_clis_own_skills_lose_their_descriptions(agent, home, project):
    project.commit(
        {
            ".claude/skills/code-review/SKILL.md": skill("code-review"),
            ".claude/commands/loop.md": skill("loop"),
            ".claude/settings.json": '{"skillOverrides": {"claude-api": "off"}}',
        }
    )
    home.write("state/skills/update-config/SKILL.md", skill("update-config"))
    agent.work(use("Skill", skill="dataviz"), *finish(), workspace="worktree")

    first, second, *_ = agent.api.requests
    for name in ("code-review", "loop", "update-config"):
        assert f"{name}: Our own way to {name}" in first.text
    assert "\n- dataviz\n" in first.text and "- claude-api" not in first.text
    assert "palette" not in first.text and "palette" in second.text


@pytest.mark.long
def test_an_inherited_skill_keeps_its_description(agent, user):
    save(user / ".claude/skills/dataviz/SKILL.md", skill("dataviz"))
    agent.profile(inherit=["skills"])
    agent.work(*finish())
    assert "user:dataviz: Our own way to dataviz" in agent.api.requests[0].text


@pytest.mark.long
def test_a_profile_can_have_back_all_that_is_left_out(agent, project):
    switches = {"CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "0", "CLAUDE_CODE_DISABLE_AGENT_VIEW": "0"}
    agent.profile(
        name_only_skills=[], tools=["Bash", "Agent", "Skill", "AskUserQuestion"], env=switches
    )
    options = [{"label": name, "description": name} for name in ("Red", "Blue")]
    question = {"question": "Which?", "header": "Colour", "options": options, "multiSelect": False}
    session = agent.work(use("AskUserQuestion", questions=[question]), workspace="worktree")

    text = agent.api.requests[0].text
    assert "- dataviz: " in text and "Current branch: hermit/x" in text and "\n- claude: " in text
    assert (session["outcome"], session["options"]) == ("blocked", ["Red", "Blue"])
