from datetime import UTC, datetime

from hermit.actions.commands import transact_in
from hermit.channels.notices.board_notices import announce
from hermit.reflection.job import reflect
from hermit.store.local import outbox
from hermit.tasks.cli.command import reading
from tests.support.import_sources import claude_hermit, proposal, spend


def test_one_command_sends_each_card_where_it_was(home, hermes, imported):
    for status in ("triage", "ready", "running", "scheduled", "blocked", "review"):
        hermes.card(status, status, assignee="bot")
    hermes.card("todo", "todo", ["blocked"])
    hermes.card("kept-back")
    hermes.card("edited", assignee="human")
    home.profile("bot", kind="claude")
    home.step()
    imported(hermes.path)
    home.run("card.move", "kept-back", "blocked")
    home.run("card.move", "kept-back", "triage")
    file = home.file_of("edited")
    file.write_text("# mine\n" + file.read_text())
    home.step()
    commits = home.subjects()

    preview = home.json("board.release", "--dry-run")
    assert home.subjects() == commits
    assert home.json("board.release") == preview

    assert preview["cards"] == {
        "ready": "ready",
        "running": "ready",
        "todo": "todo",
        "edited": "todo",
        "scheduled": "blocked",
        "blocked": "blocked",
        "review": "review",
    }
    assert {id: home.folder(id) for id in preview["cards"]} == preview["cards"]
    assert home.folder("triage") == home.folder("kept-back") == "triage"
    assert home.file_of("edited").read_text().startswith("# mine\n")
    assert len(home.subjects()) == len(commits) + 1
    assert (preview["moved"], preview["drafts"]) == (["kept-back"], ["triage"])
    again = home.run("board.release")
    assert again.startswith("Released nothing.\n")
    assert "left alone: kept-back\n" in again and "left in triage/: triage\n" in again
    home.assert_sound()


def test_what_brings_its_own_powers_is_shown_and_approved_only_as_shown(
    home, hermes, user, imported
):
    home.script_profile("script", "cat > brief; hermit worker.complete --summary ok")
    home.step()
    (user / "data").mkdir()
    hermes.card("parent", "done")
    hermes.run("parent", "completed", summary="The units are metres.")
    place = {"workspace_kind": "dir", "workspace_path": str(user / "data")}
    hermes.card("in-dir", parents=["parent"], assignee="script", **place)
    for _ in range(3):
        hermes.run("in-dir", "crashed", error="killed")
    hermes.card("gains-a-command")
    imported(hermes.path)
    assert home.why("in-dir")["code"] == "needs_approval"
    home.run("card.edit", "gains-a-command", "--run", "true")

    shown = home.run("board.release")
    assert f"assignee: script\n  workspace: {user}/data" in shown and "run: true" in shown
    assert home.folder("in-dir") == home.folder("gains-a-command") == "triage"
    code = home.json("board.release")["code"]
    assert f"--approve {code}" in shown

    home.run("card.edit", "gains-a-command", "--run", "echo other")
    assert "not for what waits now" in home.refusal("board.release", "--approve", code)
    home.run("board.release", "--approve", home.json("board.release")["code"])
    home.until_idle()
    assert home.folder("in-dir") == home.folder("gains-a-command") == "done"
    assert "approved" in home.events("in-dir")
    assert "The units are metres." in (user / "data/brief").read_text()


def test_old_news_is_not_announced(home, hermes, user, imported):
    hermes.card("asked", "blocked", assignee="shell")
    hermes.run("asked", "blocked", summary="Which one?")
    hermes.card("looked-at", "review")
    proposal(claude_hermit(user / "project"), "PROP-001-glaze-100000")
    imported(hermes.path)
    imported(user / "project")

    def notices():
        with reading(cold=True) as state:
            announce(state)
            return outbox.notices(state.home)

    assert notices() == []
    home.run("board.release", "--approve", home.json("board.release")["code"])
    assert home.folder("asked") == "blocked"
    assert notices() == []


def test_imported_work_spends_no_budget_and_wakes_no_reflection(home, hermes, user, imported):
    home.script_profile("bot", "hermit worker.complete --summary ok")
    home.card("own", assignee="bot")
    home.until_idle()
    hermes.card("t_1")
    for _ in range(5):
        hermes.run("t_1", "crashed", error="out of memory")
    claude_hermit(user / "kiln")
    spend(user / "kiln", datetime.now(UTC).isoformat(), 500)
    imported(hermes.path)
    imported(user / "kiln")

    shown = home.json("cost.show")
    assert (shown["total"]["cost_usd"], shown["budget"]["caps"][0]["spent_usd"]) == (500, 0)
    with reading() as state:
        assert reflect(state, transact_in(state.home)) is None


def test_a_release_that_was_undone_can_be_made_again(home, hermes):
    hermes.card("t_1")
    hermes.card("t_2", "blocked")
    hermes.card("t_3", assignee="nobody")
    home.run("board.import", hermes.path)

    def release():
        return home.json("board.release", "--approve", code)["cards"]

    code = home.json("board.release", "--dry-run")["code"]
    first = release()
    home.run("board.undo")
    assert sorted(first) == ["t_1", "t_2", "t_3"]
    assert release() == first
    home.assert_sound()
