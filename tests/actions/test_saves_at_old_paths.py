"""An editor saves again at a path that its card has left. That is an edit, never a second run."""

import pytest

from tests.support.hand_edits import Job, append, cards, change, comments, in_history, step_until


def spin_offs(home):
    return sorted(home.root.glob("board/triage/*.yaml"))


def delete(home, id):
    home.file_of(id).unlink()
    step_until(home, lambda: f"{id}: deleted" in home.subjects())


def test_a_twin_edits_the_running_card_and_its_bytes_stay_in_history(home):
    job = Job(home).start()
    twin = job.text.replace("first", "'second'  # why") + "# a loose remark\n"
    job.first_path.write_text(twin)
    home.step()

    assert home.folder("job") == "running"
    assert home.file_of("job").read_text().startswith(twin.removesuffix("# a loose remark\n"))
    commit = home.git("log", "-1", "--format=%H", "--diff-filter=A", "--", job.first_path)
    assert home.git("show", f"{commit}:board/todo/job.yaml") + "\n" == twin
    job.finish().assert_ran_once()


def test_only_the_keys_that_the_twin_changed_go_into_the_card(home):
    buffer = "title: Job\nbody: first\nowner: me\ntags: [a]\n"
    old_path = home.write("board/triage/job.yaml", buffer)
    home.run("card.block", "job")
    change(home.file_of("job"), "body: first", "body: newer")
    home.step()

    old_path.write_text("title: Job\nbody: first\ntags: [a, b]\npriority: 3\n")
    home.step()
    assert home.folder("job") == "blocked"
    expected = "title: Job\nbody: newer\ntags: [a, b]\npriority: 3\nlog:\n"
    assert home.file_of("job").read_text().startswith(expected)


def test_an_edit_that_came_with_a_reply_can_be_taken_back_from_the_same_buffer(home):
    file = home.card("job", "blocked", assignee="human", body="first")
    home.step()
    buffer = file.read_text() + "reply: go on\n"
    for text in (buffer.replace("first", "second"), buffer):
        file.write_text(text)
        home.step()

    assert home.json("card.show", "job")["body"] == "first"
    assert (home.folder("job"), comments(home, "job")) == ("todo", ["go on"])


def test_a_twin_with_a_reply_unblocks_once(home):
    old_path = home.card("job", assignee="human")
    buffer = old_path.read_text() + "reply: use postgres\n"
    home.run("card.block", "job")
    old_path.write_text(buffer)
    home.step()
    assert home.folder("job") == "todo"

    home.run("card.block", "job")
    old_path.write_text(buffer)
    home.step()
    assert (home.folder("job"), comments(home, "job")) == ("blocked", ["use postgres"])


def test_a_reply_appended_to_an_old_path_reaches_the_card_and_removes_nothing(home):
    job = Job(home).start()
    append(job.first_path, "reply: hurry up\n")
    home.step()

    assert comments(home, "job") == ["hurry up"]
    assert home.file_of("job").read_text().startswith(job.text)
    job.finish().assert_ran_once()


def test_an_unchanged_twin_of_a_finished_card_comes_to_nothing(home):
    job = Job(home).save().finish()
    job.save()
    home.step()

    assert cards(home) == {"job": "done"}
    job.assert_ran_once()


def test_autosaves_over_a_finished_card_make_one_card_in_triage(home):
    job = Job(home).save().finish()
    finished = home.file_of("job").read_text()
    for body in ("second", "second thoughts", "second thoughts", "third"):
        job.first_path.write_text(job.text.replace("first", body))
        home.step()

    (new,) = spin_offs(home)
    assert new.read_text().startswith(job.text.replace("first", "third"))
    assert "job was already finished" in new.read_text()
    assert home.file_of("job").read_text() == finished
    job.assert_ran_once()


def test_a_reply_that_a_finished_card_has_had_is_not_given_to_the_new_card(home):
    file = home.card("job", "blocked", assignee="human", body="first")
    home.step()
    buffer = file.read_text() + "reply: go on\n"
    file.write_text(buffer)
    home.run("card.complete", "job")

    file.write_text(buffer.replace("first", "second"))
    home.step()
    (new,) = spin_offs(home)
    assert comments(home, new.stem) == []


