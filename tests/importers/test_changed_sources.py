import shutil

from tests.importers.test_hermes import cards, gaps
from tests.support.import_sources import Hermes, backlog, backlog_task


def test_a_card_deleted_in_its_source_is_not_released(home, hermes, user):
    for id in ("deleted", "damaged", "returns", "stays"):
        hermes.card(id)
    home.run("board.import", hermes.path)
    with Hermes(user / "other") as other:
        other.card("elsewhere")
        assert gaps(home.json("board.import", other.path)) == ""
    hermes.db.execute("DELETE FROM tasks WHERE id IN ('deleted', 'returns')")
    hermes.db.execute("UPDATE tasks SET title = NULL WHERE id = 'damaged'")

    result = home.json("board.import", shutil.copytree(hermes.path.parent, user / "copy"))

    assert [each["where"] for each in result["unmapped"]] == ["deleted", "returns"]
    assert "no longer in Hermes Kanban" in gaps(result)
    hermes.card("returns")
    home.run("board.import", hermes.path)
    released = home.json("board.release")["cards"]
    assert sorted(released) == ["damaged", "elsewhere", "returns", "stays"]
    assert home.folder("deleted") == "triage"


def test_a_source_that_was_emptied_is_known_by_its_path(home, user):
    file = backlog_task(backlog(user / "kiln"), "KILN-1", "Fire it")
    home.run("board.import", user / "kiln")
    file.write_text("---\nid: KI")
    assert home.json("board.import", user / "kiln")["to_release"] == 1
    file.unlink()
    assert home.json("board.import", user / "kiln")["to_release"] == 0


def test_a_block_since_the_first_import_keeps_its_reason(home, hermes):
    hermes.card("t_1")
    home.run("board.import", hermes.path)
    hermes.db.execute("UPDATE tasks SET status = 'blocked'")
    hermes.event("t_1", "blocked", reason="Which kiln?")

    assert home.json("board.import", hermes.path)["added"] == {"changed_cards": 1}
    assert home.json("board.import", hermes.path)["added"] == {}
    assert home.json("board.release")["cards"] == {"t_1": "blocked"}
    assert cards(home)["t_1"]["events"][-1]["text"].endswith("it was blocked: Which kiln?")
    home.assert_sound()
