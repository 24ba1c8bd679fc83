import json

import pytest

from tests.support.import_sources import DAY, NOW, Hermes, files_in, write

KEY = "sk-ant-" + "made-up-0" * 4


def cards(home):
    return {each["id"]: each for each in home.json("board.export")["cards"]}


def folders(home):
    return {id: card["status"] for id, card in cards(home).items()}


def gaps(result, kind="unmapped"):
    return "\n".join(f"{each['where']}: {each['message']}" for each in result[kind])


def test_a_live_board_arrives_whole_in_one_commit_and_is_only_read(home, hermes, imported):
    hermes.card("t_1", "done", completed_at=NOW - 60, result="merged", priority=2, tenant="north")
    hermes.run("t_1", "crashed", error="exit 0", metadata='{"protocol_violation": true}')
    hermes.run("t_1", "completed", summary="Reads both.\n14 tests pass.")
    hermes.card("t_2", "blocked", ["t_1"], title="no", body="---\n\ttab  \n...", skills='["tdd"]')
    hermes.event("t_2", "blocked", reason="Which datum?")
    hermes.comment("t_2", "Use mean sea level.", author="operator")
    hermes.card("t_3", "running", worker_pid=4242, max_runtime_seconds=600, max_retries=3)
    hermes.event("t_3", "heartbeat", hermes.run("t_3", None), note="half way")
    hermes.card("t_4", "archived")
    hermes.card("t_5", "done", completed_at=NOW - 30 * DAY)
    file = write(hermes.path.parent / "kanban/attachments/t_1/notes.md", "All in UTC.")
    hermes.insert("task_attachments", task_id="t_1", filename="notes.md", stored_path=str(file))
    hermes.insert("task_attachments", task_id="t_1", filename="x", stored_path=str(hermes.path))
    before, commits = files_in(hermes.path.parent), home.subjects()

    preview = home.json("board.import", hermes.path, "--dry-run")
    assert home.subjects() == commits and cards(home) == {}
    result = imported(hermes.path)

    assert result == preview | {"dry_run": False}
    assert result["added"] == {"cards": 5, "runs": 3, "comments": 1, "links": 1, "attachments": 1}
    assert "t_1: its attachment x is not beside the board" in gaps(result)
    assert files_in(hermes.path.parent) == before
    assert len(home.subjects()) == len(commits) + 1
    one, two, three, *_ = cards(home).values()
    assert [*folders(home).values()] == ["done", "triage", "triage", "archived", "archived"]
    assert [home.why(id)["code"] for id in ("t_4", "t_5")] == ["cancelled", "completed"]
    assert (one["priority"], one["tags"], one["events"][-1]["text"]) == (2, ["north"], "merged")
    assert home.outcomes("t_1") == ["protocol_violation", "completed"]
    assert (home.root / one["attachments"][0]).read_text() == "All in UTC."
    assert (two["title"], two["body"], two["parents"]) == ("no", "---\n\ttab  \n...", ["t_1"])
    assert two["events"][1]["by"] == "imported operator"
    assert "where it was blocked: Which datum?" in home.why("t_2")["cause"]
    assert (three["max_runtime"], three["failure_limit"]) == (600, 3)
    assert three["sessions"][0]["progress"] == ["half way"]
    assert "4242" not in home.file_of("t_3").read_text()

    home.step()
    assert len(home.subjects()) == len(commits) + 1


def test_a_closed_board_gets_no_file_beside_it(home, user, imported):
    with Hermes(user / "closed") as board:
        board.card("t_1")
    assert imported(user / "closed")["added"] == {"cards": 1}
    assert [file.name for file in (user / "closed").iterdir()] == ["kanban.db"]


