"""With `sync.every`, the watcher syncs by itself, and never waits for the network."""

import signal
import time

import psutil
import pytest

from hermit.store.home import Home
from hermit.store.local import sync_state
from hermit.store.transaction.transaction import home_lock
from tests.support.clones import cut_off, sync
from tests.support.rig import is_alive, wait_for


def test_a_card_saved_on_the_laptop_is_worked_on_the_server_and_comes_back(home, hub):
    home.configure(sync={"every": "1s", "trust": True})
    sync(home)
    laptop = hub.clone("laptop")
    for clone in (home, laptop):
        clone.start_watcher()
    laptop.card("a", run="pwd")
    laptop.wait_until_in("a", "done")
    assert laptop.outcomes("a") == ["completed"]
    assert "/home-" in laptop.json("card.runs", "a")[0]["summary"]

    laptop.run("home.takeover")
    wait_for(lambda: home.json("board.show")["sync"]["other_dispatcher"], "it to stand down")
    home.card("b", run="pwd")
    home.wait_until_in("b", "done")
    assert ["/laptop-" in each["summary"] for each in home.json("card.runs", "b")] == [True]


def test_a_sync_with_nothing_new_commits_nothing(home, hub, laptop):
    home.configure(sync={"every": "1s"})
    home.until_idle()
    head = home.git("rev-parse", "HEAD")
    assert hub.git("rev-parse", "main") == head
    sync(laptop)
    home.until_idle()
    assert (home.git("rev-parse", "HEAD"), hub.git("rev-parse", "main")) == (head, head)


@pytest.mark.parametrize("absence", ["stopped", pytest.param("asleep", marks=pytest.mark.long)])
def test_a_dispatcher_that_was_away_starts_nothing_until_it_has_synced(home, hub, laptop, absence):
    home.configure(sync={"every": "1s"})
    server = Home.at(home.root)
    if absence == "asleep":
        home.card("first", run="true")
        watcher = psutil.Process(home.start_watcher().pid)
        home.wait_until_in("first", "done")
        with home_lock(server):
            watcher.send_signal(signal.SIGSTOP)
        time.sleep(5)  # the sleep itself
    laptop.run("home.takeover", "--force")
    home.card("a", run="true")

    with cut_off(hub):  # as for the first moments after a machine wakes
        watcher.send_signal(signal.SIGCONT) if absence == "asleep" else home.start_watcher()
        wait_for(lambda: sync_state.stored(server).code, "a sync to fail")
    wait_for(lambda: home.json("board.show")["sync"]["other_dispatcher"], "it to stand down")
    assert home.outcomes("a") == []


def test_without_sync_every_a_replaced_dispatcher_starts_nothing_and_merges_nothing(home, laptop):
    laptop.run("home.takeover", "--force")
    home.card("a", run="true")
    record = (home.root / "state/home.yaml").read_text()
    home.until_idle()
    assert (home.why("a")["code"], home.outcomes("a")) == ("other_dispatcher", [])
    assert (home.root / "state/home.yaml").read_text() == record

    home.run("home.takeover", "--force")
    home.until_idle()
    assert home.outcomes("a") == ["completed"]


def test_a_takeover_that_cannot_be_merged_still_stops_the_old_dispatcher(home, hub, laptop):
    for clone in (home, laptop):
        clone.write("notes.txt", f"{clone.root}\n")
        clone.git("add", "notes.txt")
        clone.git("commit", "-m", "Notes")
    laptop.run("home.takeover", "--force")
    home.configure(sync={"every": "1s"})
    home.card("a", run="true")
    home.until_idle()
    assert sync_state.stored(Home.at(home.root)).code == "cannot_merge"
    assert home.outcomes("a") == []

    with cut_off(hub):
        home.run("home.takeover", "--force")
        home.until_idle()
    assert home.outcomes("a") == ["completed"]


@pytest.mark.parametrize("every", [{"every": "1s"}, {}])
def test_a_dispatcher_that_stays_cut_off_goes_on_after_the_timeout(home, hub, every):
    home.configure(sync=every | {"timeout": "1s"})
    home.card("a", run="true")
    with cut_off(hub):
        home.start_watcher()
        home.wait_until_in("a", "done")


def hang(home, user):
    """Git's end of the connection then never answers, and leaves its id in a file."""
    home.git("config", "remote.origin.uploadpack", f"echo $$ > {user}/pid; exec sleep 600; :")
    return lambda: (user / "pid").exists() and (user / "pid").read_text().strip()


def test_work_goes_on_while_the_remote_hangs(home, hub, user):
    home.configure(sync={"every": "1s", "timeout": "10m"})
    home.card("first", run="true")
    home.start_watcher()
    home.wait_until_in("first", "done")
    hanging = hang(home, user)
    connection = psutil.Process(int(wait_for(hanging, "the fetch")))
    try:
        home.card("a", run="true")
        home.wait_until_in("a", "done")
        assert is_alive(connection.pid)
    finally:
        home.kill_everything()
        connection.kill()


def test_a_remote_that_hangs_is_given_up_on(home, hub, user):
    hanging = hang(home, user)
    home.configure(sync={"timeout": "2s"})
    assert "no end to the fetch in 2s" in home.refusal("board.sync")
    wait_for(lambda: not (hanging() and is_alive(int(hanging()))), "the connection to end")
