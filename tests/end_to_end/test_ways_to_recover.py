"""Whatever stops a home or a card has a way on, and a true message."""

import os
import shlex
import shutil
import subprocess
from datetime import timedelta

import pytest

from hermit.heartbeat.alerts import has_changed
from hermit.model.cards.events import EventType
from hermit.model.rules.pause import profile_pause_after
from hermit.model.sessions.session import Session
from hermit.store.home import Home
from hermit.store.layout import MAX_RECORD_BYTES
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from hermit.store.yaml.rendering import render
from hermit.system import locks
from hermit.watches.state import WatchState, own_work
from tests.support.rig import CAPTURED, run_here, wait_for
from tests.support.spending import spend

FILLER = "filler"


def follow(advice):
    subprocess.run(shlex.split(advice[advice.index("git -C") :], comments=True), check=True)


def fill(home, id, *, free):
    """Lengthen the card's body until so many bytes are left. Returns what shortens it again."""
    file = home.file_of(id)
    more = "z" * (MAX_RECORD_BYTES - free - file.stat().st_size)
    file.write_text(file.read_text().replace(FILLER, FILLER + more))
    return lambda: home.file_of(id).write_text(home.file_of(id).read_text().replace(more, ""))


def test_old_comments_make_room_for_a_session(home):
    home.card("full", "triage", run="true")
    home.run("card.comment", "full", "old " + "z" * 100_000)
    home.run("card.comment", "full", "short")
    last = "y" * (MAX_RECORD_BYTES - 550 - home.file_of("full").stat().st_size)
    home.run("card.comment", "full", last)
    home.run("card.move", "full", "ready")
    whole = home.git("rev-parse", "HEAD").strip()
    home.until_idle()

    assert (home.folder("full"), home.outcomes("full")) == ("done", ["completed"])
    old, *rest = (
        e["text"] for e in home.json("card.show", "full")["events"] if e["event"] == "commented"
    )
    assert old.startswith("old zzz") and old.endswith("git's history]") and rest == ["short", last]
    assert "z" * 100_000 in home.git("show", f"{whole}:board/ready/full.yaml")
    home.assert_sound()


def test_the_longest_question_fits_in_the_room_that_a_start_leaves(home):
    ask = "hermit worker.block --reason " + "\N{LADY BEETLE}" * 2000
    home.script_profile("asker", ask)
    home.card("full", "triage", assignee="asker", body=FILLER)
    home.step()
    fill(home, "full", free=6500)
    home.run("card.move", "full", "ready")
    home.until_idle()

    assert (home.folder("full"), home.problems()) == ("blocked", [])
    assert len(home.json("card.runs", "full")[0]["question"]) == 2000


def test_a_card_with_no_room_for_its_outcome_does_not_start(home, user):
    home.card("full", "triage", run=f"echo ran >> {user}/ran", body=FILLER)
    home.step()
    shorten = fill(home, "full", free=420)
    home.run("card.move", "full", "ready")
    home.card("other", run="true")
    home.until_idle()

    assert (home.folder("full"), home.folder("other")) == ("ready", "done")
    assert "shorten its `body`" in home.why("full")["cause"]
    shorten()
    home.until_idle()
    assert (home.folder("full"), (user / "ran").read_text()) == ("done", "ran\n")


def test_a_card_that_fills_up_while_it_runs_ends_once_it_is_shortened(home, user):
    wait = f"echo ran >> {user}/ran; until [ -e {user}/go ]; do sleep 0.05; done"
    home.card("full", run=wait, body=FILLER)
    watcher = home.start_watcher()
    wait_for((user / "ran").exists)
    watcher.kill()
    watcher.wait()
    shorten = fill(home, "full", free=10)
    assert "too near the limit" in home.refusal("card.comment", "full", "more")
    (user / "go").touch()
    home.until_idle()

    assert "shorten its `body`" in home.why("full")["cause"]
    shorten()
    home.until_idle()
    assert (home.folder("full"), (user / "ran").read_text()) == ("done", "ran\n")


def test_a_failure_that_was_logged_a_year_ahead_is_retried(home, calendar):
    home.write("state/config.yaml", "retry_delay: 1h\nfailure_limit: 2")
    home.card("x", run="false")
    wait_for(lambda: calendar.step() and "failed" in home.events("x"))
    calendar.jump(days=-365)

    assert home.outcomes("x") == ["failed", "failed"]


