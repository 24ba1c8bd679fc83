"""What is typed for a card: its body from a stream, words of its title, a command for an agent."""

import io
import sys
import unicodedata

import pytest

from hermit.model.errors import Refusal
from hermit.model.ids import new_card_id
from hermit.model.title_search import find_by_title
from hermit.store.scan.index import Index
from hermit.tasks.mcp_tools import TOOLS


@pytest.fixture
def pipe(monkeypatch):
    """A function that puts bytes on standard input."""
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_a_body_comes_from_standard_input_or_a_file(home, user, pipe):
    pipe("Строка\n- two\n".encode())
    card = home.json("card.add", "Job", "--body", "-", "--status", "triage")
    assert card["body"] == "Строка\n- two\n"
    (user / "body.md").write_bytes(b"\xef\xbb\xbfOne\r\nTwo\r\n")
    assert home.json("card.edit", "job", "--body-file", "~/body.md")["body"] == "One\nTwo\n"
    for data in ("\ufeffCafé\r\nTwo\r\n".encode("utf-16-le"), "Café\rTwo\r".encode()):
        pipe(data)
        assert home.json("card.edit", "job", "--body", "-")["body"] == "Café\nTwo\n"
    pipe(b"Look around\n")
    home.run("routine.add", "look", "--every", "1h", "--body", "-")
    assert "Look around" in (home.root / "state/routines/look.yaml").read_text()


def test_a_body_that_is_endless_empty_or_not_text_is_refused(home, user, pipe):
    def refusal(*flags):
        return home.refusal("card.add", "Job", *flags)

    assert "over the limit of 1 MB" in refusal("--body-file", "/dev/zero")
    assert "No such file" in refusal("--body-file", "missing.md")
    assert "Is a directory" in refusal("--body-file", user)
    assert "use one of them" in refusal("--body-file", "a", "--body", "b")
    for data, cause in ((b"\n", "is empty"), (b"\xff", "not UTF-8"), (b"a\0", "not UTF-8")):
        pipe(data)
        assert cause in refusal("--body", "-")
    assert home.json("board.show")["cards"] == []


@pytest.mark.parametrize("name", ["card_add", "card_edit", "routine_add"])
def test_a_tool_takes_its_body_only_as_text(name):
    schema = TOOLS[name].schema
    assert "body_file" not in schema["properties"]
    with pytest.raises(Refusal, match="no standard input"):
        TOOLS[name].values(dict.fromkeys(schema["required"], "x") | {"body": "-"})


def test_an_id_spells_its_title_in_latin_letters():
    slugs = {
        "Добавить экспорт": "dobavit-eksport",
        "Больше тестов": "bolshe-testov",
        "添加CSV导出": "tian-jia-csv-dao-chu",
        "Größe ändern": "grosse-andern",
        unicodedata.normalize("NFD", "Café crème"): "cafe-creme",
        "🚀 Don\u2019t deploy": "dont-deploy",
        "🚀": "rocket",
        "?!": "card",
    }
    assert {title: new_card_id(title)[:-6] for title in slugs} == slugs


def test_words_of_a_title_match_in_any_script_case_and_form():
    titles = {
        "ru": "Добавить Экспорт ёлок",
        "zh": "添加CSV导出功能",
        "fr": unicodedata.normalize("NFD", "Réparer l'été"),
        "de": "Straße bauen",
        "hi": "किताब लिखो",
        "ko": "로그인을 고치기",
    }
    wanted = {"ЭКСПОРТ": "ru", "елок добавить": "ru", "导出": "zh", "csv": "zh", "ÉTÉ": "fr"}
    wanted |= {"reparer": "fr", "STRASSE": "de", "किताब": "hi", "bau": None, "?": None, "क": None}
    wanted[unicodedata.normalize("NFD", "로그인")] = "ko"
    assert {typed: find_by_title(typed, titles) for typed in wanted} == wanted


def test_ids_come_before_titles_and_a_deleted_id_means_no_other_card(home):
    home.card("export", "archived", title="Old")
    home.card("a", "triage", title="Export the report")
    home.card("b", "triage", title="Print the report after the backup")
    gone = home.card("backup", "triage", title="Gone")
    home.step()
    assert home.json("card.show", "expor")["id"] == "export"
    assert home.json("card.show", "Export")["id"] == "export"
    assert home.json("card.block", "report print")["id"] == "b"
    assert "fits the titles of 2 cards (a, b)" in home.refusal("card.show", "report")
    gone.unlink()
    home.git("commit", "-qam", "Delete a card")
    assert "there is no card" in home.refusal("card.show", "backup")


def test_a_title_finds_an_archived_card_without_reading_the_archive(home, monkeypatch):
    home.card("other", "archived", title="Другой")
    card_id = home.json("card.add", "Добавить экспорт", "--status", "triage")["id"]
    home.run("card.archive", "Экспорт")
    home.step()
    read = []
    monkeypatch.setattr(Index, "preload_archived", lambda _, files, zone: read.extend(files))
    assert home.json("card.show", "Экспорт")["id"] == card_id
    assert "there is no card" in home.refusal("card.show", "ничего")
    assert [file.path.rpartition("/")[2] for file in read] == [f"{card_id}.yaml"]


def test_a_command_for_an_agent_is_refused(home):
    home.script_profile("reader", "true")
    home.card("shell", "triage", run="make")
    home.card("agent", "triage", assignee="claude")
    for words in (
        ["card.add", "Job", "--run", "make", "--assignee", "claude"],
        ["card.edit", "agent", "--run", "make"],
        ["card.edit", "shell", "--assignee", "claude"],
        ["card.assign", "shell", "claude"],
        ["routine.add", "job", "--every", "1h", "--run", "make", "--assignee", "claude"],
    ):
        assert "does not run the command in `run`, since claude is an agent" in home.refusal(*words)
    for assignee in ("human", "reader"):
        assert home.json("card.assign", "shell", assignee)["assignee"] == assignee
    assert home.json("card.edit", "shell", "--assignee", "claude", "--run", "")["run"] is None


def test_a_saved_command_for_an_agent_is_noted_once_and_holds_nothing(home):
    home.run("pause")
    home.card("job", run="make", assignee="claude")
    home.write("state/routines/nightly.yaml", "every: 1d\nrun: make\nassignee: claude\n")
    home.step()
    file = home.file_of("job")
    file.write_text("body: More\n" + file.read_text())
    saved = home.json("card.edit", "job", "--priority", "2")
    for card in (saved, home.json("routine.run", "nightly")):
        (note,) = [event["text"] for event in card["events"] if event["event"] == "commented"]
        assert "does not run the command" in note
        assert card["status"] == "ready"
    assert home.problems() == []
    home.profile("other", kind="claude")
    assert home.json("card.assign", "job", "other")["assignee"] == "other"
