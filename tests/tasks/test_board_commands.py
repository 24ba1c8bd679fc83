"""board.show, status, board.tail, board.stats and board.graph."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from itertools import product

import pytest
from rich.cells import cell_len

from hermit.model.board import Board
from hermit.model.cards.card import Card, Entry
from hermit.model.cards.events import Status
from hermit.store.local.watcher_status import WatcherState, WatcherStatusFiles
from hermit.system import locks
from hermit.system.terminal import Terminal
from hermit.views.graph_view import CardGraph
from hermit.views.past import read_moment
from tests.support.rig import PATIENCE, wait_for


def ids(home, *flags):
    return sorted(card["id"] for card in home.json("board.show", *flags)["cards"])


def test_the_json_has_the_home_the_watcher_the_cards_and_the_problems(home):
    home.card("a", run="true", priority=2, tags=["x"], parents=["b"])
    home.write("board/todo/b.yaml", "title: ok\nasignee: me\n")
    shown = home.json("board.show")
    assert (shown["home"], shown["watcher"]) == (str(home.root), {"running": False})
    expected = {"id": "a", "title": "a", "status": "todo", "assignee": "shell", "priority": 2}
    assert shown["cards"][0].items() >= (expected | {"parents": ["b"], "tags": ["x"]}).items()
    (problem,) = shown["problems"]
    assert (problem["path"], problem["line"]) == ("board/todo/b.yaml", 2)
    checked = home.attempt("board.check")
    assert (checked.status, checked.out) == (1, f"board/todo/b.yaml:2: {problem['message']}\n")
    assert home.why("a").keys() >= {"code", "cause", "fix"}


def test_filters_narrow_the_board_together(home):
    home.card("a", "triage", tags=["x", "y"], body="About the Straße")
    home.card("b", "blocked", tags=["X"], assignee="human")
    home.card("c", "done", run="true")
    home.card("old", "done")
    home.run("card.archive", "old")
    assert ids(home) == ["a", "b", "c"]
    assert ids(home, "--all") == ["a", "b", "c", "old"]
    assert ids(home, "--status", "archived") == ["old"]
    assert ids(home, "--status", "done,triage", "--status", "Blocked") == ["a", "b", "c"]
    assert ids(home, "--tag", "x") == ["a", "b"]
    assert ids(home, "--tag", "x", "--tag", "y") == ["a"]
    assert ids(home, "--assignee", "shell") == ["c"]
    assert ids(home, "--search", "STRASSE") == ["a"]
    assert "No card fits" in home.run("board.show", "--tag", "x", "--status", "done")


def test_an_awkward_board_fits_the_terminal(home, monkeypatch):
    titles = ["日本語のとても長いタイトル" * 9, "🎉❤️ " * 50, "x" * 300, "a\x1b[2J\u202e\tb\nc"]
    for folder in ("triage", "todo", "done"):
        for number, title in enumerate(titles):
            id = f"{folder}-{'long-' * 12}{number}"
            home.card(id, folder, title=title, parents=["held"], priority=-100, tags=["a"])
    home.card("held", "triage", assignee="a-profile-with-a-long-name")
    home.run("card.block", "held", "--reason", "理由" * 400)
    home.step()
    commands = ("board.show", "board.graph", "board.tail", "status")
    for columns, command in product((120, 80, 40), commands):
        monkeypatch.setenv("COLUMNS", str(columns))
        text = home.run(command)
        assert [line for line in text.split("\n") if cell_len(line) > columns] == []
        assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
    assert len(set(re.findall(r"^  (\S+…\S+) ", home.run("board.show"), re.MULTILINE))) == 12


def test_what_needs_the_operator_comes_first_and_a_long_part_is_cut(home):
    for number in range(30):
        home.card(f"draft-{number:02}", "triage", priority=number)
        home.card(f"mine-{number:02}", assignee="human")
    home.card("fresh", run="true")
    text = home.run("board.show")
    assert text.split("\n")[1].startswith("No watcher is running")
    assert re.findall(r"^[A-Z ]+ \(\d+\)", text, re.MULTILINE) == [
        *("NEEDS YOU (30)", "TODO (1)", "TRIAGE (30)")
    ]
    assert re.findall(r"^  draft-(\d+)", text, re.MULTILINE)[:2] == ["29", "28"]
    assert text.count("… 20 more") == 2
    assert text.endswith("61 cards · 30 for you · no watcher\n")
    assert "more" not in home.run("board.show", "--limit", "0")
    assert len(home.run("status").splitlines()) <= 24
    assert len(home.json("status")["needs_you"]) == 30


def test_a_fresh_save_shows_its_countdown(home):
    home.configure(settle="1h")
    home.card("fresh", run="true")
    assert re.search(r"just saved; settles in \d+m", home.run("board.show"))


def test_a_board_with_nothing_open_says_so(home):
    assert "No cards yet" in home.run("board.show")
    home.card("old", "done")
    home.run("card.archive", "old")
    assert "Every card is archived" in home.run("board.show")
    assert home.json("status")["counts"]["archived"] == 1


def test_showing_the_board_imports_nothing_heavy_once_its_cache_is_warm(home):
    home.card("a", assignee="human", failure_limit=3, not_before="2999-01-01")
    home.step()
    home.run("board.show")
    command = [sys.executable, "-X", "importtime", "-m", "hermit", "board.show"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in imports.splitlines()}
    assert "hermit" in packages
    assert not packages & {"rich", "git", "ruamel", "jsonschema", "psutil", "watchdog", "dateutil"}


def test_a_silent_watcher_is_not_shown_as_healthy(home):
    presence = WatcherStatusFiles(home.private)
    lock = locks.acquire(presence.lock)
    try:
        presence.announce(WatcherState(pid=os.getpid()))
        presence.beat()
        assert "Nothing needs you" in home.run("status")
        os.utime(presence.lock, (0, 0))
        assert [hold["code"] for hold in home.json("status")["holds"]] == ["watcher_hung"]
        assert home.attempt("doctor").status == 1
    finally:
        os.close(lock)


def test_watching_redraws_until_it_is_interrupted(home):
    screen, terminal = pty.openpty()
    env = os.environ | {"TERM": "xterm", "LINES": "30"}
    watching = home.spawn("board.show", "--watch", stdout=terminal, stderr=terminal, env=env)
    drawn = bytearray()

    def shows(text):
        if select.select([screen], [], [], 0)[0]:
            drawn.extend(os.read(screen, 65536))
        return text in drawn

    try:
        wait_for(lambda: shows(b"No cards yet"))
        home.card("a", "triage", title="[bold]Arrived[/oops]")
        wait_for(lambda: shows(b"[bold]Arrived[/oops]"))
        watching.send_signal(signal.SIGINT)
        wait_for(lambda: shows(b"\x1b[?1049l"), "the screen to be given back")
        assert watching.wait(PATIENCE) == 130
    finally:
        os.close(screen)
        os.close(terminal)


def test_the_board_is_shown_as_it_was(home, monkeypatch):
    def at(hours):
        moment = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=hours)
        monkeypatch.setattr("hermit.store.transaction.transaction.clock", lambda: moment)

    at(1)
    id = home.json("card.add", "Then", "--run", "true")["id"]
    commit = home.git("rev-parse", "HEAD")
    at(3)
    home.run("card.edit", id, "--title", "Now")
    home.run("card.archive", id)
    home.card("uncommitted")
    at(4)

    for when in ("2h ago", commit[:7]):
        then = home.json("board.show", "--at", when)
        assert [(card["title"], card["status"]) for card in then["cards"]] == [("Then", "ready")]
        assert (then["commit"], then["holds"]) == (commit, [])
    assert ids(home, "--at", "3h 30m ago") == ids(home, "--at", "now") == []
    assert ids(home, "--at", "now", "--all") == [id]
    assert "as it was at" in home.run("board.show", "--at", "2h")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("90 minutes ago", "2026-03-10T08:30+02:00"),
        ("yesterday", "2026-03-09T10:00+02:00"),
        ("9:15", "2026-03-10T09:15+02:00"),
        ("23:00", "2026-03-09T23:00+02:00"),
        ("2026-03-01", "2026-03-01T00:00+02:00"),
        ("2026-03-01T12:00:00Z", "2026-03-01T12:00Z"),
        ("1 March 2026 3pm", "2026-03-01T15:00+02:00"),
    ],
)
def test_a_past_time_is_read_in_the_homes_zone(typed, meant):
    now = datetime.fromisoformat("2026-03-10T08:00Z")
    assert read_moment(typed, now, timezone(timedelta(hours=2))) == datetime.fromisoformat(meant)


def test_tail_tells_one_cards_events_also_once_it_is_gone(home):
    home.card("a", "triage")
    home.card("a-b", "triage")
    home.step()
    home.run("card.comment", "a-b", "about a")
    for _ in ("the comment", "a-b", "a"):
        home.run("board.undo")
    events = home.json("board.tail", "--card", "a")
    assert [(e["event"], e["id"], e["author"]) for e in events] == [
        ("created", "a", "operator"),
        ("deleted", "a", "operator"),
    ]


def test_tail_follows_new_commits(home):
    follower = home.spawn(
        "board.tail", "--follow", "--json", "--limit", "1", stdout=subprocess.PIPE
    )
    assert json.loads(follower.stdout.readline())["commit"] == home.git("rev-parse", "HEAD")
    home.run("pause")
    home.run("resume")
    told = [json.loads(follower.stdout.readline())["event"] for _ in range(2)]
    assert told == ["paused", "resumed"]


def test_stats_count_cards_and_outcomes_archived_ones_included(home):
    home.card("good", run="true")
    home.card("bad", run="false")
    home.card("mine", assignee="human")
    home.until_idle()
    home.run("card.archive", "good")
    stats = home.json("board.stats")
    assert {k: n for k, n in stats["counts"].items() if n} == {
        "todo": 1,
        "blocked": 1,
        "archived": 1,
    }
    assert (stats["outcomes"], stats["done"]) == ({"failed": 2, "completed": 1}, 1)
    assert {name: each["open"] for name, each in stats["assignees"].items()} == {
        "human": 1,
        "shell": 1,
    }
    assert stats["longest_in"]["blocked"]["id"] == "bad"
    assert home.json("board.stats", "--since", "2999-01-01")["sessions"] == 0
    assert "2 failed, 1 completed" in home.run("board.stats")


def test_the_graph_shows_diamonds_cycles_and_missing_parents(home):
    parents = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"], "x": ["y"], "y": ["x"], "z": []}
    for id, its in (parents | {"m": ["gone"]}).items():
        home.card(id, parents=its, title=id.upper())
    assert home.run("board.graph").split("\n\n") == [
        "a [todo] A\n├─ b [todo] B\n│  └─ d [todo] D\n└─ c [todo] C\n   └─ d (shown above)",
        "gone [missing]\n└─ m [todo] M",
        "y [todo] Y\n└─ x [todo] X\n   └─ y (a cycle)",
        "And 1 card with no links.\n",
    ]
    assert home.json("board.graph", "--card", "b")["edges"] == [
        {"parent": "a", "child": "b"},
        {"parent": "b", "child": "d"},
    ]


def test_a_users_text_stays_text_in_mermaid_and_dot(home):
    home.card("end", title='"] --> x; <b>`%%{}\\"\n&lt;\\')
    assert home.run("board.graph", "--mermaid").split("\n")[1] == (
        '  n0["end (todo)<br/>#34;#93; --#62; x#59; #60;b#62;#96;#37;#37;#123;#125;#92;#34; '
        '#38;lt#59;#92;"]'
    )
    assert home.run("board.graph", "--dot").split("\n")[2] == (
        r'  n0 [label="end (todo)\n\"] --> x; <b>`%%{}\\\" &amp;lt;\\"];'
    )


def test_a_title_is_not_taken_for_a_mermaid_statement(home):
    home.card("a", title="Set direction LR")
    assert "Set direction#32;LR" in home.run("board.graph", "--mermaid")


def test_a_chain_ten_thousand_deep_is_drawn_whole_and_within_the_width():
    board = Board()
    for number in range(10_000):
        card = Card(title="A link", parents=(f"c{(number - 1) % 10_000}",))
        board.cards[f"c{number}"] = Entry.of(f"c{number}", Status.TODO, "", card)
    graph = CardGraph(board, "c5000", archived=False)
    lines = graph.text(Terminal())
    assert sum("[todo]" in line for line in lines) == 10_000
    assert max(map(len, lines)) <= 80
    assert sum("-->" in line for line in graph.mermaid()) == 10_000
