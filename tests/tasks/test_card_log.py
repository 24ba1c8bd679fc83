"""card.log: what a worker printed."""

import json
import subprocess
from contextlib import closing

import pytest

from hermit.model.secrets.redaction import Redactor
from hermit.supervisor import output
from hermit.views.worker_output import LogReader
from tests.support.rig import PATIENCE

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def log(user):
    return user / "output.log"


def test_the_latest_or_a_named_session_is_shown_without_control_characters(home):
    first = r"printf '\033[31mred\033[0m\007 10%%\r20%%\n\377'; exit 1"
    home.card("a", run=f"test -e mark || {{ touch mark; {first}; }}; echo second")
    home.card("idle", "triage")
    home.until_idle()
    earlier, later = (run["id"] for run in home.json("card.runs", "a"))
    assert home.json("card.log", "a") == {"session": later, "output": "second\n"}
    assert home.run("card.log", "a", "--session", earlier[-5:]) == "red 10%\n20%\n\ufffd\n"
    assert home.run("card.log", "a", "--follow") == "second\n"
    assert home.attempt("card.log", "idle") == (0, "", "[hermit] idle has not run yet\n")


def test_the_rotated_part_comes_first(home):
    home.card("a", run="echo start; yes 123456789 | head -c 9000000; echo end")
    home.until_idle()
    assert home.run("card.log", "a") == "start\n" + "123456789\n" * 900_000 + "end\n"


@pytest.mark.parametrize("writes_between_reads", [1, 2, 3, 4])
def test_a_reader_misses_and_repeats_nothing_across_rotations(
    log, monkeypatch, writes_between_reads
):
    monkeypatch.setattr(output, "LOG_PART_BYTES", 8)
    writer, read = output.Output(str(log), Redactor([])), ""
    with closing(LogReader(log, Redactor([]))) as reader:
        for number in range(24):
            writer.write(b"%03d\n" % number)
            if (number + 1) % writes_between_reads == 0:
                read += "".join(reader.read())
    assert read == "".join(f"{number:03}\n" for number in range(24))


def test_a_character_or_an_escape_that_is_split_between_writes_is_read_whole(log):
    read = ""
    with closing(LogReader(log, Redactor([]))) as reader, open(log, "wb", buffering=0) as file:
        for byte in "é\x1b[1;31m日\x1b]0;title\x07\r\nx".encode():
            file.write(bytes([byte]))
            read += "".join(reader.read())
    assert read == "é日\nx"


def test_following_goes_on_into_a_retry_and_ends_with_the_card(home, user):
    wait = f"until test -e {user}/go; do sleep 0.05; done"
    home.card("a", run=f"test -e mark || {{ touch mark; echo one; {wait}; exit 1; }}; echo two")
    home.start_watcher()
    follower = home.spawn("card.log", "a", "--follow", **PIPES)
    assert follower.stdout.readline() == "one\n"
    (user / "go").touch()
    rest, remarks = follower.communicate(timeout=PATIENCE)
    assert (follower.returncode, rest) == (0, "two\n")
    assert "next session" in remarks
    assert "a is in done/" in remarks


def test_following_ends_with_the_worker_when_no_watcher_would_go_on(home, user):
    home.card("a", run=f"echo one; until test -e {user}/go; do sleep 0.05; done; exit 1")
    home.step()
    follower = home.spawn("card.log", "a", "--follow", "--json", **PIPES)
    assert json.loads(follower.stdout.readline())["output"] == "one\n"
    (user / "go").touch()
    assert follower.wait(PATIENCE) == 0
