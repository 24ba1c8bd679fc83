"""Pages: reading them, writing them, their catalog, and their archiving."""

import json

import pytest

from hermit.actions.commands import change
from hermit.knowledge import pages
from hermit.model.errors import Refusal
from hermit.model.knowledge.page import catalog
from hermit.store.home import Home
from hermit.store.yaml.page_text import read_page

COMPILED, RAW = "state/knowledge/compiled", "state/knowledge/raw"
CLEAN = "---\ntitle: Hats\ntags: [foundational, shop]\n---\nFelt sells.\n\nMore.\n"
BY_HAND = "---\n# mine\nTitle: 'Hats'  # so\nx: 1.10\ntags: Shop\n---\nFelt sells.\n"


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(each) for each in ("utf-8", "utf-8-sig", "utf-16")),
        *(CLEAN.replace("\n", each).encode() for each in ("\r\n", "\r", "  \n", "\n\n")),
        f"\n{CLEAN}".encode(),
        CLEAN.replace("[foundational, shop]", "Foundational, shop").encode(),
        CLEAN.replace("[foundational, shop]", "'#foundational #shop'").encode(),
        CLEAN.replace(" [foundational, shop]", "\n- foundational\n- shop").encode(),
        CLEAN.replace("title: Hats", "date: May\nauthor: me\ntype: x")
        .encode()
        .replace(b"Felt", b"# Hats\nFelt"),
    ],
)
def test_a_page_reads_the_same_however_it_was_saved(data):
    page = read_page(f"{COMPILED}/a.md", data, 0.0, None)
    assert (page.title, page.summary) == ("Hats", "Felt sells.")
    assert page.tags == ("foundational", "shop")


@pytest.mark.parametrize("text", ["Felt", "---\n---\nFelt", "# a\nFelt", "<!-- x -->\nFelt"])
def test_front_matter_is_optional(text):
    page = read_page(f"{COMPILED}/a.md", text.encode(), 0.0, None)
    assert (page.title, page.summary) == ("a", "Felt")


def test_the_catalog_never_passes_its_budget_and_names_before_it_describes():
    entries = [(f"page {number}: all about it", f"page {number}") for number in range(30)]
    for budget in range(800):
        text, named = catalog("Pages:", entries, budget)
        assert len(text) <= budget
        assert named in (0, 30) or f"and {30 - named} more" in text
    assert catalog("Pages:", entries, 300)[1] == 30
    assert catalog("Pages:", entries, 800)[0].count("all about it") == 30


def test_list_show_and_lint(home):
    home.configure(knowledge={"working_set_warn": 1})
    home.write(f"{COMPILED}/hats.md", CLEAN)
    home.write(f"{RAW}/hats.md", "A note")
    assert home.run("knowledge.lint") == "The pages are in order.\n"
    home.write(f"{COMPILED}/shop/Caps.md", "# Hats\ntoken: a1b2c3d4e5f6g7h8i9")

    assert [page["id"] for page in home.json("knowledge.list")] == ["hats", "shop/Caps", "hats"]
    assert [page["id"] for page in home.json("knowledge.list", "--tag", "SHOP")] == ["hats"]
    assert "working_set_warn" in home.attempt("knowledge.list").err
    assert home.json("knowledge.show", "hats")["body"] == "Felt sells.\n\nMore."
    assert "A note" in home.run("knowledge.show", f"{RAW}/hats.md")
    assert "there is no page" in home.refusal("knowledge.show", "../../config.yaml")
    warnings = " ".join(home.json("knowledge.lint")["warnings"])
    assert all(each in warnings for each in ("2 topic pages", "hold a key", "same title"))


def test_a_broken_page_is_a_problem_and_hides_no_other(home):
    home.write(f"{COMPILED}/good.md", CLEAN)
    home.write(f"{COMPILED}/a.md", "---\ntitle: x\ntags: [a\n---\n")
    home.write(f"{COMPILED}/b.md", "---\ntitle: x\nText")
    home.write(f"{RAW}/c.md", b"one\ncaf\xe9")
    home.write(f"{RAW}/d.docx", "x")
    (home.root / RAW / "e.md").symlink_to(home.root / "state/config.yaml")
    home.write("state/knowledge/f.md", "x")

    linted = home.attempt("knowledge.lint", "--json")
    problems = json.loads(linted.out)["problems"]
    assert linted.status == 1
    lines = {each["path"].rpartition("/")[2]: each["line"] for each in problems}
    assert lines == {"a.md": 3, "b.md": 1, "c.md": 2, "d.docx": 1, "e.md": 1, "f.md": 1}
    assert [page["id"] for page in home.json("knowledge.list")] == ["good"]
    assert "close it" in home.refusal("knowledge.show", "b")


def learn(home, topic, text, replaces=None, tags=()):
    def write(draft):
        return pages.write_topic(draft, topic, text, tags, replaces, by="bot")

    return change(Home.at(home.root), write)


@pytest.mark.parametrize(("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_an_update_keeps_a_save_by_hand_and_its_authors_keys(home, line_end, encoding):
    file = home.write(f"{COMPILED}/Our Hats.md", BY_HAND.replace("\n", line_end).encode(encoding))
    learn(home, "our-hats", "Straw does not.")
    learn(home, "our-hats", "Straw does not.")
    learn(home, "Our Hats.md", "Straw\nsells.", replaces="Straw does not.")

    lines = file.read_bytes().decode(encoding).split(line_end)
    assert lines.pop(5).startswith("updated: ")
    assert "\n".join(lines) == BY_HAND + "\nStraw\nsells.\n"
    assert home.git("log", "--format=%an", "--", file).split() == ["bot", "bot", "operator"]
    learn(home, "our hats", "Straw\nsells.", tags=["new", "shop"])
    assert home.json("knowledge.show", "hats")["tags"] == ["shop", "new"]
    home.assert_sound()


def test_what_a_worker_may_not_write(home, monkeypatch):
    home.write(f"{COMPILED}/broken.md", "---\ntitle: x\n")
    learn(home, "hats", "one two one")
    monkeypatch.setitem(pages.MOST_PAGES, "compiled", 2)
    before = home.subjects()
    for topic, text, replaces, said in [
        *((name, "x", None, "cannot name") for name in ("../x", "/x", "a/b", ".git", "x" * 300)),
        ("hats", "x", "three", "read it again"),
        ("hats", "x", "one", "more than once"),
        ("hats", "x" * 20_000, None, "20,000 characters"),
        ("hats", "<<<<<<< a\n>>>>>>> b", None, "could not be read"),
        ("broken", "x", None, "no end"),
        ("caps", "x", None, "is full"),
    ]:
        with pytest.raises(Refusal, match=said):
            learn(home, topic, text, replaces)
    assert home.subjects() == before
