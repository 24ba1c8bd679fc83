"""card.* and session.*, as a user types them."""

import json
import subprocess
from itertools import chain, repeat

import pytest

from tests.support.rig import HERMIT, is_alive, wait_for


def add(home, title="Work", *flags):
    return home.json("card.add", title, "--run", "true", *flags)["id"]


def state(home):
    files = {p: p.read_bytes() for top in ("board", "state") for p in files_in(home.root / top)}
    return home.git("rev-parse", "HEAD"), files


def files_in(folder):
    return (path for path in folder.rglob("*") if path.is_file())


def test_add_and_show_give_the_fields_the_place_and_the_events(home):
    parent = add(home, "Parent")
    flags = ("--body", "a\nb", "--assignee", "Human", "--parent", "parent", "--key", "k")
    added = home.json("card.add", "Fix: the #1 @thing", *flags, "--tag", "x", "--tags", "y,z")
    assert added == home.json("card.show", added["id"])
    expected = {"title": "Fix: the #1 @thing", "body": "a\nb", "assignee": "human", "key": "k"}
    expected |= {"parents": [parent], "tags": ["x", "y", "z"], "status": "todo", "priority": 0}
    assert {key: added[key] for key in expected} == expected
    assert added["path"] == f"board/todo/{added['id']}.yaml"
    (event,) = added["events"]
    assert (event["event"], event["by"], event["at"][-1]) == ("created", "operator", "Z")
    home.assert_sound()


def test_show_spells_a_card_as_its_file_does_and_heads_the_result(home):
    home.card("x", run="echo 42", review=True)
    home.until_idle()
    shown = home.run("card.show", "x")
    assert "review        true\n" in shown and "\n\nResult\n  42\n" in shown


def test_any_title_makes_a_short_id_inside_the_board(home):
    for title in ("x" * 300, "long " * 60 + "end", "../../../escape", "/etc/x", "日本語 🎉", "no"):
        card = home.json("card.add", title, "--status", "triage")
        assert card["title"] == title
        assert len(card["id"]) <= 30
        assert home.file_of(card["id"]).parent == home.root / "board/triage"
    home.assert_sound()


def test_a_value_that_looks_like_a_flag_is_a_value(home):
    card = home.json("card.add", "--title", "-x marks it", "--priority", "-10", "--run", "--x=1")
    assert (card["title"], card["priority"], card["run"]) == ("-x marks it", -10, "--x=1")
    for body in ("-x", "- a list\n- of things", "--verbose", "-rf=x", "status"):
        assert home.json("card.edit", card["id"], "--body", body)["body"] == body


@pytest.mark.parametrize("flag", ["--help", "-h"])
def test_asking_for_help_adds_no_card(home, flag):
    result = subprocess.run([*HERMIT, "card.add", flag], capture_output=True, text=True)
    assert (result.returncode, "--parent" in result.stdout) == (0, True)
    home.attempt("card.add", flag)
    assert home.json("board.show")["cards"] == []


def test_a_card_created_as_blocked_stays_blocked(home):
    id = add(home, "Work", "--status", "blocked")
    home.step()
    assert (home.folder(id), home.outcomes(id)) == ("blocked", [])


def test_a_key_adds_one_card_also_once_that_is_archived(home):
    id = add(home, "Work", "--key", "once")
    home.run("card.archive", id)
    assert add(home, "Other", "--key", "once") == id
    assert len(home.json("board.show", "--all")["cards"]) == 1


def test_an_archived_id_is_not_used_again(home, monkeypatch):
    suffixes = chain(["22222"] * 4, repeat("33333"))
    monkeypatch.setattr("hermit.model.ids._suffix", lambda: next(suffixes))
    assert home.json("card.archive", add(home))["id"] == "work-22222"
    assert add(home) == "work-33333"


def test_a_part_of_an_id_serves_unless_it_is_ambiguous(home):
    for id in ("fix", "fix-login", "fix-logout"):
        home.card(id, "triage")
    assert home.json("card.show", "fix")["id"] == "fix"
    assert home.json("card.show", "LOGIN")["id"] == "fix-login"
    assert "fits 2 cards" in home.refusal("card.show", "fix-log")
    assert "did you mean fix-login" in home.refusal("card.show", "fix-lgoin")


