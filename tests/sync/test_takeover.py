"""One clone starts the work, and any other can take its place."""

import shutil
import time

from hermit.routines import cursors
from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from tests.support.clones import converge, cut_off, sync
from tests.support.crashing import come_to_rest
from tests.support.ledger import Ledger
from tests.support.rig import wait_for
from tests.support.spending import spend


def dispatches(clone):
    return clone.json("board.show")["sync"]["other_dispatcher"] is None


def test_another_clone_starts_nothing_and_says_who_does_and_how_fresh_it_is(home, laptop):
    laptop.card("a", run="true")
    laptop.write("state/routines/r.yaml", "every: 1s\nrun: 'true'\n")
    laptop.until_idle()
    assert [each["id"] for each in laptop.json("board.show")["cards"]] == ["a"]
    assert laptop.outcomes("a") == []
    assert "has never run `hermit board.sync`" in laptop.why("a")["cause"]

    sync(laptop)
    shown = laptop.json("board.show")["sync"]
    assert shown["synced_at"]
    for command in (["board.show"], ["card.why", "a"]):
        told = " ".join(laptop.run(*command).split())
        assert f"another clone, on {shown['other_dispatcher']}, starts" in told
        assert "last synced" in told


def test_a_running_card_ends_in_the_old_clone_and_is_not_started_in_the_new(home, laptop, user):
    ledger = Ledger(user / "ledger")
    home.card("earlier", "done")
    home.step()
    home.run("card.archive", "earlier")
    home.card(
        "a", parents=["earlier"], run=ledger.run(f"until [ -e {user}/go ]; do sleep 0.05; done")
    )
    home.card("child", run=ledger.run(), parents=["a"])
    home.step()
    wait_for(lambda: ledger.starts("a"), "the worker")
    sync(home)

    laptop.run("home.takeover")
    sync(home, laptop)
    assert "not started again: a" in " ".join(laptop.run("home.takeover").split())
    laptop.step()
    assert laptop.why("a")["code"] == "running_elsewhere"
    assert "has no log here" in laptop.refusal("card.log", "a")
    sync(home)
    assert (dispatches(home), dispatches(laptop)) == (False, True)
    (user / "go").touch()
    come_to_rest(home)
    assert (home.outcomes("a"), home.outcomes("child")) == (["completed"], [])

    sync(home, laptop)
    laptop.run("card.approve", "child")
    come_to_rest(laptop)
    assert [len(ledger.starts(id)) for id in ("a", "child")] == [1, 1]


def test_a_takeover_completes_only_once_the_old_dispatcher_has_stood_down(home, laptop, user):
    ledger = Ledger(user / "ledger")
    home.script_profile("script", ledger.run("hermit worker.complete --summary done"))
    home.card("a", assignee="script")
    sync(home, laptop)
    laptop.run("home.approve")

    assert "to stand down" in laptop.run("home.takeover")
    assert laptop.json("board.show")["sync"]["awaits_handover"]
    assert "waits for that clone to stand down" in laptop.why("a")["cause"]
    for clone in (laptop, home):
        come_to_rest(clone)
    sync(home)
    assert (dispatches(home), dispatches(laptop)) == (False, False)
    sync(laptop)
    come_to_rest(laptop)
    assert dispatches(laptop) and laptop.folder("a") == "done"
    assert len(ledger.starts("a")) == 1


def test_a_request_that_a_plain_pull_brought_is_answered_before_any_card_starts(home, laptop):
    laptop.run("home.takeover")
    home.git("pull", "-q", "origin", "main")
    home.card("a", run="true")
    home.step()
    assert not dispatches(home) and home.outcomes("a") == []


def test_a_request_outlasts_the_dispatchers_own_change_to_the_record(home, laptop):
    home.configure(budget={"daily_usd": 1})
    sync(home)
    laptop.run("home.takeover")
    home.run("budget.extend", "5")
    sync(home, laptop)
    assert (dispatches(home), dispatches(laptop)) == (False, True)


def test_the_dispatcher_withdraws_a_request_by_a_takeover_of_its_own(home, laptop):
    laptop.run("home.takeover")
    home.run("home.takeover")
    sync(home, laptop)
    assert (dispatches(home), dispatches(laptop)) == (True, False)


def test_the_new_dispatcher_owes_no_slot_from_before_the_handover(home, hub):
    home.write("state/routines/r.yaml", "every: 1d\nrun: 'true'\n")
    sync(home)
    laptop = hub.clone("laptop")
    cloned_in = int(time.time())
    wait_for(lambda: int(time.time()) > cloned_in, "the next second, since git counts no finer")
    laptop.run("home.takeover")
    sync(home, laptop)

    with Index(Home.at(laptop.root)) as index:
        state = read_home(index)
    saved = state.routines["r"]
    handed_over = int(home.git("log", "-1", "--format=%ct", "--", "state/home.yaml"))
    assert cursors.current(state, saved, saved.record).through.timestamp() == handed_over


def test_a_clone_is_a_full_backup(home, hub):
    home.configure(failure_limit=3, retry_delay="1h")
    spend(home, 7)
    home.card("flaky", run="false")
    come_to_rest(home)
    home.card("cut-off", run="sleep 600")
    home.step()
    sync(home)
    budget = home.json("budget.show")["caps"]
    home.kill_everything()

    backup = hub.clone("backup")
    shutil.rmtree(hub.path)
    assert "--force" in backup.refusal("home.takeover") and not dispatches(backup)
    backup.run("home.takeover", "--force")
    assert backup.json("budget.show")["caps"] == budget and budget[0]["spent_usd"] == 7
    backup.run("card.edit", "cut-off", "--run", "true")
    backup.run("card.move", "cut-off", "todo")
    backup.run("config.set", "retry_delay", "0s")
    come_to_rest(backup)
    assert backup.outcomes("cut-off") == ["interrupted", "completed"]
    assert (backup.outcomes("flaky"), backup.why("flaky")["code"]) == (["failed"] * 3, "gave_up")


def test_a_takeover_that_the_remote_refuses_has_not_happened(home, hub, laptop):
    hub.hook("pre-receive", "echo no; exit 1")
    assert "rejected the push" in laptop.refusal("home.takeover")
    assert not dispatches(laptop)
    laptop.assert_sound()


def test_of_two_takeovers_the_one_that_reached_the_remote_stands(home, hub, laptop):
    desk = hub.clone("desk")
    with cut_off(hub):
        desk.run("home.takeover", "--force")
    laptop.run("home.takeover", "--force")

    converge(laptop, desk)
    sync(home)
    assert [dispatches(each) for each in (home, laptop, desk)] == [False, True, False]


def test_a_sync_sends_an_outcome_that_no_watcher_has_collected(home, laptop):
    home.card("a", run="true")
    home.step()
    wait_for(lambda: not home.supervisors(), "the worker to end")
    laptop.run("home.takeover")

    sync(home, laptop)
    assert (laptop.folder("a"), laptop.outcomes("a")) == ("done", ["completed"])
    home.assert_sound()


def test_another_clone_says_that_its_pause_and_its_approval_are_not_in_force(home, laptop):
    laptop.card("a", run="true")
    sync(laptop, home, laptop)

    assert "in that clone: hermit card.approve a" in laptop.run("card.why", "a")
    assert "does not count" in " ".join(laptop.run("card.approve", "a").split())
    for command in ("pause", "resume"):
        assert "hermit board.sync" in laptop.run(command)
        assert "hermit board.sync" not in home.run(command)
