"""Each stall, produced for real: `card.why` and the board name its cause and what helps."""

import re
import shutil

from hermit.system.machine import death_by
from tests.support.rig import TempHome, wait_for

SLEEP = "echo started; sleep 600"


def timeless(text):
    """On one line and without its spans of time, since the clock moves between two commands."""
    return re.sub(r"\b\d+[smh]\b", "a while", " ".join(text.split()))


def explained(home, id, code):
    """The reason, after checking that the board gives the same one."""
    why = home.why(id)
    assert why["code"] == code, why
    assert timeless(why["cause"])[:60] in timeless(home.run("board.show"))
    return why


def test_nothing_moves_because_no_watcher_runs(home):
    id = home.json("card.add", "Anything", "--run", "true")["id"]
    why = home.why(id)
    assert (why["code"], why["fix"]) == ("no_watcher", "hermit watcher.start")
    assert str(home.root) in why["cause"]
    assert "No watcher is running" in home.run("board.show")


def test_nothing_moves_because_the_home_is_paused(home):
    home.run("pause", "--reason", "lunch")
    home.card("job", run="true")
    home.until_idle()
    why = explained(home, "job", "paused")
    assert why["cause"] == f"{home.root} is paused by operator: lunch"
    assert why["fix"] == "hermit resume"
    home.run("resume")
    home.until_idle()
    assert home.folder("job") == "done"


def test_nothing_moves_because_another_clone_dispatches(home, user):
    home.git("clone", "--quiet", ".", str(user / "laptop"))
    with TempHome(user / "laptop") as clone:
        clone.card("job", run="true")
        clone.until_idle()
        why = explained(clone, "job", "other_dispatcher")
        assert str(clone.root) in why["cause"]
        assert why["fix"].endswith("hermit home.takeover")
        assert clone.outcomes("job") == []


def test_a_card_sits_in_todo_behind_the_parent_at_the_root_of_its_wait(home):
    home.card("root", "blocked", run="true")
    home.card("middle", run="true", parents=["root"])
    home.card("leaf", run="true", parents=["middle"])
    home.until_idle()
    why = explained(home, "leaf", "waiting_on_parent")
    assert why["cause"] == "waits for middle, and through it for root, which is in blocked/"
    assert why["fix"] == "hermit card.why root"


def test_a_card_sits_in_todo_for_a_profile_that_does_not_exist(home):
    home.card("job", run="true", assignee="shel")
    home.until_idle()
    why = explained(home, "job", "unknown_assignee")
    assert why["fix"] == "hermit card.assign job shell"
    home.run(*why["fix"].split()[1:])
    home.until_idle()
    assert home.folder("job") == "done"


def test_gave_up_lists_each_error_and_suspects_the_environment_if_they_match(home):
    home.card("same", run="echo no route to the database; exit 1")
    home.card("varied", run='echo x >> tries; echo "try $(wc -l < tries | tr -d " ")"; exit 1')
    home.card("once", run="exit 3", failure_limit=1)
    home.until_idle()
    assert home.why("once")["cause"] == "its one attempt ended as failed: exit 3"
    same, varied = explained(home, "same", "gave_up"), explained(home, "varied", "gave_up")
    assert same["cause"].endswith(
        "each as failed: exit 1: no route to the database. "
        "The errors match, so suspect the environment"
    )
    assert "(1) failed: exit 1: try 1 (2) failed: exit 1: try 2" in varied["cause"]
    assert "environment" not in varied["cause"]
    assert same["fix"].endswith("hermit card.unblock same")


def test_crashed_names_the_signal_and_the_retry_is_told(home):
    home.configure(retry_delay="1h")
    home.card("job", run='[ -e tried ] && exec cat "$HERMIT_BRIEF"; touch tried; kill -SEGV $$')
    watcher = home.start_watcher()
    home.wait_until_in("job", "ready")
    assert "killed by SIGSEGV" in explained(home, "job", "crashed")["cause"]
    home.run("card.move", "job", "ready")
    home.wait_until_in("job", "done")
    watcher.terminate()
    assert (
        "ended as crashed\nError:\n> killed by SIGSEGV"
        in home.json("card.runs", "job")[1]["summary"]
    )


def test_crashed_names_a_reboot(home):
    home.configure(retry_delay="1h")
    home.card("job", run=SLEEP)
    home.step()
    wait_for(home.workers)
    home.kill_everything()
    (mark,) = home.private.glob("runs/*/started")
    mark.write_text("the id of an earlier boot")
    home.step()
    assert "the machine was restarted" in explained(home, "job", "crashed")["cause"]


