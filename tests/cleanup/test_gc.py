"""board.gc removes only what Hermit made, and what is saved or spent."""

from pathlib import Path

from hermit.store.git import packing
from hermit.store.home import Home
from tests.support.rig import wait_for


def workspace_of(home, id):
    return Path(home.json("card.runs", id)[-1]["workspace"])


def names(leftovers):
    return {Path(each["path"]).name for each in leftovers}


def test_only_a_finished_cards_workspace_that_is_all_saved_is_removed(home, user):
    (user / "project").mkdir()
    for id in ("saved", "unfinished", "changed", "borrowed"):
        home.card(id, run="mkdir sub; echo data > sub/file", review=True)
    home.card("linked", run=f"ln -s {user}/project link")
    home.card("directory", run="echo data > file", workspace=str(user / "project"))
    home.until_idle()
    scratch = workspace_of(home, "saved").parent
    for id in ("saved", "changed", "borrowed"):
        home.run("card.approve", id)
    home.run("card.archive", "saved")
    home.card("borrower", "triage", workspace=str(scratch / "borrowed/sub"))
    (scratch / "changed/sub/file").write_text("later")
    (scratch / "stranger").mkdir()
    (scratch / "shortcut").symlink_to(user / "project")
    before = set(scratch.iterdir())

    planned = home.json("board.gc", "--dry-run")
    assert set(scratch.iterdir()) == before
    done = home.json("board.gc")

    assert (planned["removed"], planned["kept"]) == (done["removed"], done["kept"])
    assert (names(done["removed"]), done["removed"][0]["bytes"]) == ({"saved"}, 5)
    assert names(done["kept"]) == {"changed", "linked", "stranger"}
    assert set(scratch.iterdir()) == before - {scratch / "saved"}
    assert (user / "project/file").exists()
    assert "a change to sub/file was never saved" in home.run("board.gc")


def test_only_the_old_logs_of_finished_cards_are_removed(home):
    home.card("over", run="echo over")
    home.card("stuck", run="echo stuck; false", failure_limit=1)
    home.until_idle()
    home.card("live", run="echo live; exec sleep 600")
    home.step()
    wait_for(lambda: home.run("card.log", "live"))

    assert home.json("board.gc")["removed"] == []
    removed = home.json("board.gc", "--keep-logs", "0")["removed"]

    assert names(removed) == {home.json("card.runs", "over")[0]["id"]}
    assert "session.show" in home.refusal("card.log", "over")
    assert [home.run("card.log", id) for id in ("stuck", "live")] == ["stuck\n", "live\n"]
    assert workspace_of(home, "live").is_dir()


def test_only_a_repository_that_hermit_made_is_packed(home, user, monkeypatch):
    assert home.json("board.gc")["packed"]
    assert home.git("count-objects").startswith("0 objects")
    home.assert_sound()

    home.git("init", user / "project")
    home.run("hatch", "--path", user / "project", "--here", "--yes")
    monkeypatch.setenv("HERMIT_HOME", str(user / "project"))
    assert not home.json("board.gc")["packed"]
    assert list((user / "project/.git/objects/pack").iterdir()) == []


def test_packing_drops_hermits_old_lines_from_the_reflog_and_keeps_the_users(home, monkeypatch):
    home.git("commit", "--allow-empty", "-m", "Mine")
    for number in range(4):
        home.run("card.add", f"Card {number}", "--status", "triage")
    monkeypatch.setattr(packing, "_LONG_REFLOG", 0)
    monkeypatch.setattr(packing, "_LINES_KEPT", 2)
    assert packing.start_packing(Home.at(home.root)).wait() == 0
    for name in ("HEAD", "main"):
        moves = home.git("reflog", "--format=%gs", name).splitlines()
        assert moves[:3] == ["hermit", "hermit", "commit: Mine"] and "hermit" not in moves[3:]
    home.assert_sound()
