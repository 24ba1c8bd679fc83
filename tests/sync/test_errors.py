"""Whatever keeps a sync from going through is named, and loses nothing."""

import pytest

from tests.support.clones import card, cards_of, converge, replace_in, sync
from tests.support.crashing import every_kill, shim_git
from tests.support.rig import TempHome


def causes(clone):
    return {hold["code"] for hold in clone.json("board.show")["holds"]} - {"no_watcher"}


def test_a_home_with_no_remote_is_told_how_to_add_one(home):
    assert "git remote add origin URL" in home.refusal("board.sync")
    home.git("remote", "add", "backup", "elsewhere")
    assert "did you mean backup" in home.refusal("board.sync", "--remote", "backpu")
    assert "not its URL" in home.refusal("board.sync", "--remote", "git@127.0.0.1:hub.git")


def test_the_first_push_says_how_to_clone_it(home, user):
    home.git("init", "--bare", "--initial-branch", "trunk", str(user / "hub.git"))
    home.git("remote", "add", "origin", str(user / "hub.git"))
    assert "git clone --branch main URL" in home.run("board.sync")


def test_an_unreachable_remote_is_on_the_board_until_it_is_back(home, hub, laptop):
    away = hub.path.rename(hub.path.with_name("away"))
    home.card("a", "blocked")
    assert "origin cannot be reached" in home.refusal("board.sync")
    assert causes(home) == {"remote_unreachable"}
    home.assert_sound()

    away.rename(hub.path)
    converge(home, laptop)
    assert (causes(home), laptop.folder("a")) == (set(), "blocked")


def test_a_rejected_push_is_named_and_what_was_fetched_is_kept(home, hub, laptop):
    laptop.card("theirs", "blocked")
    sync(laptop)
    hub.hook("pre-receive", "echo 'the branch is protected'; exit 1")
    home.card("ours", "blocked")

    assert "the branch is protected" in home.refusal("board.sync")
    assert causes(home) == {"push_rejected"} and cards_of(home).keys() == {"ours", "theirs"}


def test_a_remote_with_the_branch_checked_out_is_named(home, user):
    home.git("clone", "--quiet", ".", str(user / "laptop"))
    with TempHome(user / "laptop") as laptop:
        laptop.card("a")
        assert "sync through a bare repository" in laptop.refusal("board.sync")


def test_a_push_that_another_clone_beats_is_merged_and_tried_again(home, laptop, user):
    laptop.card("theirs", "blocked")
    laptop.step()
    home.card("ours", "blocked")
    once = f"[ -e {user}/raced ] || {{ touch {user}/raced; $git -C {laptop.root} push -q; }}"
    with shim_git(home, "push", once):
        assert sync(home)["received"] == 1
    converge(laptop, home)
    assert cards_of(laptop).keys() == {"ours", "theirs"}


def test_rewritten_history_is_neither_overwritten_nor_followed(home, hub, laptop):
    home.card("dropped", "blocked")
    sync(home, laptop)
    laptop.git("reset", "--hard", "HEAD^")
    laptop.card("added", "blocked")
    laptop.git("add", "--all")
    laptop.git("commit", "-m", "Something else")
    laptop.git("push", "--force")
    there = hub.git("rev-parse", "main")

    assert "was rewritten" in home.refusal("board.sync")
    assert causes(home) == {"history_rewritten"}
    assert (hub.git("rev-parse", "main"), cards_of(home).keys()) == (there, {"dropped"})

    hub.git("config", "receive.denyNonFastForwards", "true")
    home.run("board.sync", "--rejoin")
    assert (causes(home), cards_of(home).keys()) == (set(), {"dropped", "added"})


def test_another_homes_remote_is_refused(home, hub, user):
    with TempHome.hatch(user / "other") as other:
        other.git("remote", "add", "origin", str(hub.path))
        assert "shares no commit with this home's" in other.refusal("board.sync")


def test_a_newer_format_is_not_taken(home, laptop):
    replace_in(laptop.root / "state/home.yaml", "format: 1", "format: 99")
    laptop.git("commit", "-am", "Upgrade")
    laptop.git("push")
    assert "install a newer Hermit" in home.refusal("board.sync")
    assert causes(home) == {"cannot_merge"}


def test_a_card_that_is_being_written_holds_the_merge_back(home, laptop):
    home.card("a", "blocked")
    sync(home, laptop)
    laptop.run("card.edit", "a", "--title", "New")
    sync(laptop)
    with shim_git(home, "fetch", f"echo 'body: typed meanwhile' >> {home.file_of('a')}"):
        home.configure(settle="1h")
        assert "a is being edited" in home.refusal("board.sync")

    converge(home, laptop)
    assert (card(laptop, "a").title, card(laptop, "a").body) == ("New", "typed meanwhile")


@pytest.mark.long
def test_a_kill_at_any_step_of_a_merge_loses_nothing_and_lets_nothing_through(home, hub, laptop):
    home.card("both", "blocked")
    sync(home, laptop)
    laptop.move("both", "triage")
    laptop.card("job", run="true")
    laptop.run("config.set", "verify", "true")
    sync(laptop)
    home.run("card.comment", "both", "ours")
    there = hub.git("rev-parse", "main")

    for _ in every_kill(home, lambda: home.run("board.sync")):
        waiting = sync(home)["needs_approval"]
        assert waiting == {"cards": ["job"], "files": ["state/config.yaml"]}
        assert (home.folder("both"), home.events("both").count("commented")) == ("triage", 1)
        home.assert_sound()
        hub.git("update-ref", "refs/heads/main", there)
