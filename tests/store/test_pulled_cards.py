"""A card from another clone runs nothing of its own until the operator approves it in this one."""

import shutil

import pytest

from hermit.channels.notices import board_notices
from hermit.store.home import Home
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import read_home
from tests.support.crashing import cards_of
from tests.support.rig import TempHome

AT = {"at": "2026-01-01T00:00:00Z", "by": "operator"}


@pytest.fixture
def laptop(home, user):
    """A second clone. The home starts no workers, so what it lets through stays in ready/."""
    home.configure(max_workers=0)
    home.git("clone", "--quiet", ".", str(user / "laptop"))
    with TempHome(user / "laptop") as made:
        yield made


def commit(clone, message="By hand"):
    clone.git("add", "--all")
    clone.git("commit", "--allow-empty", "-m", message)


def pull(home, laptop, how="--ff-only"):
    commit(laptop, "On the laptop")
    home.git("pull", how, "--no-edit", str(laptop.root), "main")


def catch_up(home, laptop):
    home.step()
    laptop.git("pull", "--ff-only")


def change(clone, id, old, new):
    file = clone.file_of(id)
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def held(home):
    """The cards that wait for approval once the watcher has looked."""
    home.step()
    home.assert_sound()
    ids = (file.stem for file in home.root.glob("board/triage/*.yaml"))
    return {id for id in ids if home.why(id)["code"] == "needs_approval"}


def test_a_pulled_card_waits_if_it_brings_powers_of_its_own(home, laptop):
    powers = {
        "run": ("true", "its own `run`"),
        "verify": ("true", "its own `verify`"),
        "setup": ("true", "its own `setup`"),
        "copy": ([".env"], "its own `copy`"),
        "land": (True, "`land`"),
        "workspace": ("~/", "its own directory"),
        "assignee": ("nobody", "the assignee nobody"),
        "review": ("shell", "the reviewer shell"),
    }
    for name, (value, _) in powers.items():
        laptop.card(name, **{name: value})
    laptop.card("draft", "triage", run="true")
    laptop.card("plain", review="claude")
    laptop.card("on-a-branch", workspace="worktree", base="dev")
    laptop.card("finished", "done", run="true", land=True)
    pull(home, laptop)

    assert held(home) == {*powers, "draft"}
    for name, (_, words) in powers.items():
        assert f"a pull brought it with {words}" in home.why(name)["cause"]
    assert (home.folder("plain"), home.folder("finished")) == ("ready", "done")
    assert "has no project" in home.why("on-a-branch")["cause"]


def test_whoever_is_asked_to_approve_a_card_is_shown_its_base(home, laptop):
    laptop.card("job", workspace="worktree", base="production", land=True)
    pull(home, laptop)
    assert held(home) == {"job"}

    powers = {"workspace": "worktree", "land": "true", "base": "production"}
    assert home.why("job")["powers"] == powers
    assert "base: production" in home.run("card.why", "job")
    assert "base: production" in home.run("chat", "--message", "why job")
    with Index(Home.at(home.root)) as index:
        board_notices.announce(read_home(index))
    assert "base: production" in home.json("channel.outbox")[0]["text"]


def test_an_arriving_approval_counts_for_nothing_and_one_here_lets_it_run(home, laptop, user):
    log = [
        AT | {"event": "created", "id": "job", "to": "triage"},
        AT | {"event": "approved", "to": "ready"},
    ]
    laptop.card("job", "ready", run=f"touch {user}/ran", log=log)
    laptop.write("state/config.yaml", "max_workers: 1\nsync: {trust: true}\n")
    pull(home, laptop)
    home.run("home.approve")
    home.until_idle()
    assert held(home) == {"job"} and not (user / "ran").exists()

    home.run("card.approve", "job")
    home.until_idle()
    assert home.outcomes("job") == ["completed"]


@pytest.mark.parametrize("how", ["--rebase", "--no-rebase"])
def test_the_operators_own_commits_are_told_from_the_pulled_ones(home, laptop, how):
    home.card("shared", "blocked", title="Old", body="a", goal="b", run="echo old")
    catch_up(home, laptop)
    home.card("seen", run="true")
    home.card("seen-too", run="true")
    home.step()
    home.card("unseen", run="true")
    change(home, "shared", "echo old", "echo mine")
    commit(home)
    home.git("commit", "--amend", "-m", "Mine")
    laptop.run("card.add", "Theirs", "--run", "true", "--key", "k")
    change(laptop, "shared", "Old", "New")
    pull(home, laptop, how)
    theirs = home.json("card.add", "A command comes first", "--key", "k")["id"]

    assert home.folder(theirs) == "triage"
    assert held(home) == {theirs}


def test_a_pulled_change_voids_an_approval_and_the_operators_own_does_not(home, laptop):
    ids = ["changed", "retitled", "edited", "committed", "moved", "approved", "renamed"]
    for id in ids:
        laptop.card(id, run="echo old")
    pull(home, laptop)
    for id in set(ids) - {"moved", "approved"}:
        home.run("card.approve", id)
    catch_up(home, laptop)
    laptop.run("card.approve", "approved")
    laptop.run("card.edit", "changed", "--run", "echo new")
    laptop.run("card.edit", "retitled", "--title", "New")
    laptop.move("moved", "todo")
    change(laptop, "renamed", "echo old", "echo new")
    laptop.file_of("renamed").rename(laptop.root / "board/ready/new-name.yaml")
    pull(home, laptop)
    change(home, "committed", "echo old", "echo new")
    commit(home)
    change(home, "edited", "echo old", "echo new")

    assert held(home) == {"changed", "moved", "approved", "new-name"}
    assert "a pull changed what it runs" in home.why("changed")["cause"]
    assert "approved" not in home.events("moved")
    home.git("mv", "board/triage/moved.yaml", "board/todo")
    commit(home)
    assert "moved" not in held(home)


