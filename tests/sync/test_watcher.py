"""With `sync.every`, the watcher syncs by itself, and never waits for the network."""

import psutil

from tests.rig import is_alive, wait_for
from tests.sync.clones import sync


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


def hang(home, user):
    """Git's end of the connection then never answers, and leaves its id in a file."""
    home.git("config", "remote.origin.uploadpack", f"echo $$ > {user}/pid; exec sleep 600; :")
    return lambda: (user / "pid").exists() and (user / "pid").read_text().strip()


def test_work_goes_on_while_the_remote_hangs(home, hub, user):
    hanging = hang(home, user)
    home.configure(sync={"every": "1s", "timeout": "10m"})
    home.start_watcher()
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