@pytest.mark.parametrize("typos", [[], ["a: b", "a: c"]], ids=["readable", "unreadable at first"])
def test_autosaves_over_a_deleted_card_make_one_card_in_triage(home, typos):
    job = Job(home).save().finish()
    delete(home, "job")
    for body in (*typos, "second", "third"):
        job.first_path.write_text(job.text.replace("first", body))
        home.step()

    (new,) = spin_offs(home)
    assert cards(home) == {new.stem: "triage"}
    assert "body: third" in new.read_text()
    assert "job had been deleted" in new.read_text()
    assert len(job.pids) == 1
    home.assert_sound()


def test_a_save_under_the_old_name_edits_the_renamed_card(home):
    job = Job(home).start()
    home.file_of("job").rename(home.root / "board/running/task.yaml")
    home.step()
    job.first_path.write_text(job.text.replace("first", "second"))
    home.step()

    assert cards(home) == {"task": "running"}
    assert home.json("card.show", "task")["body"] == "second"
    job.id = "task"
    job.finish().assert_ran_once()


def test_an_unreadable_twin_is_committed_and_shown_and_goes_in_once_it_is_mended(home):
    job = Job(home).start()
    job.first_path.write_text(job.text.replace("first", "a: b"))
    home.step()
    assert [(p["path"], p["line"]) for p in home.problems()] == [("board/todo/job.yaml", 2)]
    assert in_history(home, "a: b")

    job.let_go()
    step_until(home, lambda: not list(home.root.glob("state/sessions/live/*.yaml")))
    change(job.first_path, "a: b", "second")
    job.finish().assert_ran_once()
    assert cards(home) == {"job": "done"}
    assert home.json("card.show", "job")["body"] == "second"


def test_removing_an_unreadable_twin_frees_the_card(home):
    job = Job(home).start()
    job.first_path.write_text("title: [")
    home.step()
    job.first_path.unlink()

    job.finish().assert_ran_once()
    assert home.problems() == []


def test_a_twin_of_a_broken_card_waits_until_the_card_is_mended(home):
    job = Job(home).start()
    real = home.file_of("job")
    append(real, "owner: a: b\n")
    home.step()
    job.first_path.write_text(job.text.replace("first", "second"))
    home.step()

    change(real, "a: b", "me")
    job.finish().assert_ran_once()
    assert "body: second" in home.file_of("job").read_text()
    assert "owner: me" in home.file_of("job").read_text()


def test_a_card_that_is_moved_while_it_has_a_twin_is_still_the_real_one(home):
    job = Job(home).start()
    real = home.file_of("job")
    job.first_path.write_text(job.text.replace("first", "second"))
    real.rename(home.root / "board/blocked/job.yaml")
    step_until(home, lambda: "interrupted" in home.events("job"))

    assert home.folder("job") == "blocked"
    assert home.json("card.show", "job")["body"] == "second"
    assert len(job.pids) == 1


def test_the_same_id_with_the_other_ending_is_a_twin(home):
    home.card("job", "triage", body="first")
    home.step()
    home.write("board/triage/job.yml", "title: job\nbody: second\n")
    home.step()

    assert home.file_of("job").name == "job.yaml"
    assert home.json("card.show", "job")["body"] == "second"


def test_a_merge_that_leaves_one_card_in_two_folders_is_healed_without_a_second_run(home):
    job = Job(home).let_go()
    home.write("board/triage/job.yaml", job.text)
    home.step()
    home.git("switch", "-c", "other")
    home.git("mv", "board/triage/job.yaml", "board/ready/job.yaml")
    home.git("commit", "-m", "Queue it")
    home.git("switch", "main")
    change(home.move("job", "todo"), "first", "second")
    job.finish()

    home.git("merge", "other", check=False)
    for branch, folder in (("main", "done"), ("other", "ready")):
        home.git("checkout", branch, "--", f"board/{folder}/job.yaml")
    home.git("commit", "-am", "Keep both")
    assert len(home.files_of("job")) == 2
    home.step()
    assert cards(home) == {"job": "done"}
    assert home.json("card.show", "job")["body"] == "second"
    job.assert_ran_once()
