"""The real Codex refuses nothing that a developer does every day."""

import pytest

from tests.support.agents.ordinary_calls import COMMANDS, FILES
from tests.support.agents.responses_api import add_file, bash, finish


def test_dotfiles_and_everyday_commands_go_ahead(agent, project):
    agent.profile(writable=[])
    names = [*FILES, ".codex/config.toml", ".agents/notes.md"]
    files = [add_file(name, "# two") for name in names]
    plain = ["rm -rf build", "rm -f x.o", "git reset --hard", "git clean -fd"]
    commands = [bash(f"{{ {command}\n}} && echo WENT AHEAD") for command in COMMANDS]
    commands += [bash(f"{command} && echo WENT AHEAD") for command in plain]
    session = agent.work(*files, *commands, *finish(), workspace="worktree")

    assert (session["outcome"], session["denials"]) == ("completed", [])
    results = agent.api.requests[-1].results[len(files) : -1]
    assert [each for each in results if "WENT AHEAD" not in each or "Rejected" in each] == []
    assert project.files_on("hermit/x") >= set(names) - {".idea/misc.xml"}


@pytest.mark.parametrize(("sandbox", "left"), [("on", ["kept"]), ("off", ["kept", "old"])])
def test_only_in_the_sandbox_and_never_against_the_users_rule(agent, user, sandbox, left):
    (user / ".codex/rules").mkdir(parents=True)
    rule = 'prefix_rule(pattern=["rm", "-f", "kept"], decision="prompt")\n'
    (user / ".codex/rules/own.rules").write_text(rule)
    agent.profile(sandbox=sandbox)
    session = agent.work(bash("touch kept old"), bash("rm -f old"), bash("rm -f kept"), *finish())
    assert (session["outcome"], session["created_files"]) == ("completed", left)
    assert ("without `-f`" in agent.api.requests[-1].results[1]) == (sandbox == "off")