def test_powers_that_arrive_by_a_detour_are_held_as_well(home, laptop):
    home.card("twinned", "blocked")
    home.card("over", "done")
    home.card("old-name", "blocked")
    catch_up(home, laptop)
    home.file_of("old-name").rename(home.root / "board/blocked/renamed.yaml")
    catch_up(home, laptop)
    for id in ("twinned", "over", "old-name"):
        laptop.card(id, run="true")
    laptop.card("reopened", "done", run="true")
    laptop.card("mended-here", run="true", asignee="shell")
    laptop.card("mended-there", run="true", asignee="shell")
    pull(home, laptop)
    catch_up(home, laptop)
    laptop.move("reopened", "todo")
    change(laptop, "mended-there", "asignee", "assignee")
    pull(home, laptop)
    home.step()
    change(home, "mended-here", "asignee", "assignee")

    waiting = held(home)
    (spun_off,) = (id for id in waiting if id.startswith("over-"))
    assert waiting - {spun_off} == {
        "twinned",
        "old-name",
        "reopened",
        "mended-here",
        "mended-there",
    }
    assert list(home.root.glob("board/ready/*.yaml")) == []
    home.run("card.approve", "mended-here")
    assert "mended-here" not in held(home)


def test_nothing_that_arrives_starts_a_landing_or_skips_the_work(home, laptop):
    def worked(id, folder, **last):
        created = AT | {"event": "created", "id": id, "to": "ready"}
        completed = AT | {"event": "completed", "to": folder, "branch": f"hermit/{id}"}
        return {"id": id, "folder": folder, "log": [created, completed | last]}

    home.card(**worked("asked-later", "done"))
    home.card(**worked("approved-there", "review"), land=True, review=True)
    home.card(**worked("landed-there", "done"))
    commit(home)
    catch_up(home, laptop)
    laptop.card(**worked("arrived", "done"), land=True)
    laptop.card(**worked("queued", "ready", stage="land"))
    laptop.card(**worked("unworked", "ready", stage="review"))
    laptop.card(**worked("only-done", "done"))
    laptop.move("approved-there", "done")
    change(laptop, "asked-later", "title:", "land: true\ntitle:")
    laptop.file_of("landed-there").unlink()
    queued = worked("landed-there", "done")["log"]
    queued.append(AT | {"event": "landing", "to": "ready", "stage": "land"})
    laptop.card("landed-there", "ready", log=queued)
    pull(home, laptop)

    landings = {"asked-later", "approved-there", "landed-there", "arrived", "queued"}
    assert held(home) == {*landings, "unworked"}
    assert all("asks to land it" in home.why(id)["cause"] for id in landings)
    home.run("card.approve", "arrived")
    assert cards_of(home)["arrived"].tally.stage == "land"
    assert (home.folder("arrived"), home.folder("only-done")) == ("ready", "done")


def test_a_reset_to_what_was_pulled_is_no_approval(home, laptop):
    for id in ("waiting", "corrected", "deleted"):
        laptop.card(id, run="echo theirs")
    pull(home, laptop)
    home.run("card.edit", "corrected", "--run", "echo mine")
    home.run("card.approve", "corrected")
    home.git("rm", home.file_of("deleted"))
    commit(home)
    home.step()
    home.git("reset", "--hard", "FETCH_HEAD")

    assert held(home) == {"waiting", "corrected", "deleted"}


def test_trust_counts_from_when_it_was_set_here(home, laptop):
    trusting = "settle: 0s\nmax_workers: 0\nsync: {trust: true}\n"
    laptop.card("before", run="true")
    pull(home, laptop)
    home.write("state/config.yaml", trusting)
    assert held(home) == {"before"}
    laptop.card("after", run="true")
    pull(home, laptop, "--no-rebase")
    assert held(home) == {"before"}

    home.configure(sync={"trust": False})
    catch_up(home, laptop)
    home.write("state/config.yaml", trusting)
    laptop.card("with-no-watcher-between", run="true")
    pull(home, laptop)
    assert held(home) == {"before"}


def test_a_pulled_change_ends_the_worker_of_a_running_card(home, laptop):
    home.configure(max_workers=1)
    home.card("job", run="sleep 600")
    catch_up(home, laptop)
    laptop.run("card.edit", "job", "--verify", "true")
    pull(home, laptop)
    home.until_idle()

    assert (held(home), home.outcomes("job")) == ({"job"}, ["interrupted"])


def test_a_new_clone_trusts_what_it_was_cloned_with_and_no_more(user):
    origin = TempHome.hatch(user / "origin")
    origin.write("state/config.yaml", "max_workers: 0\n")
    origin.run("card.add", "Cloned", "--run", "true")
    commit(origin)
    origin.git("clone", "--quiet", ".", str(user / "new"))
    pulled = origin.json("card.add", "Pulled", "--run", "true")["id"]
    with TempHome(user / "new") as new:
        new.git("pull", "--ff-only")
        assert held(new) == {pulled}


@pytest.mark.parametrize("lost", ["the reflog", "what was seen"])
def test_where_it_cannot_be_told_a_card_is_held(home, laptop, lost):
    home.run("card.add", "Earlier", "--run", "true")
    catch_up(home, laptop)
    theirs = laptop.json("card.add", "Theirs", "--run", "true")["id"]
    pull(home, laptop)
    home.card("mine", run="true")
    commit(home)
    if lost == "the reflog":
        shutil.rmtree(home.root / ".git/logs")
        assert held(home) == {theirs, "mine"}
    else:
        (home.private / "seen").write_text("0" * 39 + "1")
        assert held(home) == {theirs}