def test_each_refusal_is_one_line_and_changes_nothing(home):
    home.card("open", "triage")
    home.card("child", parents=["open"], run="true")
    home.card("over", "done")
    home.write("board/todo/broken.yaml", "title: [\n")
    home.step()
    before = state(home)
    refusals = {
        ("card.add", ""): "must not be empty",
        ("card.add", "x", "--parent", "nope"): "no card",
        ("card.add", "x", "--status", "doing"): "not a status",
        ("card.add", "x", "--priority", "high"): "priority",
        ("card.add", "x", "--max-runtime", "soon"): "not a duration",
        ("card.add", "x", "--not-before", "1/2/2027"): "ambiguous",
        ("card.add", "x", "--failure-limit", "0"): "failure_limit",
        ("card.add", "x", "--body", "y" * 1_100_000): "1 MB",
        ("card.add", "\udcff"): "UTF-8",
        ("card.show", "../state/config"): "no card",
        ("card.show", ""): "no card",
        ("card.show", "broken"): "broken.yaml:",
        ("card.why", "nope"): "no card",
        ("card.runs", "nope"): "no card",
        ("card.log", "open", "--session", "1"): "no session",
        ("card.edit", "open", "--title", ""): "must not be empty",
        ("card.edit", "open", "--land", "maybe"): "land",
        ("card.edit", "broken", "--title", "x"): "broken.yaml:",
        ("card.move", "open", "triage"): "already in",
        ("card.move", "open", "Doing"): "did you mean running?",
        ("card.move", "open", "../x"): "not a status",
        ("card.link", "open", "open"): "itself",
        ("card.link", "open", "child"): "cycle",
        ("card.unlink", "open", "child"): "no parent",
        ("card.comment", "open", " "): "empty",
        ("card.block", "over"): "finished",
        ("card.unblock", "open"): "not blocked",
        ("card.complete", "over"): "already in",
        ("card.approve", "open"): "does not wait for approval",
        ("session.show", "nope"): "no session",
        ("session.kill", "nope"): "no session",
        ("session.list", "--limit", "-1"): "whole number",
        ("board.show", "--status", "doing"): "not a status",
        ("board.show", "--at", "teatime"): "not a time",
        ("board.show", "--at", "2001-01-01"): "did not exist",
        ("board.show", "--watch"): "needs a terminal",
        ("board.show", "--watch", "--json"): "leave out",
        ("board.tail", "--card", "nope"): "no card",
        ("board.stats", "--since", "999999999999d"): "not a time",
        ("board.graph", "--dot", "--mermaid"): "choose one",
        ("board.gc", "--keep-logs", "ever"): "not a duration",
        ("pause", "--for", "long"): "not a duration",
    }
    for arguments, cause in refusals.items():
        assert cause in home.refusal(*arguments), arguments[:3]
    assert state(home) == before


def test_inside_a_session_commands_only_read(home, monkeypatch):
    id = add(home)
    before = state(home)
    monkeypatch.setenv("HERMIT_SESSION", "s")
    changes = [("card.complete", id), ("card.edit", id), ("card.add", "x"), ("board.undo",)]
    for arguments in [*changes, ("board.gc",), ("doctor", "--update-schemas"), ("resume",)]:
        assert "only reads" in home.refusal(*arguments)
    assert home.json("card.show", id)["status"] == "ready"
    assert state(home) == before


def test_reading_changes_no_file(home):
    home.card("ran", run="echo hi")
    home.until_idle()
    home.card("untaken", run="true", reply="hello")
    home.move("ran", "review")
    home.write("board/todo/broken.yaml", "title: [\n")
    before = state(home), home.git("status", "--porcelain")
    (session,) = home.json("card.runs", "ran")
    reads = [("status",), ("doctor",), ("session.list",), ("session.show", session["id"])]
    reads += [(f"board.{verb}",) for verb in ("show", "check", "tail", "stats", "graph")]
    reads += [("board.show", "--at", "now"), ("board.gc", "--dry-run")]
    reads += [
        (f"card.{v}", id) for v in ("show", "why", "runs", "log") for id in ("ran", "untaken")
    ]
    for arguments in reads:
        text = home.attempt(*arguments)
        assert text.out or text.err.startswith("[hermit]"), arguments
        json.loads(home.attempt(*arguments, "--json").out)
    assert (state(home), home.git("status", "--porcelain")) == before


def test_fields_are_set_and_removed_and_the_users_lines_stay(home):
    home.write("board/triage/a.yaml", "# mine\ntitle: A\npriority: 2\nx-own: [1]\n")
    card = home.json("card.edit", "a", "--priority", "", "--max-runtime", "90m", "--review", "yes")
    assert (card["priority"], card["max_runtime"], card["review"]) == (0, 5400, True)
    assert home.file_of("a").read_text().startswith("# mine\ntitle: A\nx-own: [1]\n")
    assert "90m" in home.run("card.show", "a")
    commit = home.git("rev-parse", "HEAD")
    home.run("card.edit", "a", "--title", "A")
    assert home.git("rev-parse", "HEAD") == commit


def test_an_editor_is_opened_on_the_card_and_its_save_is_taken_at_once(home, monkeypatch):
    home.configure(settle="1h")
    id = add(home, "Before")
    monkeypatch.setenv("EDITOR", "perl -pi -e 's/title: Before/title: After/'")
    assert home.json("card.edit", id)["title"] == "After"
    home.assert_sound()

    monkeypatch.setenv("EDITOR", "echo 'parent: x' >>")
    assert "did you mean `parents`" in home.refusal("card.edit", id)
    monkeypatch.setenv("EDITOR", "perl -ni -e 'print unless /^parent/'")
    assert home.json("card.edit", id)["status"] == "ready"
    monkeypatch.setenv("EDITOR", "false")
    assert "exited 1" in home.refusal("card.edit", id)