def test_stale_says_how_long_it_was_silent(home):
    home.configure(stale_after="0s", heartbeat_within="1s", retry_delay="1h")
    home.card("job", run=SLEEP)
    home.start_watcher()
    home.wait_until_in("job", "ready")
    why = explained(home, "job", "stale")
    assert why["cause"].startswith("silent for ")
    assert why["fix"].endswith("hermit card.log job")
    assert home.workers() == []


def test_blocked_gives_the_question_and_how_to_answer(home):
    home.script_profile(
        "asker",
        "grep -q '^> Postgres' && exec hermit worker.complete --summary used;"
        "hermit worker.block --reason 'which database?'",
    )
    home.card("job", assignee="asker")
    home.until_idle()
    why = explained(home, "job", "blocked")
    assert why["cause"] == "asker asks: which database?"
    assert why["fix"].startswith('hermit card.unblock job --reply "ANSWER"')
    assert "job: blocked, which database?" in home.subjects()
    home.run("card.unblock", "job", "--reply", "Postgres")
    home.until_idle()
    assert home.outcomes("job") == ["blocked", "completed"]


def test_a_block_loop_asks_for_a_rewrite(home):
    home.script_profile("asker", "hermit worker.block --reason 'which database?'")
    home.card("job", assignee="asker")
    home.until_idle()
    home.run("card.unblock", "job", "--reply", "any")
    home.until_idle()
    why = explained(home, "job", "block_loop_detected")
    assert "rewrite the card; unblocking again won't help" in why["fix"]
    assert home.folder("job") == "triage"
    assert "--force" in home.refusal("card.unblock", "job")
    home.run("card.edit", "job", "--body", "Use Postgres.")
    home.run("card.move", "job", "todo")
    assert home.folder("job") == "ready"


def test_a_protocol_violation_points_at_the_profile(home):
    home.script_profile("mute", "echo all done")
    home.card("job", assignee="mute")
    home.until_idle()
    why = explained(home, "job", "protocol_violation")
    assert why["fix"] == "change the profile, not the card: hermit profile.show mute"
    assert home.outcomes("job") == ["protocol_violation"] * 3


def test_timed_out_says_to_split_the_card_or_raise_the_limit(home):
    home.configure(retry_delay="1h")
    home.card("job", run=SLEEP, max_runtime="1s")
    home.start_watcher()
    home.wait_until_in("job", "ready")
    assert "split the card, or raise the limit" in explained(home, "job", "timed_out")["fix"]


def test_exit_75_rests_the_profile_and_is_not_charged_to_the_card(home):
    home.card("job", run="[ -e tried ] || { touch tried; echo busy; exit 75; }", failure_limit=1)
    home.until_idle()
    assert "shell is rate-limited" in explained(home, "job", "rate_limited")["cause"]
    home.run("profile.resume", "shell")
    home.until_idle()
    assert home.outcomes("job") == ["rate_limited", "completed"]
    home.assert_sound()


def test_a_worker_that_cannot_start_says_why(home, user):
    home.profile("ghost", kind="command", command=["no-such-program"])
    home.card("no-program", assignee="ghost")
    home.card("no-folder", run="true", workspace=str(user / "gone"))
    home.card("bad-program", assignee="garbled")
    home.profile("garbled", kind="command", command=[str(shutil.copy(__file__, user / "x"))])
    home.until_idle()
    assert "no-such-program was not found" in explained(home, "no-program", "gave_up")["cause"]
    assert "gone is not a directory" in explained(home, "no-folder", "gave_up")["cause"]
    assert home.outcomes("bad-program") == ["spawn_failed"] * 2


def test_a_program_that_is_killed_under_its_shell_has_crashed(home):
    home.card("job", run="sh -c 'kill -KILL $$'; exit $?", failure_limit=1)
    home.until_idle()
    (session,) = home.json("card.runs", "job")
    assert (session["outcome"], session["error"]) == ("crashed", "killed by SIGKILL (exit 137)")


def test_a_kill_while_the_kernel_frees_memory_is_named_so():
    assert death_by(9, memory_ran_out=True).endswith("while the machine was out of memory")
    assert death_by(11, memory_ran_out=True) == "killed by SIGSEGV"


def test_a_card_whose_worker_died_with_the_watcher_is_not_said_to_be_running(home):
    home.card("job", run=SLEEP)
    home.step()
    wait_for(home.workers)
    assert home.why("job")["code"] == "running"
    home.kill_everything()
    assert home.why("job")["code"] == "no_watcher"


def test_the_grandchild_of_a_cancelled_card_is_pointed_at_that_card(home):
    home.card("root", "archived")
    home.card("middle", run="true", parents=["root"])
    home.card("leaf", run="true", parents=["middle"])
    home.step()
    assert home.why("middle")["fix"] == "hermit card.unlink middle root"
    assert home.why("leaf")["fix"] == "hermit card.why root"
