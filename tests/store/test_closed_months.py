"""A scan leaves out the archive's past months. Nothing that happens in them may be missed."""

import os
import random
import shutil
import time

import pytest

from hermit.store.home import Home
from hermit.store.scan import closed_months, hinted_scan, scan
from hermit.store.scan.cache import Cache
from hermit.store.scan.closed_months import MonthKeeper
from hermit.store.scan.hinted_scan import HintedScanner
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock, read_home
from tests.support.clones import Hub, converge

TICK = 0.02
MONTHS = ("board/archived/2020-01", "board/archived/2020-02")


@pytest.fixture
def archive(home, monkeypatch):
    """Eight archived cards in two closed months, and an open card that waits for one of them."""
    monkeypatch.setattr(closed_months, "WORTH_CLOSING", 1)
    monkeypatch.setattr(closed_months, "_FEW", 2)
    for module in (scan, hinted_scan, closed_months):
        monkeypatch.setattr(module, "TICK", TICK)
    for number in range(8):
        home.card(f"old{number}", "done", body=f"Text {number}")
    home.card("child", "triage", parents=["old0"])
    home.step()
    home.run("card.archive", "status:done")
    for number in range(8):
        (home.root / MONTHS[number % 2]).mkdir(exist_ok=True)
        file = home.file_of(f"old{number}")
        file.rename(home.root / MONTHS[number % 2] / file.name)
    home.step()
    assert closed(home) == set(MONTHS)


def closed(home):
    time.sleep(2 * TICK)
    for _ in range(2):  # one scan closes a month, and the next leaves it out
        with Index(Home.at(home.root)) as index:
            months = set(read_home(index).snapshot.closed.months)
    return months


def test_a_command_on_an_open_card_looks_at_no_archived_one_but_its_parent(home, archive):
    asked, lstat = [], os.lstat
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "lstat", lambda path, **k: asked.append(str(path)) or lstat(path, **k))
        home.run("card.comment", "child", "Hello")
        home.run("card.add", "Another")
        assert home.json("status")["counts"]["archived"] == 8
    assert {os.path.basename(each) for each in asked if "/2020-" in each} == {"old0.yaml"}
    assert closed(home) == set(MONTHS)


def test_a_closed_card_is_shown_changed_and_brought_back_like_any_other(home, archive):
    assert home.json("card.show", "ld3")["body"] == "Text 3"
    assert len(home.json("board.show", "--all")["cards"]) == 9
    home.run("card.comment", "old3", "Hello")
    assert closed(home) == set(MONTHS) and home.events("old3")[-1] == "commented"
    home.run("card.move", "old4", "triage")
    home.run("board.undo")
    assert home.folder("old4") != "triage" and len(home.files_of("old4")) == 1
    home.assert_sound()


@pytest.mark.parametrize("finder", ["card.comment", "board.check"])
def test_a_save_into_the_same_file_is_never_lost(home, archive, finder):
    file = home.file_of("old3")
    file.write_text(file.read_text().replace("Text 3", "My edit"))
    home.run(finder, *["old3", "Hello"] * (finder == "card.comment"))
    home.step()
    assert "My edit" in home.git("show", f"HEAD:{MONTHS[1]}/old3.yaml")
    home.assert_sound()


def test_a_save_into_the_same_file_shows_at_once(home, archive):
    home.file_of("old3").write_text("title: Mine\nbody: My edit\n")
    assert home.json("card.show", "old3")["body"] == "My edit"
    home.file_of("old4").write_text("title: Exported\n")
    (card,) = (x for x in home.json("board.export")["cards"] if x["id"] == "old4")
    assert card["text"] == "title: Exported\n"


def test_a_sync_merges_what_both_clones_did_to_closed_cards(home, archive):
    with Hub(home) as hub:
        laptop = hub.clone("laptop")
        laptop.run("card.comment", "old3", "From the laptop")
        laptop.run("card.comment", "old2", "Only here")
        home.run("card.comment", "old3", "From the server")
        assert closed(home) == closed(laptop) == set(MONTHS)
        converge(laptop, home)
        assert (home.events("old3").count("commented"), home.events("old2")[-1]) == (2, "commented")
        assert len(laptop.json("board.show", "--all")["cards"]) == 9
        home.assert_sound()


def findings(index, now, cold):
    state = HomeState(index, index.snapshot(cold=cold), now, settle=0.0)
    ids, unread = state.cards.ids, state.cards.unread_count
    assert all(map(state.cards.has, ids)) and not state.cards.has("nobody")
    state.cards.load(ids)
    changes = {
        id: (each.old_id, each.file and each.file.path, each.gone, len(each.duplicates))
        for id, each in state.cards.changes.items()
    }
    board, retired = state.board, index.retired_ids(state.snapshot)
    problems = board.broken_cards, sorted(map(str, board.other_problems))
    return ids, unread, board.cards, changes, problems, retired


def act(home, chance, mark):
    """Do something by hand or by a command. Returns whether only a full scan must see it."""
    file = chance.choice(sorted(home.root.glob("board/**/*.yaml")))
    there = home.root / chance.choice([*MONTHS, "board/triage"]) / file.name
    there.parent.mkdir(exist_ok=True)

    def save_by_renaming():
        file.with_suffix(".tmp").write_text(f"{file.read_text()}x-{mark}: 1\n")
        file.with_suffix(".tmp").replace(file)

    actions = {
        "edit": lambda: file.write_text(f"{file.read_text()}x-{mark}: 1\n"),
        "break": lambda: file.write_text(f"{file.read_text()}[\n"),
        "save": save_by_renaming,
        "move": lambda: there.exists() or file.rename(there),
        "twin": lambda: there.exists() or shutil.copy(file, there),
        "namesake": lambda: there.exists() or home.card(file.stem, "blocked"),
        "copy": lambda: shutil.copy(file, home.root / f"board/todo/{file.stem} (1).yaml"),
        "rename": lambda: file.rename(file.with_stem(mark)),
        "delete": file.unlink,
        "comment": lambda: home.attempt("card.comment", file.stem, mark),
        "reopen": lambda: home.attempt("card.move", file.stem, "triage"),
        "undo": lambda: home.attempt("board.undo"),
        "commit": lambda: home.git("commit", "-a", "--allow-empty", "-m", mark),
    }
    name = chance.choice(list(actions))
    print(name, file, there)
    actions[name]()
    return name in ("edit", "break")


@pytest.mark.first_case
@pytest.mark.parametrize("seed", range(1, 21))
def test_leaving_months_out_finds_what_a_scan_of_everything_does(home, archive, user, seed):
    chance, place = random.Random(seed), Home.at(home.root)
    with Index(place) as watchers:
        watchers.scanner = HintedScanner(place, watchers.cache, lambda: None)
        for number in range(15):
            needs_full_scan, now = act(home, chance, f"n{number}"), clock()
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(MonthKeeper, "_past_months", lambda self: {})
                patch.setattr("hermit.store.scan.index.Cache", lambda _: Cache(user))
                with Index(place) as whole:
                    expected = findings(whole, now, needs_full_scan)
            with Index(place) as commands:
                assert findings(commands, now, needs_full_scan) == expected
            assert findings(watchers, now, needs_full_scan) == expected
            if chance.random() < 0.7:
                home.step()
            closed(home)
            read_home(watchers)
