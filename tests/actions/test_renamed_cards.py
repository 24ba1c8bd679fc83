"""A card's sessions follow it through renames, and a watcher that cannot commit says so."""

import subprocess
import sys

import pytest

from hermit.store.local.watcher_status import WatcherStatusFiles
from tests.support.hand_edits import Job, cards, change, step_until, step_until_in
from tests.support.rig import wait_for


def rename(home, old, new):
    file = home.file_of(old)
    return file.rename(file.with_name(f"{new}.yaml"))


def is_committed(home):
    return home.git("status", "--porcelain") == ""


def come_to_rest(home):
    def at_rest():
        # A reset can remove a live session's file while its worker is still being ended.
        running = [
            *home.root.glob("state/sessions/live/*.yaml"),
            *home.private.glob("runs/*/started"),
        ]
        return is_committed(home) and not running

    step_until(home, at_rest)


def break_and_rename(home):
    change(home.file_of("job"), "body: first", "body: a: b")
    return rename(home, "job", "task")


def assert_held(home, job, id):
    come_to_rest(home)
    assert (home.folder(id), len(job.pids)) == ("triage", 1)
    assert "rewound" in home.events(id)
    home.assert_sound()


# Renamed while it cannot be read


@pytest.mark.parametrize("mend", ["in place", "without its log", "under a third name"])
def test_a_finished_card_that_is_renamed_while_unreadable_keeps_its_log(home, mend):
    job = Job(home).start().finish()
    file = break_and_rename(home)
    come_to_rest(home)

    job.id = "task"
    change(file, "a: b", "mended")
    if mend == "without its log":
        file.write_text(job.text)
    elif mend == "under a third name":
        job.id = rename(home, "task", "third").stem
    come_to_rest(home)

    assert home.events(job.id) == ["created", "claimed", "completed", "renamed"]
    assert cards(home) == {job.id: "done"}
    job.assert_ran_once()


def test_a_card_that_is_mended_before_its_old_name_counts_as_deleted_goes_on(home):
    job = Job(home).start()
    (home.root / "board/running/job.yaml~").touch()  # which puts the deletion off
    file = break_and_rename(home)
    home.step()
    change(file, "a: b", "mended")
    (home.root / "board/running/job.yaml~").unlink()

    job.id = "task"
    job.finish().assert_ran_once()


def test_a_running_card_that_is_renamed_while_unreadable_is_held_once_mended(home):
    job = Job(home).start()
    file = break_and_rename(home)
    come_to_rest(home)
    job.let_go()
    change(file, "a: b", "mended")

    assert_held(home, job, "task")
    assert home.outcomes("task") == ["interrupted"]


def test_an_unreadable_copy_is_a_new_card_also_if_the_first_was_renamed(home):
    Job(home).start().finish()
    text = home.file_of("job").read_text()
    copy = home.write("board/triage/copy.yaml", text.replace("first", "a: b"))
    rename(home, "job", "task")
    come_to_rest(home)
    change(copy, "a: b", "mended")
    come_to_rest(home)

    assert (home.events("copy"), home.outcomes("task")) == (["created"], ["completed"])


# Going back to before a rename


def rename_and_run(home, *names):
    """The job, and the commit at which it waited under each name."""
    job, commits = Job(home).let_go(), []
    home.run("pause")
    job.save()
    for name in names:
        come_to_rest(home)
        commits.append(home.git("rev-parse", "HEAD"))
        job.id = rename(home, job.id, name).stem
    come_to_rest(home)
    home.run("resume")
    step_until_in(home, job.id, "done")
    return job, commits


def reset(home, commit):
    home.git("reset", "--hard", commit)
    home.run("resume")


@pytest.mark.parametrize("deleted", [False, True])
@pytest.mark.parametrize("names", [["task"], ["task", "third"]])
def test_a_reset_to_before_a_rename_holds_the_card_with_its_log(home, names, deleted):
    job, commits = rename_and_run(home, *names)
    if deleted:
        home.git("rm", home.file_of(job.id))
        home.git("commit", "-m", "Tidy")
        home.step()
    reset(home, commits[0])

    assert_held(home, job, "job")
    assert cards(home) == {"job": "triage"}
    assert home.events("job")[-4:] == ["claimed", "completed", "renamed", "rewound"]


def test_a_reset_to_before_a_rename_ends_the_worker_of_a_running_card(home):
    job = Job(home).start()
    rename(home, "job", "task")
    home.step()
    home.git("reset", "--hard", "HEAD~2")

    assert_held(home, job, "job")
    assert home.outcomes("job") == ["interrupted"]


def test_a_second_reset_to_another_of_its_names_holds_the_card_again(home):
    job, commits = rename_and_run(home, "task", "third")
    reset(home, commits[0])
    assert_held(home, job, "job")
    reset(home, commits[1])
    assert_held(home, job, "task")


def test_an_old_name_that_a_commit_brings_back_beside_the_new_is_held(home):
    job, commits = rename_and_run(home, "task")
    home.git("checkout", commits[0], "--", "board")
    home.git("commit", "-m", "Bring it back")

    assert_held(home, job, "job")
    assert (home.folder("task"), home.outcomes("task")) == ("done", ["completed"])


# Another program's commits

# It commits while it holds index.lock, as `git commit` does, and the next follows with no gap.
COMMITTER = """
import pathlib, subprocess, sys
git = ["git", "-c", "user.name=other", "-c", "user.email=other@example.invalid"]
while not pathlib.Path(sys.argv[1]).exists():
    pathlib.Path(".git/index.lock").touch()
    made = subprocess.check_output([*git, "commit-tree", "-pHEAD", "-mTick", "HEAD^{tree}"])
    subprocess.check_call([*git, "update-ref", "HEAD", made.strip()])
pathlib.Path(".git/index.lock").unlink()
"""


def test_a_program_that_commits_without_a_break_is_trouble_until_it_stops(home, user):
    def trouble():
        return getattr(WatcherStatusFiles(home.private).running(), "trouble", None)

    home.card("a", run="true")
    home.spawn(user / "enough", program=[sys.executable, "-c", COMMITTER], stdin=subprocess.DEVNULL)
    wait_for((home.root / ".git/index.lock").exists)
    home.start_watcher()
    assert "another program keeps committing" in wait_for(trouble)
    assert "another program keeps committing" in " ".join(home.run("board.show").split())

    (user / "enough").touch()
    home.wait_until_in("a", "done")
    wait_for(lambda: trouble() is None)
    assert home.outcomes("a") == ["completed"]
