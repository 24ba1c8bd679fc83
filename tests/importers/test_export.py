import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermit.importers.sources.values import moment, word, words
from hermit.importers.writing.record_files import FACTS, card_text, facts_text
from hermit.model.cards.card import Card
from hermit.model.cards.events import Event, EventType
from hermit.store.yaml.card_text import read_card
from hermit.views.export import as_cell


def test_json_loses_nothing_and_csv_has_no_formula(home):
    body = '-1+1, "quoted"\nsecond line 潮'
    home.card("=sum", title="=1+1", body=body, priority=-2, tags=["@x"], run="echo 4", colour="red")
    home.card("old", "archived")
    home.write("board/todo/torn.yaml", "title: [\n")
    home.until_idle()

    exported = home.json("board.export")
    first, old = exported["cards"]
    assert (first["title"], first["body"], old["status"]) == ("=1+1", body, "archived")
    assert first["own"] == {"colour": 'colour: "red"'}
    assert first["text"] == home.file_of("=sum").read_text()
    assert first["sessions"][0]["summary"] == "4"
    assert home.json("card.show", "=sum").items() <= first.items()
    assert exported["unreadable"][0]["text"] == "title: [\n"

    row, _, torn = csv.DictReader(io.StringIO(home.run("board.export", "--csv"), newline=""))
    cells = [row[name] for name in ("id", "title", "tags", "body", "priority", "sessions")]
    assert cells == ["'=sum", "'=1+1", "'@x", f"'{body}", "-2", "1"]
    assert torn["problem"].startswith("board/todo/torn.yaml:")
    for flags in ([], ["--csv", "--json"], ["--csv", "--publish"]):
        assert "give one of" in home.refusal("board.export", *flags)


@pytest.mark.parametrize("text", ["=A1", "+1", "-x", "@x", "\tx", "\rx", "  =A1", "\uff1dA1"])
def test_a_cell_that_could_be_a_formula_is_marked_as_text(text):
    assert as_cell(text) == f"'{text}"
    assert as_cell(f"a{text}") == f"a{text}"


_AWKWARD = [
    "\n",
    " ",
    "\t",
    "\r",
    ": ",
    " #",
    "- ",
    "'",
    '"',
    "\\",
    "null",
    "---",
    "\x85",
    "a",
    "|",
]
_TEXTS = (st.text() | st.lists(st.sampled_from(_AWKWARD)).map("".join)).filter(word)


@settings(max_examples=150)
@given(_TEXTS)
def test_an_imported_card_reads_back_as_it_was_written(text):
    said = Event(at=moment(10**9), event=EventType.COMMENTED, by=word(text), text=text)
    own = {FACTS: facts_text({word(text): text, "list": words(text)})}
    card = Card(title=text, body=text, tags=words(text), log=(said,), own=own)
    assert read_card(card_text(card), None) == card