def test_again_it_adds_only_what_is_new_whatever_became_of_the_cards(home, hermes, imported):
    for id in ("renamed", "archived", "deleted", "finishes"):
        hermes.card(id)
    hermes.comment("renamed", "first")
    imported(hermes.path)
    home.file_of("renamed").rename(home.root / "board/triage/mine.yaml")
    home.run("card.archive", "archived")
    home.git("rm", "-q", "board/triage/deleted.yaml")
    home.git("commit", "-qm", "Delete a card")
    home.step()
    commits = home.subjects()

    assert imported(hermes.path)["added"] == {}
    assert home.subjects() == commits

    hermes.card("new", parents=["renamed", "deleted"])
    hermes.comment("renamed", "second")
    hermes.comment("deleted", "unheard")
    hermes.link("finishes", "renamed")
    hermes.run("finishes", "completed", summary="Done there.")
    hermes.db.execute("UPDATE tasks SET status = 'done' WHERE id = 'finishes'")
    result = imported(hermes.path)

    assert result["added"] == {
        "cards": 1,
        "links": 2,
        "comments": 1,
        "runs": 1,
        "finished_cards": 1,
    }
    assert "new: a link is left out: its parent was deleted here" in gaps(result)
    board = cards(home)
    assert (board["new"]["parents"], board["mine"]["parents"]) == (["mine"], ["finishes"])
    assert [e["text"] for e in board["mine"]["events"] if e["by"] == "lead"] == ["first", "second"]
    assert board["finishes"]["status"] == "done"
    assert home.json("board.release")["cards"] == {"mine": "ready", "new": "todo"}


def test_an_unsafe_or_taken_id_gets_another_and_links_follow(home, hermes, imported):
    home.card("Taken", "triage")
    home.step()
    odd = ["taken", "../../out", ".hidden", "x" * 300, "a_BASE_1", "nul\0"]
    for id in odd:
        hermes.card(id)
    hermes.card("child", parents=odd)
    preview = home.json("board.import", hermes.path, "--dry-run")["renamed"]

    assert imported(hermes.path)["renamed"] == preview
    assert cards(home)["child"]["parents"] == [each["to"] for each in preview]
    assert [each["from"] for each in preview] == odd
    assert cards(home)["Taken"]["title"] == "Taken"


def test_a_damaged_record_is_named_and_the_rest_arrive(home, hermes, imported):
    hermes.card("untitled", title=None)
    hermes.card("odd", "paused", title=b"caf\xe9", priority="high", created_at="soon", skills="[")
    hermes.card("a", parents=["b", "gone"], created_at="2026-03-02T10:00:00")
    hermes.card("b", parents=["a", "b"])
    hermes.card("huge", body="line\n" * 300_000)
    hermes.run("huge", "completed", summary="\x01" * 2_000_000)
    hermes.comment("gone", "to nobody")
    result = imported(hermes.path)

    assert gaps(result, "damaged") == "untitled: it has no id, or no title"
    for words in ("'paused' is unknown", "link to gone", "close a cycle", "no such card for 1"):
        assert words in gaps(result)
    board = cards(home)
    assert sorted(board) == ["a", "b", "huge", "odd"]
    assert (home.root / board["huge"]["attachments"][0]).read_text().count("line") == 300_000
    assert home.outcomes("huge") == ["completed"]


def test_no_secret_reaches_git(home, hermes, imported):
    write(home.root / "state/secrets.env", "MINE=hunter2-of-the-home\n")
    write(hermes.path.parent / ".env", "OTHER_API_KEY=plain-words-of-theirs\n")
    secrets = [KEY, "hunter2-of-the-home", "plain-words-of-theirs", "in-a-url"]
    text = f"{' '.join(secrets[:3])} https://me:in-a-url@example.invalid"
    hermes.card(KEY, title=text, body=text, last_failure_error=text, assignee=KEY)
    hermes.comment(KEY, text, author=KEY)
    hermes.run(KEY, "crashed", error=text, metadata=json.dumps({"env": text}))
    hermes.card("t_1")
    file = write(hermes.path.parent / "attachments/t_1/env.txt", secrets[2])
    hermes.insert("task_attachments", task_id="t_1", stored_path=str(file))

    result = imported(hermes.path)

    everything = home.git("log", "-p") + json.dumps(result)
    assert [each for each in secrets if each in everything] == []
    assert "an attachment is left out: it holds a secret" in gaps(result)
    assert imported(hermes.path)["added"] == {}


def test_an_import_can_be_undone(home, hermes, imported):
    hermes.card("t_1")
    hermes.card("t_2", "done")
    hermes.run("t_2", "completed")
    imported(hermes.path)
    home.run("board.undo")
    assert cards(home) == {}
    assert imported(hermes.path)["added"] == {"cards": 2, "runs": 1}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "there is no"),
        (b"notes", "from no tool that Hermit knows"),
        (b"SQLite format 3\0" + b"torn" * 300, "cannot be read"),
    ],
)
def test_what_is_no_source_is_refused(home, user, content, words):
    if content:
        write(user / "source", content)
    assert words in home.refusal("board.import", user / "source")
