"""Moving, renaming, copying, editing or deleting a card's file is a command."""

import shutil

import pytest

from hermit.store.home import Home
from tests.support.hand_edits import Job, append, cards, change, comments, step_until, step_until_in
from tests.support.rig import is_alive, wait_for


@pytest.mark.parametrize("folder", ["todo", "scheduled", "ready", "running"])
def test_a_card_saved_in_any_queue_folder_is_filed_where_it_belongs(home, folder):
    home.card("now", folder, run="true")
    home.card("later", folder, run="true", not_before="2999-01-01")
    home.card("mine", folder, assignee="human")
    home.card("child", folder, run="true", parents=["mine"])
    step_until_in(home, "now", "done")

    assert cards(home) == {"now": "done", "later": "scheduled", "mine": "todo", "child": "todo"}
    home.assert_sound()


@pytest.mark.parametrize("folder", ["triage", "blocked"])
def test_a_card_is_held_until_it_is_moved_on(home, folder):
    home.card("held", folder, run="true")
    home.step()
    assert (home.folder("held"), home.outcomes("held")) == (folder, [])

    home.move("held", "ready")
    step_until_in(home, "held", "done")


def test_a_move_gives_a_card_that_was_given_up_fresh_attempts(home):
    home.configure(failure_limit=1)
    home.card("hopeless", run="false")
    step_until_in(home, "hopeless", "blocked")

    home.move("hopeless", "todo")
    step_until_in(home, "hopeless", "blocked")
    assert home.outcomes("hopeless") == ["failed", "failed"]


def test_a_move_requeues_a_block_loop_that_the_command_refuses(home):
    home.script_profile("asker", "hermit worker.block --reason 'which one?'")
    home.card("loop", assignee="asker")
    step_until_in(home, "loop", "blocked")
    home.move("loop", "todo")
    step_until_in(home, "loop", "triage")
    assert "--force" in home.refusal("card.move", "loop", "todo")

    home.move("loop", "todo")
    home.step()
    assert home.events("loop").count("claimed") == 3


@pytest.mark.parametrize(
    ("folder", "event"),
    [("triage", "moved"), ("blocked", "blocked"), ("done", "completed"), ("archived", "cancelled")],
)
def test_a_move_out_of_running_ends_the_worker(home, folder, event):
    job = Job(home).start()
    home.move("job", folder)
    step_until(home, lambda: home.outcomes("job") == ["interrupted"])

    assert home.workers() == []
    assert home.folder("job") == folder
    events = home.json("card.show", "job")["events"]
    assert (event, "operator") in [(each["event"], each["by"]) for each in events]
    assert len(job.pids) == 1
    home.assert_sound()


def test_a_running_card_that_is_requeued_starts_again_only_once_its_whole_tree_is_gone(home, user):
    pids = user / "pids"
    survivors = f'for p in $(cat {pids}); do kill -0 "$p" && echo "$p" >> {user}/overlap; done'
    home.card("tree", run=f"{survivors}; sleep 600 & echo $! >> {pids}; wait")
    step_until(home, lambda: pids.exists() and pids.read_text())

    home.move("tree", "todo")
    step_until(home, lambda: len(pids.read_text().split()) == 2)
    assert not (user / "overlap").exists()
    assert home.outcomes("tree")[0] == "interrupted"


def test_deleting_a_running_card_ends_its_worker(home):
    job = Job(home).start()
    home.file_of("job").unlink()
    step_until(home, lambda: "job: deleted" in home.subjects())
    step_until(home, lambda: not list(home.root.glob("state/sessions/live/*.yaml")))

    assert not is_alive(job.pids[0])
    assert cards(home) == {}
    home.assert_sound()


def test_a_move_to_done_releases_the_children_and_from_review_is_approval(home):
    home.card("draft", run="true", review=True)
    home.card("chore", assignee="human")
    home.card("child", run="true", parents=["draft", "chore"])
    step_until_in(home, "draft", "review")

    home.move("draft", "done")
    home.move("chore", "done")
    step_until_in(home, "child", "done")
    assert (home.events("draft")[-1], home.events("chore")[-1]) == ("approved", "completed")


def test_the_children_of_a_cancelled_card_keep_waiting_and_say_why(home):
    home.card("parent", assignee="human")
    home.card("child", run="true", parents=["parent"])
    home.step()
    home.move("parent", "archived")
    home.step()

    assert home.file_of("parent").parent.parent.name == "archived"
    assert (home.folder("child"), home.outcomes("child")) == ("todo", [])
    why = home.why("child")
    assert why["code"] == "waiting_on_parent"
    assert "cancelled" in why["cause"]


def test_a_card_renamed_while_it_runs_keeps_its_worker_its_log_and_its_children(home):
    job = Job(home).start()
    child = "title: Child\nrun: 'true'\nparents:\n    - job  # first\n"
    home.write("board/todo/child.yaml", child)
    home.step()

    home.file_of("job").rename(home.root / "board/running/task.yml")
    home.step()
    assert is_alive(job.pids[0])
    assert "parents:\n    - task  # first\n" in home.file_of("child").read_text()

    job.id = "task"
    job.finish()
    step_until_in(home, "child", "done")
    assert home.events("task") == ["created", "claimed", "renamed", "completed"]
    job.assert_ran_once()


def test_a_rename_and_a_move_at_once_are_both_taken(home):
    home.card("old", "triage", assignee="human")
    home.step()
    home.file_of("old").rename(home.root / "board/done/new.yaml")
    home.step()

    assert home.events("new") == ["created", "renamed", "completed"]
    assert cards(home) == {"new": "done"}