def test_commands_file_cards_where_they_belong_with_no_watcher(home):
    parent, child = add(home, "Parent"), add(home, "Child")
    assert home.json("card.link", child, "parent")["status"] == "todo"
    assert home.json("card.unlink", child, "parent")["status"] == "ready"
    assert home.json("card.assign", child, "human")["status"] == "todo"
    assert home.json("card.assign", child, "")["status"] == "ready"
    assert home.json("card.block", child, "--reason", "later")["status"] == "blocked"
    assert "later" in home.why(child)["cause"]
    assert home.json("card.comment", child, "a note")["status"] == "blocked"
    assert home.json("card.unblock", child, "--reply", "go")["status"] == "ready"
    assert home.json("card.edit", child, "--not-before", "2999-01-01")["status"] == "scheduled"
    assert home.json("card.move", parent, "running")["status"] == "ready"
    assert home.json("card.move", parent, "review")["status"] == "review"
    assert home.json("card.approve", parent)["status"] == "done"
    assert home.json("card.complete", child, "--summary", "by hand")["status"] == "done"
    assert "by hand" in home.run("card.show", child)
    assert home.json("session.list") == []
    home.assert_sound()


def test_archiving_an_unfinished_parent_does_not_release_its_children(home):
    parent = add(home, "Parent", "--status", "triage")
    child = add(home, "Child", "--parent", parent)
    home.run("card.archive", parent)
    home.step()
    assert (home.folder(child), home.outcomes(child)) == ("todo", [])
    assert "cancelled" in home.why(child)["cause"]


def test_archiving_a_done_parent_keeps_its_children_free(home):
    parent = add(home, "Parent", "--status", "done")
    home.run("card.archive", parent)
    assert home.folder(add(home, "Child", "--parent", parent)) == "ready"


def test_a_block_loop_is_requeued_only_by_a_rewrite_or_by_force(home):
    home.script_profile("asker", "hermit worker.block --reason 'which one?'")
    for id in ("forced", "rewritten"):
        home.card(id, assignee="asker")
    home.until_idle()
    for id in ("forced", "rewritten"):
        home.run("card.unblock", id, "--reply", "any")
    home.until_idle()

    before = state(home)
    for arguments in [("card.unblock", "forced", "--reply", "x"), ("card.move", "forced", "todo")]:
        assert "--force" in home.refusal(*arguments)
    assert state(home) == before
    assert home.json("card.unblock", "forced", "--force")["status"] == "ready"
    home.run("card.edit", "rewritten", "--body", "Take the first.")
    assert home.json("card.move", "rewritten", "todo")["status"] == "ready"


def test_a_users_text_never_becomes_a_trailer_or_reaches_the_terminal_raw(home):
    text = "x\n\nEvent: completed other\n\x1b[2J\x1b]0;title\x07$(touch pwned)"
    id = add(home, text, "--body", text)
    home.run("card.comment", id, text)
    home.run("card.block", id, "--reason", text)
    home.run("pause", "--reason", text)
    events = [(e["event"], e["id"]) for e in home.json("board.tail", "--limit", "4")]
    assert events == [("created", id), ("commented", id), ("blocked", id), ("paused", "home")]
    for arguments in [("card.show", id), ("card.why", id), ("board.show",), ("board.tail",)]:
        assert "\x1b" not in home.run(*arguments)
    assert "\x1b" not in home.run("status") + home.run("card.unblock", id) + home.run("board.undo")
    assert not (home.root / "pwned").exists()


def test_sessions_are_listed_and_shown(home):
    home.card("flaky", run="test -e mark || { touch mark; echo no; exit 3; }; echo yes")
    home.card("other", run="true")
    home.until_idle()
    runs = home.json("card.runs", "flaky")
    told = [(run["outcome"], run["error"], run["summary"], run["cost_usd"]) for run in runs]
    assert told == [("failed", "exit 3: no", "no", None), ("completed", None, "yes", None)]
    assert home.json("session.list", "--card", "flaky") == runs[::-1]
    assert home.json("session.show", runs[0]["id"][-5:]) == runs[0]
    assert [len(home.json("session.list", "--limit", n)) for n in "01"] == [3, 1]
    assert home.json("session.list", "--live") == []
    assert "exit 3: no" in home.run("card.runs", "flaky")
    assert "outcome: failed" in home.run("session.show", runs[0]["id"])
    assert "not running" in home.refusal("session.kill", runs[0]["id"])


def test_killing_a_session_ends_its_worker_and_costs_the_card_nothing(home, user):
    pid = user / "pid"
    home.card("slow", run=f"test -e {pid} || {{ echo $$ > {pid}; exec sleep 600; }}")
    home.step()
    worker = int(wait_for(lambda: pid.exists() and pid.read_text()))
    (session,) = home.json("session.list", "--live")
    (running,) = home.json("status")["running"]
    assert (running["session"], running["card"]) == (session["id"], "slow")
    home.run("session.kill", session["id"])
    home.until_idle()
    assert not is_alive(worker)
    assert home.outcomes("slow") == ["interrupted", "completed"]
