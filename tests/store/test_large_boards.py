"""On a large board a look takes most cards on trust. It must see what a look at them all does."""

import os
import random
import shutil

import pytest
from watchdog.events import EventsLostEvent

from hermit.store.home import Home
from hermit.store.scan import hinted_scan, scan
from hermit.store.scan.hinted_scan import LARGE, HintedScanner
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock, read_home
from hermit.watcher.file_events import FileEvents
from tests.support.rig import wait_for

FOLDERS = ("triage", "blocked", "done", "archived")


def fill(home, cards):
    for number in range(cards):
        home.card(f"c{number}", "triage", parents=[f"c{number - 1}"] * (number % 5 == 4))
    home.step()


def findings(index, now):
    state = HomeState(index, index.snapshot(), now, settle=0.0)
    unread = state.cards.ids - state.board.cards.keys()
    state.cards.load(unread)
    changes = {
        id: (each.file, each.gone, each.duplicates) for id, each in state.cards.changes.items()
    }
    board = state.board
    problems = board.broken_cards, sorted(map(str, board.other_problems))
    return state.snapshot.files, board.cards, unread, changes, problems, board.real_paths


class Hands:
    """Only a save in place leaves an event. Everything else must show without one."""

    def __init__(self, home, seed):
        self.home, self.random, self.events = home, random.Random(seed), set()

    def take_events(self):
        events, self.events = self.events, set()
        return events

    def act(self, mark):
        home, file = self.home, self.random.choice(sorted(self.home.root.glob("board/**/*.yaml")))
        there = home.root / "board" / self.random.choice(FOLDERS) / file.name

        def append(text):
            self.events.add(file.name)
            with file.open("a") as opened:
                opened.write(text)

        def unless_taken(place):
            return lambda: there.exists() or place(file, there)

        actions = {
            "edit": lambda: append(f"x-{mark}: 1\n"),
            "break": lambda: append("[\n"),
            "move": unless_taken(os.rename),
            "twin": unless_taken(shutil.copy),
            "rename": lambda: file.rename(file.with_stem(mark)),
            "delete": file.unlink,
            "save": lambda: home.card(mark, "todo", assignee="human", workspace=f"~/{mark}"),
            "stray": lambda: home.write(f"board/triage/{mark}{self.random.choice('~/')}x", ""),
            "comment": lambda: home.attempt("card.comment", file.stem, mark),
            "add": lambda: home.run("card.add", mark, "--status", "triage"),
            "commit": lambda: home.git("commit", "-a", "--allow-empty", "-m", mark),
            "zone": lambda: home.run("config.set", "timezone", f"Etc/GMT+{len(mark)}"),
            "step": home.step,
        }
        name = self.random.choice([*actions, "step", "step"])
        print(name, file.name)
        actions[name]()


@pytest.mark.first_case
@pytest.mark.parametrize("seed", range(1, 21))
def test_a_look_on_trust_finds_what_a_look_from_nothing_does(home, monkeypatch, seed):
    monkeypatch.setattr(hinted_scan, "LARGE", 2)
    for module in (scan, hinted_scan):
        monkeypatch.setattr(module, "TICK", 0.02)
    fill(home, 12)
    hands, place = Hands(home, seed), Home.at(home.root)
    with Index(place) as watchers:
        watchers.scanner = HintedScanner(place, watchers.cache, hands.take_events)
        for number in range(40):
            hands.act(f"n{number}")
            if hands.random.random() < 0.8:
                with Index(place) as fresh:
                    assert findings(watchers, now := clock()) == findings(fresh, now)


def test_a_look_asks_only_after_what_has_changed(home, monkeypatch):
    fill(home, LARGE + 10)
    place, asked, lstat = Home.at(home.root), [], os.lstat
    with Index(place) as index:
        index.scanner = HintedScanner(place, index.cache, set)
        read_home(index)
        home.run("card.comment", "c7", "Hello")
        monkeypatch.setattr(os, "lstat", lambda path: asked.append(str(path)) or lstat(path))
        assert read_home(index).board.cards["c7"].card.comments
    assert {path.rpartition("/")[2] for path in asked if "/triage/c" in path} == {"c7.yaml"}


def test_a_command_trusts_no_card_that_an_earlier_one_saw_at_rest(home):
    fill(home, LARGE + 10)
    home.run("board.show")
    file = home.file_of("c7")
    file.write_text(file.read_text().replace('title: "c7"', 'title: "C7"'))
    home.move("c8", "blocked")
    shown = {card["id"]: card for card in home.json("board.show")["cards"]}
    assert (shown["c7"]["title"], shown["c8"]["status"], len(shown)) == (
        "C7",
        "blocked",
        LARGE + 10,
    )


def test_a_watcher_takes_a_save_in_place_in_a_large_folder(home):
    fill(home, LARGE + 10)
    home.start_watcher()
    home.card("first", run="true")
    home.wait_until_in("first", "done")
    with home.file_of("c7").open("a") as file:
        file.write("reply: Hello\n")
    wait_for(lambda: "commented" in home.events("c7"), "the reply")


def test_no_event_is_relied_on_once_some_were_lost(home):
    with FileEvents(Home.at(home.root), print) as hints:
        hints.keep_watching()
        assert [hints.take_names(), hints.take_names()] == [None, set()]
        hints.dispatch(EventsLostEvent(str(home.root / "board")))
        hints.keep_watching()
        assert hints.take_names() is None