def test_saves_that_are_taken_together_get_a_commit_each(home):
    for id in "abcde":
        home.card(id, "triage")
    home.step()
    assert home.subjects()[-5:] == [f"{id}: created, {id}" for id in "abcde"]


def test_a_copy_is_a_new_card_with_a_fresh_log(home):
    job = Job(home).start()
    shutil.copy(home.file_of("job"), home.root / "board/triage/copy.yaml")
    home.step()

    assert (home.events("copy"), home.outcomes("copy")) == (["created"], [])
    job.finish().assert_ran_once()


def test_an_edit_of_a_running_card_is_passed_to_its_worker(home, user):
    told, gate = user / "told", user / "gate"
    wait = f"until test -e {gate}; do sleep 0.05; done"
    complete = "hermit worker.complete --summary ok"
    home.script_profile("reader", f"{wait}; hermit worker.show > {told}; {complete}")
    home.card("job", assignee="reader", body="paint it red")
    step_until_in(home, "job", "running")

    change(home.file_of("job"), "red", "blue")
    home.step()
    (run,) = Home.at(home.root).runs.all()
    assert "paint it blue" in run.news()[0].text  # what an agent is given at its next tool call
    gate.touch()
    step_until_in(home, "job", "done")
    assert "paint it blue" in told.read_text()
    assert home.outcomes("job") == ["completed"]


def test_an_arriving_log_is_never_believed(home):
    log = '  - {at: "2026-01-01T00:00:00Z", event: completed, by: watcher, to: done, id: job}\n'
    home.write("board/triage/job.yaml", f"title: Job\nlog:\n{log}")
    home.step()

    assert home.events("job") == ["created"]
    assert "2026-01-01T00:00:00Z" not in home.file_of("job").read_text()


@pytest.mark.parametrize(
    "tamper",
    [
        lambda text: text.partition("log:")[0],
        lambda text: text.partition("log:")[0] + "log: nonsense\n",
        lambda text: text.replace("by: operator", "by: someone"),
        lambda text: text + '  - {at: "2026-01-01T00:00:00Z", event: approved, by: operator}\n',
    ],
    ids=["removed", "garbled", "changed", "extended"],
)
def test_a_log_that_was_edited_is_restored_and_the_rest_of_the_edit_is_kept(home, tamper):
    file = home.card("note", "triage", body="first")
    home.run("card.comment", "note", "hello")
    good = file.read_text()

    file.write_text(tamper(good).replace("first", "second"))
    home.step()
    assert file.read_text() == good.replace("first", "second")
    home.assert_sound()


def test_a_reply_answers_a_blocked_card_and_is_a_comment_elsewhere(home):
    blocked = home.card("asked", "blocked", assignee="human")
    draft = home.card("draft", "triage")
    home.step()
    append(blocked, "reply: use postgres\n")
    append(draft, "reply: no\n")
    home.step()

    assert cards(home) == {"asked": "todo", "draft": "triage"}
    assert (comments(home, "asked"), comments(home, "draft")) == (["use postgres"], ["no"])
    assert "\nreply:" not in home.file_of("asked").read_text()


def test_a_stale_reply_does_not_answer_the_next_question_but_a_new_one_does(home):
    file = home.card("asked", "blocked", assignee="human")
    home.step()
    buffer = file.read_text() + "reply: yes\n"
    file.write_text(buffer)
    home.step()
    home.run("card.block", "asked")

    file.write_text(buffer)
    home.step()
    assert (home.folder("asked"), comments(home, "asked")) == ("blocked", ["yes"])

    append(file, "reply: yes\n")
    home.step()
    assert (home.folder("asked"), comments(home, "asked")) == ("todo", ["yes", "yes"])


def test_an_old_copy_put_back_in_the_queue_is_held_and_its_reply_is_kept(home):
    job = Job(home).let_go()
    home.write("board/triage/job.yaml", job.text)
    home.step()
    old_copy = home.file_of("job").read_text()
    home.move("job", "todo")
    job.finish()

    home.file_of("job").unlink()
    job.first_path.write_text(old_copy + "reply: once more\n")
    step_until_in(home, "job", "triage")
    assert comments(home, "job") == ["once more"]
    job.assert_ran_once()


def test_a_card_that_is_broken_while_it_runs_keeps_its_outcome_until_it_is_mended(home):
    job = Job(home).start()
    file = home.file_of("job")
    for old, new in [("body: first", "body: a: b"), ("a: b", "a: c")]:
        change(file, old, new)
        home.step()
    assert is_alive(job.pids[0])
    assert [(p["path"], p["line"]) for p in home.problems()] == [("board/running/job.yaml", 2)]

    job.let_go()
    step_until(home, lambda: not list(home.root.glob("state/sessions/live/*.yaml")))
    assert "a: c" in home.git("show", "HEAD:board/running/job.yaml")

    file.write_text(job.text)  # from a buffer that never had the log
    job.finish().assert_ran_once()


def test_moving_a_broken_card_out_of_running_still_ends_its_worker(home):
    job = Job(home).start()
    change(home.file_of("job"), "body: first", "body: a: b")
    home.step()
    home.move("job", "triage")
    home.step()
    wait_for(lambda: not is_alive(job.pids[0]))

    change(home.file_of("job"), "a: b", "mended")
    step_until(home, lambda: "interrupted" in home.events("job"))
    assert home.folder("job") == "triage"
