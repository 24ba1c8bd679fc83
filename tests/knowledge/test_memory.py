"""The operator's facts."""

import pytest

from hermit.actions.commands import change
from hermit.knowledge import memory
from hermit.model.errors import Refusal
from hermit.model.knowledge.memory import facts_in, read_fact, with_fact, without_fact
from hermit.store.home import Home

TYPED = """\
<!-- a hint
- about tea -->
# Me
- I drink tea
* I drink tea at noon,
  and at the café
  - Never on Fridays <!-- really -->

1. 我住在东京
Deploys need a review
---
"""


@pytest.mark.parametrize("typed", [TYPED, TYPED.replace("\n", "\r"), TYPED.replace("- ", "-\xa0")])
def test_facts_are_list_items_and_plain_lines(typed):
    assert [fact.text for fact in facts_in(typed)] == [
        *("I drink tea", "I drink tea at noon, and at the café", "Never on Fridays"),
        *("我住在东京", "Deploys need a review"),
    ]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("typed", "gone"),
    [
        ("i drink tea.", "- I drink tea\n"),
        ("CAFE", "* I drink tea at noon,\n  and at the café\n"),
        ("fridays", "  - Never on Fridays "),
        ("东京", "1. 我住在东京\n"),
        ("review deploys", "Deploys need a review\n"),
    ],
)
def test_forgetting_removes_one_fact_and_nothing_else(typed, gone, line_end):
    left = without_fact(TYPED.replace("\n", line_end), typed)[0]
    assert left == TYPED.replace(gone, "").replace("\n", line_end)


def test_what_fits_several_facts_or_none_removes_none():
    with pytest.raises(Refusal, match=r"fits 2 facts.*I drink tea.*at noon"):
        without_fact(TYPED, "tea")
    for typed in ("hint", "te", "", ".*", "Me"):
        with pytest.raises(Refusal, match="no fact"):
            without_fact(TYPED, typed)


def test_a_fact_is_one_bounded_line_and_is_added_once():
    assert with_fact(TYPED, "i drink TEA.") == TYPED
    assert with_fact("a\r\nb", read_fact("- x\n# y <!--")) == "a\r\nb\r\n- x # y <! --\r\n"
    with pytest.raises(Refusal, match="500 characters"):
        read_fact("x" * 501)
    with pytest.raises(Refusal, match="is full"):
        with_fact("x" * 8000, "y")
    with pytest.raises(Refusal, match="close it"):
        with_fact("<!-- open", "y")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_save_by_hand_is_kept_and_committed_first(home, encoding):
    file = home.write("state/MEMORY.md", "- Zoë\r\n".encode(encoding))
    change(Home.at(home.root), lambda draft: memory.remember(draft, "Hats"))
    assert file.read_bytes() == "- Zoë\r\n- Hats\r\n".encode(encoding)
    assert len(home.git("log", "-2", "--format=%h", "--", file).split()) == 2
    assert home.subjects()[-1] == "state/MEMORY.md: remembered, Hats"
    home.assert_sound()


def test_a_secret_is_refused(home):
    home.write("state/secrets.env", "SHOP=hunter2hunter2\n")
    with pytest.raises(Refusal, match="would be committed"):
        change(Home.at(home.root), lambda draft: memory.remember(draft, "it is hunter2hunter2"))
    assert "hunter2" not in home.git("log", "-p")


@pytest.mark.parametrize("typed", ["x" * 499 + " and more", "- " + "x" * 501])
def test_a_fact_that_is_too_long_is_refused_and_never_cut(typed):
    with pytest.raises(Refusal, match="may have 500 characters"):
        read_fact(typed)
