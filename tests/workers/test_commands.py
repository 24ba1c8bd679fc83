"""Workers of kind `command`, and what they can say with `hermit worker.*`."""

import pytest

from tests.support.held_session import Held
from tests.support.rig import run_here


def test_any_program_reads_its_brief_and_completes_with_hermit_on_its_path(home):
    script = 'hermit worker.complete --summary "$HERMIT_CARD, $HERMIT_MODEL: $(grep ^Make)"'
    home.script_profile("bot", script, model="small", env={"PATH": "/usr/bin:/bin"})
    home.card("x", assignee="bot", body="Make it $(blue)")
    home.until_idle()

    (session,) = home.json("card.runs", "x")
    assert (session["outcome"], session["summary"]) == ("completed", "x, small: Make it $(blue)")
    home.assert_sound()


def test_a_worker_gets_only_the_variables_that_its_profile_names(home, user, monkeypatch):
    monkeypatch.setenv("OF_THE_WATCHER", "watcher's value")
    monkeypatch.setenv("UNNAMED", "x")
    home.write("state/secrets.env", "NAMED_SECRET='a secret value'\nOTHER_SECRET=another\n")
    script = 'env > ~/env; hermit worker.complete --summary "it is $NAMED_SECRET"'
    passed = ["NAMED_SECRET", "OF_THE_WATCHER"]
    home.script_profile("bot", script, pass_env=passed, env={"PLAIN": "1"})
    home.card("x", assignee="bot")
    home.until_idle()

    env = dict(line.split("=", 1) for line in (user / "env").read_text().splitlines())
    assert (env["NAMED_SECRET"], env["OF_THE_WATCHER"]) == ("a secret value", "watcher's value")
    assert not env.keys() & {"UNNAMED", "OTHER_SECRET"}
    set_by_the_shell = {"PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE"}
    shown = set(home.json("profile.show", "bot")["environment"])
    assert shown - set_by_the_shell == env.keys() - set_by_the_shell
    assert home.json("card.runs", "x")[0]["summary"] == "it is [redacted]"
    assert "a secret value" not in home.git("log", "--patch")


def test_an_answer_takes_effect_at_the_exit_and_cannot_be_changed(home, worker):
    worker.run("worker.complete", "--summary", "first")
    worker.run("worker.complete", "--summary", "first")
    assert "already called complete" in worker.refusal("worker.block", "--reason", "on reflection")
    home.step()
    assert home.folder("x") == "running"

    assert worker.exit()["summary"] == "first"
    assert home.folder("x") == "done"
    assert "the session may be over" in worker.refusal("worker.heartbeat")


def test_a_worker_can_wait_for_a_card_that_it_created(home, worker):
    needed = worker.run("worker.create", "Sign it", "--assignee", "human")
    worker.run("worker.block", "--reason", "It is not signed", "--wait-for", needed)
    worker.exit()
    assert (home.folder("x"), home.why("x")["code"]) == ("todo", "waiting_on_parent")

    home.run("card.complete", needed, "--summary", "Signed in blue")
    assert "> Signed in blue" in Held(home, "x").brief


def test_a_question_marked_as_a_repeat_is_a_loop_whatever_its_words(home, worker):
    worker.run("worker.block", "--reason", "Which database?")
    worker.exit()
    home.run("card.unblock", "x", "--reply", "Any")
    again = Held(home, "x")
    assert "Your last question was:\n> Which database?" in again.brief
    again.run("worker.block", "--reason", "Postgres or not?", "--repeat")
    again.exit()

    assert home.why("x")["code"] == "block_loop_detected"


def test_notes_go_into_the_session_and_commit_nothing(home, worker):
    commits = home.subjects()
    worker.run("worker.heartbeat")
    worker.run("worker.heartbeat", "--note", "a third done")
    worker.run("worker.note", "half done")
    for kind in ("finding", "blocker", "Lesson"):
        worker.run("worker.note", f"a {kind}", "--kind", kind)
    home.step()
    assert home.subjects() == commits
    assert "half done" in home.why("x")["cause"]

    session = worker.exit()
    notes = [session[key] for key in ("progress", "findings", "blockers", "lessons")]
    assert notes == [["a third done", "half done"], ["a finding"], ["a blocker"], ["a Lesson"]]


def test_a_worker_reads_its_card_as_it_is_now_and_comments_as_itself(home, worker):
    home.run("card.edit", "x", "--body", "Now in blue")
    worker.run("worker.comment", "Blue it is")

    assert "Now in blue" in worker.run("worker.show")
    assert "> Blue it is" in worker.json("worker.show")["text"]
    assert home.git("log", "-1", "--format=%an") == "bot"


def test_bad_arguments_are_refused_in_a_line_and_change_nothing(home, worker):
    commits = home.subjects()
    refusals = {
        ("worker.complete", "--summary", " "): "complete needs `summary`",
        ("worker.complete", "--summary", "x" * 20_001): "put the rest in a file",
        ("worker.note", "text", "--kind", "musing"): "one of progress, finding",
        ("worker.create", "Title", "--priority", "high"): "must be a whole number",
        ("worker.create", "Title", "--parent", "nowhere"): "there is no card 'nowhere'",
        ("worker.comment", "text", "--card", "../x"): "there is no card",
    }
    for command, words in refusals.items():
        assert words in worker.refusal(*command)
    assert home.subjects() == commits
    assert worker.exit()["outcome"] == "protocol_violation"


def test_a_worker_whose_card_was_moved_can_no_longer_change_the_board(home, worker):
    home.move("x", "blocked")
    assert "not running under this session" in worker.refusal("worker.create", "More")
    assert [card["id"] for card in home.json("board.show")["cards"]] == ["x"]


@pytest.mark.parametrize(
    "command",
    [
        "show",
        "heartbeat",
        "complete text",
        "block text",
        "note text",
        "comment text",
        "create text",
        "link one another",
        "attach file",
    ],
)
def test_worker_commands_are_refused_outside_a_session(user, command):
    result = run_here(*f"worker.{command}".split())
    assert result.status == 1 and "works only inside a session" in result.err


def test_a_question_keeps_its_lines_and_its_end(home):
    question = "Two ways:\n\n1. Keep it\n    x = 1\n" + "word " * 500 + "the end"
    home.script_profile("asker", f"hermit worker.block --reason '{question}' --option Keep")
    home.card("job", assignee="asker")
    home.until_idle()
    assert home.json("card.show", "job")["events"][-1]["text"] == question
    why = home.run("card.why", "job")
    assert "asks: Two ways:\n\n1. Keep it\n    x = 1\n" in why
    assert "the end\nIt offers these answers:\n  - Keep\n" in why
    assert max(map(len, why.splitlines())) <= 80
    assert "\n1. Keep it" not in home.run("report.brief")
