"""What becomes of a card that two clones have changed."""

import pytest

from tests.support.clones import card, cards_of, converge, other_version, remark, replace_in, sync
from tests.support.crashing import come_to_rest
from tests.support.ledger import Ledger
from tests.support.rig import wait_for


def share(home, laptop, folder="blocked", **cards):
    for id, fields in cards.items():
        home.card(id, folder, **fields)
    sync(home, laptop)


def test_a_move_here_and_an_edit_there_are_one_card_with_both_logs(home, laptop):
    home.write("board/blocked/a.yaml", "# Mine\ntitle: 'Old'\ntags: [keep, drop]\nx-own: 1\n")
    sync(home, laptop)
    home.move("a", "triage")
    home.run("card.comment", "a", "from the server")
    replace_in(home.file_of("a"), "[keep, drop]", "[keep, drop, server]")
    replace_in(laptop.file_of("a"), "'Old'", "'New'  # why not")
    replace_in(laptop.file_of("a"), "[keep, drop]", "[keep, laptop]")
    laptop.run("card.comment", "a", "from the laptop")

    assert converge(home, laptop)["merged"] == []
    merged = card(home, "a")
    assert (home.folder("a"), merged.title) == ("triage", "New")
    assert set(merged.tags) == {"keep", "server", "laptop"}
    said = [event.text for event in merged.log if event.event == "commented"]
    assert said == ["from the server", "from the laptop"]
    assert home.file_of("a").read_text().startswith("# Mine\ntitle: 'New'  # why not\n")
    assert "x-own: 1\n" in home.file_of("a").read_text()


def test_of_one_field_the_later_sync_wins_and_the_card_says_where_the_other_is(home, laptop):
    share(home, laptop, a={"body": "old"})
    home.run("card.edit", "a", "--body", "the server's", "--priority", "3")
    laptop.run("card.edit", "a", "--body", "the laptop's")

    (told,) = converge(home, laptop)["merged"]
    assert (card(home, "a").body.strip(), card(home, "a").priority) == ("the laptop's", 3)
    assert told == {"id": "a", "text": remark(home, "a")}
    assert "two clones changed body" in " ".join(home.run("card.show", "a").split())
    assert "the server's" in other_version(home, told["text"])
    assert home.git("log", "--format=%h", "--grep", "Event: merged a")


@pytest.mark.parametrize("server_merges", [False, True])
def test_of_two_moves_the_same_wins_whoever_syncs_first(home, laptop, server_merges):
    moves = {
        "a": ("done", "triage", "done"),
        "b": ("triage", "archived", "archived"),
        "c": ("todo", "triage", "triage"),
        "d": ("archived", "done", "done"),
    }
    home.configure(max_workers=0)
    share(home, laptop, **{id: {} for id in moves})
    for id, (here, there, _) in moves.items():
        home.move(id, here)
        laptop.move(id, there)

    converge(*((laptop, home) if server_merges else (home, laptop)))
    for id, (_, _, wins) in moves.items():
        assert home.folder(id) == wins
        assert f"two clones moved it, and {wins}/ wins" in remark(home, id)


def test_work_that_is_done_is_not_run_again_for_a_clone_that_did_not_know(home, laptop, user):
    ledger = Ledger(user / "ledger")
    share(home, laptop, **{id: {"run": ledger.run()} for id in ("moved", "deleted")})
    for clone in (home, laptop):
        clone.move("moved", "todo")
        clone.move("deleted", "todo")
    come_to_rest(home)
    home.file_of("deleted").rename(home.root / "board/done/renamed.yaml")
    home.step()
    home.git("rm", "board/done/renamed.yaml")
    home.git("commit", "-m", "Tidy up")

    converge(home, laptop)
    come_to_rest(home)
    assert home.outcomes("moved") == home.outcomes("deleted") == ["completed"]
    assert (home.folder("moved"), home.folder("deleted")) == ("done", "done")
    assert len(ledger.lines()) == 4


def test_a_deletion_arrives_unless_the_card_was_changed_meanwhile(home, laptop):
    share(home, laptop, gone={}, kept={})
    laptop.file_of("gone").unlink()
    laptop.file_of("kept").unlink()
    home.run("card.comment", "kept", "wait")

    converge(laptop, home)
    assert (home.files_of("gone"), home.folder("kept")) == ([], "triage")
    assert "one clone deleted it while another changed it" in home.why("kept")["cause"]


def test_a_rename_takes_the_other_clones_edits_and_new_children_along(home, laptop):
    share(home, laptop, old={})
    home.file_of("old").rename(home.root / "board/blocked/new.yaml")
    laptop.run("card.edit", "old", "--title", "Edited")
    laptop.card("child", parents=["old"])

    converge(home, laptop)
    assert cards_of(home).keys() == {"new", "child"}
    assert (card(home, "new").title, card(home, "child").parents) == ("Edited", ("new",))


@pytest.mark.parametrize("server_merges", [False, True])
def test_two_cards_of_one_name_both_survive_and_the_one_that_ran_keeps_it(
    home, laptop, server_merges
):
    home.card("fix", title="The server's", run="true")
    come_to_rest(home)
    laptop.card("fix", "blocked", title="The laptop's")
    laptop.card("child", parents=["fix"])

    converge(*((laptop, home) if server_merges else (home, laptop)))
    (other,) = cards_of(home).keys() - {"fix", "child"}
    assert (card(home, "fix").title, home.outcomes("fix")) == ("The server's", ["completed"])
    assert (card(home, other).title, home.outcomes(other)) == ("The laptop's", [])
    assert card(home, "child").parents == (other,)
    assert "it was fix" in remark(home, other)


def test_one_key_added_in_two_clones_is_worked_once(home, laptop):
    for clone in (home, laptop):
        clone.run("card.add", "Pay", "--key", "invoice-7", "--status", "blocked")

    converge(home, laptop)
    assert sorted(each.status for each in cards_of(home).values()) == ["archived", "blocked"]


def test_a_version_that_cannot_be_read_stays_in_history(home, laptop):
    share(home, laptop, a={})
    home.run("card.edit", "a", "--title", "Good")
    replace_in(laptop.file_of("a"), "title:", "<<<<<<< mine\ntitle: [")

    converge(home, laptop)
    assert (card(home, "a").title, home.problems()) == ("Good", [])
    assert "<<<<<<< mine" in other_version(home, remark(home, "a"))


def test_a_hold_and_a_pause_take_effect_when_they_arrive(home, laptop):
    home.card("long", run="sleep 600")
    home.start_watcher()
    wait_for(home.workers, "the worker")
    sync(home, laptop)
    assert "in another clone" in laptop.why("long")["cause"]
    laptop.move("long", "blocked")
    laptop.run("pause")
    laptop.card("later", assignee="claude")

    sync(laptop, home)
    wait_for(lambda: home.outcomes("long") == ["interrupted"], "the worker's end")
    assert (home.workers(), home.folder("long")) == ([], "blocked")
    assert home.why("later")["code"] == "paused"
