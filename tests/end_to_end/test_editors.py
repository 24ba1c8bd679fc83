"""Real editors, slow writers and autosave, against a real watcher."""

import os
import shutil
import subprocess
import sys
import time
from datetime import timedelta

import pytest

from hermit.dispatch.dispatcher import plan_for
from hermit.store.home import Home
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock
from tests.support.hand_edits import Job, cards, comments, step_until, step_until_in
from tests.support.rig import is_alive, wait_for

sees_writers = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows writers")


class Editor:
    """A terminal editor, in a tmux server of its own."""

    def __init__(self, socket, command):
        self._tmux = ["tmux", "-S", socket, "-f", os.devnull]
        self._command = command

    def open(self, file):
        self.tmux("new-session", "-d", "-x", "200", "-y", "30", *self._command, file)
        wait_for(lambda: file.name in self.tmux("capture-pane", "-p"), "the editor to start")

    def tmux(self, *arguments):
        return subprocess.check_output([*self._tmux, *arguments], text=True)

    def close(self):
        subprocess.run([*self._tmux, "kill-server"], capture_output=True)

    def _text(self, text):
        self.tmux("send-keys", "-l", text)
        self.tmux("send-keys", "Enter")


class Vim(Editor):
    def save_with_first_line(self, line):
        self._text(f":call append(0, '{line}')")
        self._text(":w")


class Nano(Editor):
    def save_with_first_line(self, line):
        self.tmux("send-keys", "M-\\")
        self._text(line)
        self.tmux("send-keys", "C-s")


_VIM = ["vim", "-u", "NONE", "-N", "-i", "NONE", "--cmd", "set backupskip= laststatus=2"]
EDITORS = {
    "vim by rename": (Vim, [*_VIM, "--cmd", "set backupcopy=no"]),
    "vim in place": (Vim, [*_VIM, "--cmd", "set backupcopy=yes"]),
    "nano": (Nano, ["nano", "--ignorercfiles", "--locking"]),
}


@pytest.fixture(params=EDITORS)
def editor(request, user):
    kind, command = EDITORS[request.param]
    for program in ("tmux", command[0]):
        if not shutil.which(program):
            missing = pytest.fail if os.environ.get("CI") else pytest.skip
            missing(f"{program} is not installed")
    opened = kind(user / "tmux", command)
    yield opened
    opened.close()


def shown(home, id, words):
    """Wait until the watcher has committed the card with these words in it."""

    def committed():
        paths = home.git("grep", "-lF", words, "HEAD", "--", "board", check=False).splitlines()
        return any(f"/{id}" in path and "/todo/" not in path for path in paths)

    wait_for(committed, f"{id} to say {words}")


def test_an_editor_that_stays_open_through_a_cards_life_never_runs_it_twice(home, editor):
    job = Job(home).save()
    editor.open(job.first_path)
    home.start_watcher()
    wait_for(lambda: job.pids)

    editor.save_with_first_line("reply: hurry up")
    shown(home, "job.yaml", 'text: "hurry up"')
    wait_for(lambda: not job.first_path.exists())
    editor.save_with_first_line("owner: me")
    shown(home, "job.yaml", "owner: me")
    job.let_go()
    home.wait_until_in("job", "done")
    editor.save_with_first_line("due: friday")
    shown(home, "a-job-", "due: friday")

    assert sorted(cards(home).values()) == ["done", "triage"]
    assert comments(home, "job") == ["hurry up"]
    assert home.problems() == []
    wait_for(lambda: not (home.private / "transaction").exists())
    job.assert_ran_once()


def test_saving_a_running_card_in_an_editor_leaves_its_worker_alone(home, editor):
    job = Job(home).start()
    editor.open(home.file_of("job"))
    home.start_watcher()
    editor.save_with_first_line("owner: me")
    shown(home, "job.yaml", "owner: me")

    job.let_go()
    home.wait_until_in("job", "done")
    wait_for(lambda: not (home.private / "transaction").exists())
    job.assert_ran_once()


