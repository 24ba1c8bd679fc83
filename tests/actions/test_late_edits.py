"""What the operator says is never passed over in silence, and never taken back by an old buffer."""

import pytest

from tests.support.rig import wait_for


def start(home, user, **fields):
    home.card("job", run=f"until [ -e {user}/go ]; do sleep 0.05; done; echo old", **fields)
    home.step()
    wait_for(home.workers)


def finish(home, user):
    (user / "go").touch()
    home.until_idle()


def test_a_check_that_was_added_during_the_run_holds_the_card_in_review(home, user):
    start(home, user)
    home.run("card.edit", "job", "--verify", "false")
    finish(home, user)
    assert home.folder("job") == "review"
    assert home.why("job")["cause"].startswith("its `verify` changed while it ran")


def test_the_log_says_when_a_shell_card_changed_during_its_run(home, user):
    start(home, user)
    home.run("card.edit", "job", "--run", "echo new")
    finish(home, user)
    assert home.subjects()[-1] == "job: completed, old (the card changed while it ran)"
    assert home.outcomes("job") == ["completed"]


def test_an_old_buffer_does_not_take_back_what_commands_did(home):
    home.card("gate", assignee="human")
    home.card("other", "triage")
    typed = home.card("job", run="true", parents=["gate"]).read_text()
    home.step()
    home.run("card.link", "job", "other")
    home.run("card.edit", "job", "--priority", "3", "--body", "by command")

    home.write("board/todo/job.yaml", typed + "body: by hand\n")
    home.step()
    card = home.json("card.show", "job")
    assert (card["parents"], card["priority"]) == (["gate", "other"], 3)
    assert card["body"] == "by hand"
    home.assert_sound()


def test_a_fresh_buffer_can_take_back_what_a_command_did(home):
    home.card("other", "triage")
    home.card("job", assignee="human")
    home.step()
    home.run("card.link", "job", "other")
    file = home.file_of("job")
    file.write_text(file.read_text().replace("parents: [other]\n", ""))
    home.step()
    assert home.json("card.show", "job")["parents"] == []


def test_saving_the_first_text_again_does_not_rerun_a_card_that_waits_for_another(home):
    home.card("human-task", assignee="human")
    typed = home.card("job", run="hermit worker.block --reason later --wait-for hum").read_text()
    home.until_idle()
    home.write("board/todo/job.yaml", typed)
    home.until_idle()
    assert home.json("card.show", "job")["parents"] == ["human-task"]
    assert (home.folder("job"), home.outcomes("job")) == ("todo", ["blocked"])


def test_children_read_both_the_workers_summary_and_the_operators(home):
    home.card("parent", run="echo by the worker", review=True)
    home.card("child", run='grep "^>" "$HERMIT_BRIEF"', parents=["parent"])
    home.until_idle()
    home.run("card.complete", "parent", "--summary", "by the operator")
    home.until_idle()
    told = home.json("card.runs", "child")[0]["summary"]
    assert "> by the worker" in told and "> by the operator" in told


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_operators_notes_read_the_same_however_they_were_saved(home, encoding):
    home.write("state/OPERATOR.md", "Café\r\nNever push.\r\n".encode(encoding))
    home.step()
    assert home.json("profile.show", "claude")["operator_notes"] == "Café\nNever push."
    assert home.problems() == []


def test_operators_notes_that_cannot_be_decoded_are_a_problem(home):
    home.write("state/OPERATOR.md", "Never push.\nCafé\n".encode("cp1252"))
    home.step()
    (problem,) = home.problems()
    assert (problem["path"], problem["line"]) == ("state/OPERATOR.md", 2)


def test_a_half_typed_config_does_not_decide_an_outcome(home, user):
    home.card("job", run=f"until [ -e {user}/go ]; do sleep 0.05; done; [ -e x ] || ! touch x")
    home.step()
    home.write("state/config.yaml", "retry_delay: 0s\nfailure_limit: 1")
    (user / "go").touch()
    wait_for(lambda: not home.supervisors())
    home.step(settle=3600)
    home.write("state/config.yaml", "retry_delay: 0s\nfailure_limit: 10\n")
    home.until_idle()
    assert home.outcomes("job") == ["failed", "completed"]


@pytest.mark.parametrize("typed", ["  reply: go\n", "    reply: go\n", "  - reply: go\n"])
def test_a_reply_that_an_editor_indented_into_the_log_is_a_problem_that_says_so(home, typed):
    home.card("job", "blocked", run="true")
    home.step()
    file = home.file_of("job")
    file.write_text(file.read_text() + typed)
    home.step()
    (problem,) = home.problems()
    assert problem["line"] == len(file.read_text().splitlines())
    assert "start `reply:` in the first column" in problem["message"]
