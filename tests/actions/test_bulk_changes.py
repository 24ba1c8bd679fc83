"""One `mv` or one `rm` of many cards, which is one commit and one undo."""

import time
from datetime import timedelta

import pytest

from hermit.actions.commands import as_operator
from hermit.actions.intake import intake
from hermit.store.home import Home
from hermit.store.scan.bulk_changes import moved_together
from hermit.store.scan.files import File
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock
from tests.support.crashing import killed_at
from tests.support.rig import wait_for


def add_cards(home, count):
    ids = [f"c{number:02}" for number in range(count)]
    for id in ids:
        home.card(id, "triage")
    home.step()
    return ids


def move(home, ids, folder):
    for id in ids:
        (home.root / f"board/triage/{id}.yaml").rename(home.root / f"board/{folder}/{id}.yaml")


def test_one_mv_is_one_commit_in_which_each_card_has_its_event(home):
    ids = add_cards(home, 12)
    commits = len(home.subjects())
    move(home, ids, "blocked")
    home.step()
    (subject,) = home.subjects()[commits:]
    assert subject.startswith("c00, c01, c02 and 9 more: blocked")
    last = home.json("board.tail", "--card", "c11")[-1]
    assert (last["event"], last["id"], last["author"]) == ("blocked", "c11", "operator")
    assert home.json("board.undo")["cards"] == dict.fromkeys(ids, "triage")
    assert "NEEDS YOU" not in home.run("board.show")  # they are drafts, as before
    home.assert_sound()


@pytest.mark.long
def test_one_rm_is_one_commit_and_one_undo(home):
    *ids, earlier = add_cards(home, 7)
    home.run("card.block", ids[0])
    home.run("card.move", earlier, "done")
    commits = len(home.subjects())
    home.file_of(earlier).unlink()
    time.sleep(1)
    for id in ids:
        home.file_of(id).unlink()
    wait_for(lambda: home.step() or not home.git("status", "--porcelain"))
    assert home.subjects()[commits:] == [f"{earlier}: deleted", "c00, c01, c02 and 3 more: deleted"]
    assert home.json("board.undo")["cards"] == dict.fromkeys(ids, "triage") | {ids[0]: "blocked"}
    home.assert_sound()


@pytest.mark.parametrize(("step", "most_commits"), [("transaction/old-", 2), ("update-ref", 1)])
def test_a_move_whose_commit_is_killed_is_logged_once(home, step, most_commits):
    ids = add_cards(home, 3)
    commits = len(home.subjects())
    move(home, ids, "blocked")
    killed_at(step, lambda: as_operator(Home.at(home.root), intake.take_settled))
    home.step()
    assert 1 <= len(home.subjects()) - commits <= most_commits
    assert [home.events(id) for id in ids] == [["created", "blocked"]] * 3
    home.assert_sound()


def test_an_edit_and_a_move_elsewhere_keep_commits_of_their_own(home):
    ids = add_cards(home, 5)
    commits = len(home.subjects())
    move(home, ids[:2], "blocked")
    move(home, ids[2:4], "done")
    file = home.file_of(ids[4])
    file.write_text("priority: 1\n" + file.read_text())
    home.step()
    assert len(home.subjects()) == commits + 3


def test_a_command_on_one_of_the_cards_does_not_split_the_move(home):
    ids = add_cards(home, 3)
    move(home, ids, "blocked")
    home.run("card.comment", ids[1], "Later")
    home.run("board.undo")
    assert home.json("board.undo")["cards"] == dict.fromkeys(ids, "triage")


def test_several_moves_wait_a_moment_for_the_rest_and_one_does_not(home):
    def settling():
        with Index(Home.at(home.root)) as index:
            state = HomeState(index, index.snapshot(cold=False), clock(), 10.0)
        return {change.takes_at for change in state.cards.changes.values()}

    ids = add_cards(home, 2)
    began = clock()
    move(home, ids[:1], "blocked")
    assert max(settling()) < began
    home.move(ids[0], "done")
    move(home, ids[1:], "done")
    (takes_at,) = settling()
    assert began < takes_at < clock() + timedelta(seconds=0.2)


def test_moves_with_a_pause_between_them_are_separate():
    now = time.time()
    times = {"a": now, "b": now + 0.3, "c": now + 0.6, "d": now + 5}
    files = [File(f"board/done/{id}.yaml", "", "", at, at) for id, at in times.items()]
    assert list(moved_together(files)) == [files[:3]]