def seen_after(home, file, seconds):
    """The home as the watcher would see it this long after the file last changed."""
    with Index(Home.at(home.root)) as index:
        snapshot = index.snapshot()
        age = timedelta(seconds=time.time() - file.stat().st_ctime)
        return HomeState(index, snapshot, clock() - age + timedelta(seconds=seconds))


def test_typing_with_autosave_every_second_runs_only_the_whole_command(home, user):
    home.configure(settle="1h")
    home.start_watcher()
    text = f"title: Typing\nrun: echo whole >> {user}/ran"
    for end in (13, 23, 29, len(text) - 2, len(text)):
        file = home.write("board/todo/typing.yaml", text[:end])
        time.sleep(1)  # the pace of the typing, not a wait for anything
        assert file.read_text() == text[:end]
    assert home.git("log", "--", file) == ""

    home.write("state/config.yaml", "settle: 1s\n")
    home.wait_until_in("typing", "done")
    assert (user / "ran").read_text() == "whole\n"
    assert not (user / "r").exists()


def test_each_save_starts_the_countdown_again_and_the_board_shows_it(home):
    home.configure(settle="10m")
    file = home.card("typing", run="true")
    os.utime(file, (time.time() - 590,) * 2)
    file.write_text(file.read_text() + "body: more\n")
    home.start_watcher()

    assert home.why("typing")["code"] == "settling"
    assert "10m" in home.why("typing")["cause"]
    assert "10m" in home.run("board.show")
    takes_at = seen_after(home, file, 0).board.card_edits["typing"].takes_at
    assert takes_at.timestamp() == pytest.approx(file.stat().st_mtime + 600, abs=0.01)


def test_a_ready_card_does_not_start_while_it_or_its_twin_or_its_profile_is_typed_in(home):
    home.script_profile("mine", "true")
    home.configure(max_workers=0)
    for id in ("edited", "twinned", "free"):
        home.card(id, run="true")
    home.card("profiled", assignee="mine")
    home.step()
    home.write("state/config.yaml", "settle: 1h\n")
    home.git("commit", "-am", "Allow workers")

    home.card("edited", "ready", run="tru")
    home.card("twinned", "todo", run="tru")
    file = home.script_profile("mine", "tru")
    assert plan_for(seen_after(home, file, 1)).claims == ["free"]


def test_moves_and_commands_do_not_wait_for_settle(home):
    home.card("moved", "triage", run="true")
    home.configure(settle="1h")
    home.start_watcher()
    home.move("moved", "todo")
    added = home.json("card.add", "Added", "--run", "true")["id"]

    home.wait_until_in("moved", "done")
    home.wait_until_in(added, "done")


@sees_writers
def test_a_slow_writer_is_waited_for_however_long_it_is_quiet(home, user):
    with open(home.root / "board/todo/slow.yaml", "w") as file:
        file.write("title: Slow\nrun: echo half")
        file.flush()
        home.step()
        assert (home.folder("slow"), home.git("log", "--", file.name)) == ("todo", "")
        file.write(" and the rest\n")
    step_until_in(home, "slow", "done")

    assert [run["summary"] for run in home.json("card.runs", "slow")] == ["half and the rest"]


def test_a_file_counts_as_deleted_after_two_seconds(home):
    file = home.card("gone", "triage")
    home.step()
    file.unlink()

    change = seen_after(home, file.parent, 0.1).cards.changes["gone"]
    assert change.takes_at.timestamp() == pytest.approx(file.parent.stat().st_ctime + 2, abs=0.01)
    step_until(home, lambda: "gone: deleted" in home.subjects())


def test_the_deletion_of_a_whole_folder_is_committed(home):
    file = home.write("state/knowledge/raw/old/note.md", "A note.")
    home.step()
    shutil.rmtree(file.parent)
    home.until_idle()

    assert home.subjects()[-1] == "state/knowledge/raw/old/note.md: deleted"
    home.assert_sound()


def test_a_running_card_that_is_renamed_away_to_be_saved_is_not_deleted(home):
    job = Job(home).start()
    file = home.file_of("job")
    backup = file.rename(f"{file}~")
    home.step()
    file.write_text("owner: me\n" + backup.read_text())
    backup.unlink()
    home.step()

    assert is_alive(job.pids[0])
    job.finish().assert_ran_once()
