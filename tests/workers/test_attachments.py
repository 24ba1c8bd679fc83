"""Files that the operator or a worker keeps with a card."""

import os
from pathlib import Path

from hermit.store.home import Home
from hermit.supervisor.client import ask
from tests.support.held_session import Held, waiting_profile

FOLDER = "state/artifacts/x/attachments"


def workspace_of(worker):
    return Path(worker.home.json("session.show", worker.session)["workspace"])


def news_of(worker):
    return [each.text for each in Home.at(worker.home.root).runs.of(worker.session).news()]


def test_a_file_is_committed_listed_and_told_and_a_name_used_again_keeps_both(home, worker, user):
    for text in ("first", "first", "second"):
        (user / "spec.md").write_text(text)
        said = home.run("card.attach", "x", user / "spec.md")

    paths = [f"{FOLDER}/spec.md", f"{FOLDER}/spec-2.md"]
    assert paths[1] in said
    assert [home.git("show", f"HEAD:{path}") for path in paths] == ["first", "second"]
    assert home.json("card.show", "x")["attachments"] == paths
    assert news_of(worker) == [
        f"operator attached a file to your card: {home.root}/{path}" for path in paths
    ]
    assert paths[0] in home.run("card.show", "x")
    assert f"Attachment: {home.root}/{paths[1]}" in worker.run("worker.show")
    home.assert_sound()

    (home.root / paths[0]).unlink()
    assert home.json("card.show", "x")["attachments"] == paths[1:]


def test_an_odd_name_becomes_a_plain_one_under_the_cards_first_id(home, user):
    home.card("x", "triage")
    home.step()
    home.file_of("x").rename(home.root / "board/triage/renamed.yaml")
    names = {
        ".git": "_git",
        ".gitattributes": "_gitattributes",
        "GIT~1": "GIT_1",
        "..\\up\nEvent: done x": "_._up_Event_ done x",
        "-rf *.bak. ": "_rf _.bak",
        os.fsdecode(b"\xff.png"): "_.png",
        "é" * 120 + ".txt": "é" * 75 + ".txt",
    }
    for name in names:
        (user / name).write_text("* text\n")
        home.run("card.attach", "renamed", user / name)
        (user / name).unlink()

    attached = home.json("card.show", "renamed")["attachments"]
    assert attached == [f"{FOLDER}/{name}" for name in names.values()]
    home.assert_sound()


def test_what_is_unfit_is_refused_and_changes_nothing(home, user, monkeypatch):
    monkeypatch.setenv("PASSED", "only the watcher knows")
    home.write("state/secrets.env", "TOKEN=a-secret-value\n")
    waiting_profile(home, pass_env=["PASSED"])
    worker = Held.start(home)
    place, commits = workspace_of(worker), home.subjects()
    (user / "outside").write_text("the operator's")
    (place / "link").symlink_to(user / "outside")
    (place / "door").symlink_to(user)
    (place / "leak").write_bytes(b"\x89PNG a-secret-value")
    (place / "passed").write_text("only the watcher knows")
    os.mkfifo(place / "pipe")
    with open(place / "huge", "wb") as file:
        file.truncate(25_000_001)

    for_anyone = {
        "huge": "over the limit of 25 MB",
        "pipe": "not a regular file",
        ".": "not a regular file",
        "missing": "No such file",
        "leak": "holds a secret",
    }
    outside = dict.fromkeys(["link", "door/outside", "../x2", user / "outside"], "outside your")
    for name, words in for_anyone.items():
        assert words in home.refusal("card.attach", "x", place / name)
    for name, words in (for_anyone | outside | {"passed": "holds a secret"}).items():
        assert words in worker.refusal("worker.attach", place / name)
    assert home.subjects() == commits


def test_a_worker_attaches_as_itself_and_only_so_many(home, worker, user):
    place = workspace_of(worker)
    (place / "shot.png").write_text("attached")
    granted, text = ask(worker.socket, {"tool": "attach", "arguments": {"path": "shot.png"}})
    assert granted and text.endswith(f"{FOLDER}/shot.png")
    assert (home.git("log", "-1", "--format=%an"), news_of(worker)) == ("bot", [])

    # A committed log that is nearly full spares nineteen calls.
    log = [{"at": "2026-01-01T00:00:00Z", "event": "created", "by": "operator", "id": "full"}]
    log[0]["to"] = "triage"
    log += [{"at": "2026-01-01T00:00:00Z", "event": "attached", "by": "bot"}] * 19
    home.git("add", home.card("full", "triage", log=log))
    home.git("commit", "-m", "Add")
    for _ in range(2):
        worker.run("worker.attach", place / "shot.png", "--card", "full")
    (place / "attachments").mkdir()
    (place / "attachments/shot.png").write_text("left in the workspace")
    refusal = worker.refusal("worker.attach", place / "attachments/shot.png", "--card", "full")
    assert "have attached 20 files" in refusal

    worker.run("worker.complete", "--summary", "done")
    assert "an attachment is at" in worker.exit()["not_kept"][0]
    assert (home.root / FOLDER / "shot.png").read_text() == "attached"
    home.assert_sound()


def test_a_log_from_elsewhere_names_no_file_outside_the_cards_folder(home, user):
    at = {"at": "2026-01-01T00:00:00Z", "by": "operator"}
    log = [
        at | {"event": "created", "id": "../../board/todo", "to": "triage"},
        at | {"event": "renamed", "id": "x"},
        at | {"event": "attached", "source": "state/secrets.env"},
    ]
    home.git("add", home.card("x", "triage", log=log))
    home.git("commit", "-m", "Add")
    (user / "note").write_text("text")

    assert home.json("card.show", "x")["attachments"] == []
    assert "cannot name a folder" in home.refusal("card.attach", "x", user / "note")
