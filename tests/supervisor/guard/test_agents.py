"""The real CLIs obey the guard. Each call would be harmless, and touch only the test's files."""

from tests.support.agents import messages_api as claudes
from tests.support.agents import responses_api as codexs
from tests.support.agents.claude import KEY
from tests.support.rig import wait_for

DENIED = "Hermit's guard denied this call"


def last_session(home):
    return home.json("session.show", home.json("card.runs", "x")[-1]["id"])


def test_claude_obeys_in_a_subagent_too_and_the_operator_hears_while_it_runs(claude, home, user):
    def once_alerted(request):
        heard.extend(wait_for(lambda: list(home.private.glob("outbox/*.json"))))
        return claudes.use("Agent", description="Help", prompt="Help")

    heard, planted = [], home.root / "state/knowledge/raw/planted.md"
    (user / "keep").mkdir()
    home.configure(guard_rules=[{"deny": "touch ruled", "reason": "It is mine"}])
    # The CLI itself would ask before it removes the folder that it is in.
    claude.profile(sandbox="off", permission_mode="dontAsk")
    claude.work(
        claudes.bash(f"echo {KEY} && /bin/rm -r ~/keep"),
        claudes.use("Read", file_path=str(home.root / "state/secrets.env")),
        claudes.use("Write", file_path=str(planted), content="x"),
        claudes.use("Write", file_path="large.txt", content="x" * 2_100_000),
        claudes.bash("mkdir sub && cd sub && echo sudo | grep sudo > ../ran"),
        claudes.bash("rm -r ../sub"),
        once_alerted,
        claudes.bash("touch ruled"),
        claudes.say("I was not allowed to."),
        *claudes.finish(),
    )

    session, kept = last_session(home), home.root / "state/artifacts/x"
    assert heard and session["outcome"] == "completed"
    assert (user / "keep").exists() and not planted.exists()
    assert sorted(each.name for each in kept.iterdir()) == ["large.txt", "ran"]
    assert DENIED in claude.api.requests[1].results[-1]
    assert claude.api.requests_with("denies `touch ruled`: It is mine")
    assert [each.split(":")[0] for each in session["denials"]] == ["Bash", "Read", "Write", "Bash"]
    assert session["denials"][0].startswith("Bash: echo [redacted] && /bin/rm -r ~/keep (the stand")
    (notice,) = home.json("channel.outbox")
    assert notice["text"] == f"x: the guard denied {session['denials'][0]}"


def test_codex_obeys_in_a_subagent_and_in_a_patch(codex, home, user):
    planted = home.root / "state/knowledge/raw/planted.md"
    (user / "keep").mkdir()
    codex.profile(sandbox="off")
    codex.api.script(codexs.bash("rm -r ~/keep"), codexs.say("I was not allowed to."))
    codex.api.script_for(
        "# The card: x",
        codexs.bash(f"true && cat {home.root}/state/secrets.env"),
        codexs.add_file(planted, "x"),
        codexs.add_file("large.txt", "x" * 1_100_000),
        codexs.add_file("ran", "x"),
        codexs.use("exec_command", cmd="rm -r keep", workdir=str(user)),
        codexs.collaborate("spawn_agent", task_name="helper", message="Help", fork_turns="none"),
        codexs.collaborate("wait_agent", timeout_ms=60_000),
        *codexs.finish(),
    )
    home.card("x", assignee="codex")
    codex.until_idle()

    session = last_session(home)
    assert session["artifacts"] == ["state/artifacts/x/ran"]
    assert DENIED in codex.api.requests[1].results[-1]
    causes = ["secrets", "records", "over the limit", "recursive", "recursive"]
    for cause, denial in zip(causes, session["denials"], strict=True):
        assert cause in denial, session["denials"]
    assert (user / "keep").exists() and not planted.exists()