def test_a_rate_limit_that_was_met_a_year_ahead_is_tried_again(home, calendar):
    fields = {"id": "s", "card": "x", "profile": "shell", "source": "operator"}
    limited = Session(**fields, started_at=calendar.now, outcome=EventType.RATE_LIMITED)
    pause = profile_pause_after(limited, None, calendar.now)
    home.write("state/pauses/profiles/shell.yaml", render(pause))
    home.card("x", run="true")
    calendar.settle()
    assert home.folder("x") == "ready"

    calendar.jump(days=-365)
    assert home.folder("x") == "done"


def test_the_budgets_pause_of_a_year_ahead_ends_with_the_true_day(home, calendar):
    home.profile("claude", kind="claude", command=["false"], sandbox="off")
    home.card("x", failure_limit=1)
    spend(home, 30, calendar.now)
    calendar.settle()
    assert home.outcomes("x") == []

    calendar.jump(days=-365)
    assert home.outcomes("x") == []
    calendar.jump(days=1)
    assert home.outcomes("x") == ["failed"]


def test_the_operators_pause_of_a_year_ahead_holds_and_says_why(home, calendar, monkeypatch):
    monkeypatch.setattr("hermit.actions.pauses.clock", lambda: calendar.now)
    home.run("pause", "--for", "1h")
    home.card("x", run="true")
    calendar.jump(days=-365)

    why = home.why("x")
    assert "the clock has been set back" in why["cause"] and why["fix"] == "hermit resume"


def test_a_card_that_ended_a_year_ahead_is_no_news_and_holds_no_watch(home, calendar):
    home.card("x", run="true")
    calendar.settle()
    with Index(Home.at(home.root)) as index:
        board = read_home(index).board
    watch_state = WatchState(card="x")

    def noticed(now):
        since = now - timedelta(hours=1)
        return has_changed(board, since, now), own_work(board, watch_state, now).ended_at

    assert noticed(calendar.now) == (True, calendar.now)
    assert noticed(calendar.now - timedelta(days=365)) == (False, None)


@pytest.mark.parametrize("how", ["state", "state board", "committed"])
def test_a_home_without_its_state_says_how_to_get_it_back(home, how):
    home.card("kept", "triage")
    home.step()
    if how == "committed":
        home.git("rm", "-rq", "state")
        home.git("commit", "-m", "Oops")
    for folder in how.split():
        shutil.rmtree(home.root / folder, ignore_errors=True)

    advice = home.refusal("status")
    assert "has lost its state/" in advice
    assert run_here("hatch", "--yes", "--path", str(home.root)).err.strip() == advice.strip()
    follow(advice)
    assert home.folder("kept") == "triage" and home.run("card.show", "kept")


@pytest.mark.parametrize("folder", ["state", "board"])
def test_a_watcher_does_not_commit_the_loss_of_a_whole_folder(home, folder):
    home.card("first", run="true")
    watcher = home.start_watcher(home.spawn("watcher.run", **CAPTURED))
    home.wait_until_in("first", "done")
    before = wait_for(lambda: not home.git("status", "--porcelain") and home.subjects())
    shutil.rmtree(home.root / folder)
    assert any(f"waiting: {folder}/ is gone" in line for line in watcher.stdout)

    assert home.subjects() == before
    follow(home.refusal("card.add", "More"))
    home.card("second", run="true")
    home.wait_until_in("second", "done")
    assert home.outcomes("first") == ["completed"]


def test_an_empty_board_is_one_mkdir_away(home):
    home.card("old", "triage")
    home.step()
    shutil.rmtree(home.root / "board")
    assert "board/ is gone" in home.run("status")
    assert "mkdir board" in home.refusal("card.add", "New")
    (home.root / "board").mkdir()
    assert "is in" in home.run("card.add", "New")


def test_a_command_that_waits_for_the_lock_says_so(home):
    lock = locks.acquire(home.root / ".git/hermit/lock")
    with home.spawn("card.add", "Patient", **CAPTURED) as command:
        said = command.stdout.readline()
        os.close(lock)
        assert "waiting up to 60s for another process that holds the home's lock" in said
        assert command.wait() == 0
