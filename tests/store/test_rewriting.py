"""A rewrite changes only the lines it must, and any text comes back as it went in."""

import json
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from hermit.model.cards.card import Card
from hermit.model.cards.events import Event, EventType
from hermit.model.errors import Unreadable
from hermit.store.yaml.card_text import differences, read_card, rewrite, with_keys
from hermit.store.yaml.rendering import render

EVENT = Event(at=datetime(2026, 1, 1, tzinfo=UTC), event=EventType.COMMENTED, by="operator")
ENCODINGS = [("", "utf-8"), *(("\ufeff", name) for name in ("utf-8", "utf-16-le", "utf-16-be"))]

# What follows a key's colon, as people type it.
TEXTS = [
    *(" plain words", "   spaced   # why", " 'it''s'", ' "a: b # c"  # why', " 12e345", " 1.10"),
    *(" no", " héllo 🦀", " wrapped\n  over lines", '\n  "on the next line"', " !!str 010"),
    *(" |\n  one\n\n  two", " |-  # why\n    deep\n     # not a comment", " >\n folded\n text"),
    *(" |+\n  kept\n", " |2\n     indented\n  less", " |\n  log:\n  ---\n  ...", " |\n  a\n  \xa0"),
]
LISTS = [" [a, b]", " [ a,b ]  # why", " a", "\n- a\n- b", "\n    -   a  # why\n    # gap\n    - b"]
OWN = [*TEXTS, *LISTS, "", "  # later", " {a: 1}", "\n  deep:\n    - {x: 1}\n    - |\n      end"]
SHAPES = {
    "title": TEXTS,
    "body": [*TEXTS, "", " ~"],
    "reply": TEXTS,
    "tags": [*LISTS, "", " [\n  a,\n  b,\n  ]"],
    "priority": [" 2", " '3'", " +4 # why"],
    "owner": OWN,
    "x-data": OWN,
}
GAPS = ["", "", "\n", "# remark\n", "\n# reply: no\n\n"]

texts = st.text(min_size=1, max_size=30) | st.text(" \t\n\r#:-|>'\"\\[]{},!&*%@`?~<=.1ea\x85\xa0")
texts = texts.filter(str.strip)


@dataclass
class Typed:
    """A card's file in parts, so that a test knows which lines belong to which key."""

    parts: list[tuple[str | None, str]]
    indent: str
    newline: str
    mark: str
    encoding: str
    last_newline: bool

    def lines(self, without=()):
        kept = "".join(text for name, text in self.parts if name not in without)
        return [self._indented(line) for line in kept.split("\n")[:-1]]

    def _indented(self, line):
        return line if not line or line.startswith(("---", "...", "%")) else self.indent + line

    def encode(self):
        text = self.newline.join(self.lines()) + self.newline * self.last_newline
        return (self.mark + text).encode(self.encoding)

    def lines_of(self, data):
        """Fails unless the encoding, its mark and the line ends are as they were."""
        text = data.decode(self.encoding)
        assert text.startswith(self.mark)
        newline = self.newline if self.last_newline or len(self.lines()) > 1 else "\n"
        lines = text.removeprefix(self.mark).removesuffix(newline).split(newline)
        assert not re.search("[\r\n\ufeff]", "".join(lines))
        return lines


@st.composite
def files(draw):
    names = draw(st.permutations(["title", *draw(st.sets(st.sampled_from(sorted(SHAPES)[1:])))]))
    parts = [(None, draw(st.sampled_from(["", "# top\n", "---\n", "%YAML 1.2\n--- # top\n"])))]
    for name in dict.fromkeys([*names, *draw(st.sampled_from([[], ["body"]]))]):
        spelled = draw(st.sampled_from([name, name.title(), f'"{name}"', f"{name} "]))
        parts.append((name, f"{spelled}:{draw(st.sampled_from(SHAPES[name]))}\n"))
        parts.append((None, draw(st.sampled_from(GAPS))))
    parts.append((None, draw(st.sampled_from(["", "x-a: &same [1]\nx-b: *same\n"]))))
    parts.append((None, draw(st.sampled_from(["", "", "...\n", "...\n# end\n", "---\n"]))))
    return Typed(
        parts,
        draw(st.sampled_from(["", "", "  "])),
        draw(st.sampled_from(["\n", "\r\n", "\r"])),
        *draw(st.sampled_from(ENCODINGS)),
        draw(st.booleans()),
    )


def added_to(lines, kept):
    """The lines that are new. Fails unless all of `kept` is still there, in order."""
    waiting, added = list(kept), []
    for line in lines:
        if waiting and line == waiting[0]:
            waiting.pop(0)
        else:
            added.append(line)
    assert not any(waiting), f"lost {waiting}"
    return added


@settings(max_examples=300)
@given(files(), texts)
def test_logging_adds_one_line_an_event_and_changes_no_other(typed, text):
    log = (EVENT, replace(EVENT, text=text))
    first, _ = rewrite(typed.encode(), {}, log[:1], None)
    second, _ = rewrite(first, {}, log, None)

    heading, _ = added_to(typed.lines_of(first), typed.lines())
    assert heading == typed.indent + "log:"
    assert len(added_to(typed.lines_of(second), typed.lines_of(first))) == 1
    assert read_card(second, None) == replace(read_card(typed.encode(), None), log=log)


changes = st.one_of(
    st.tuples(st.just("title"), texts),
    st.tuples(st.sampled_from(["body", "reply", "verify"]), st.none() | texts),
    st.tuples(st.just("reply"), st.none()),
    st.tuples(st.just("tags"), st.lists(st.sampled_from(["a", "b", "no", "x y"])).map(tuple)),
    st.tuples(st.just("priority"), st.integers(-9, 9)),
)


@settings(max_examples=600)
@given(files(), changes)
def test_changing_a_key_leaves_every_other_line_and_every_comment(typed, change):
    name, value = change
    data, _ = rewrite(typed.encode(), {name: value}, (), None)

    lines = typed.lines_of(data)
    added = added_to(lines, typed.lines(without=[name]))
    assert len([line for line in added if re.match(typed.indent + r'["\w]+ ?:', line)]) <= 1
    for comment in ("# why", "# gap", "# later"):
        assert "\n".join(lines).count(comment) == "\n".join(typed.lines()).count(comment)
    assert read_card(data, None) == replace(read_card(typed.encode(), None), **{name: value})


@settings(max_examples=200)
@given(files(), files())
def test_any_key_of_a_twin_can_be_carried_into_any_card(real, twin):
    keys = differences(twin.encode(), real.encode())
    merged = with_keys(real.encode(), keys)

    assert differences(merged, twin.encode()) == {}
    added_to(real.lines_of(merged), real.lines(without=keys) if "x-a" not in keys else [])


@settings(max_examples=150)
@given(texts, st.sampled_from([None, 2, "\t"]), st.booleans(), changes)
def test_a_card_in_json_stays_json(title, indent, ascii, change):
    fields = {"title": title, "reply": "yes", "x-own": [1.5, None, {"a": True}]}
    text = json.dumps(fields, indent=indent, ensure_ascii=ascii or not title.isprintable())
    name, value = change
    data, _ = rewrite(text.encode(), {name: value}, (EVENT,), None)

    new = json.loads(data)
    assert [event["event"] for event in new.pop("log")] == ["commented"]
    meant = fields | {name: list(value) if name == "tags" else value}
    assert new == {key: each for key, each in meant.items() if each}


@settings(max_examples=400)
@given(texts)
@example("a\n<<<<<<< b\n=======\n>>>>>>> c\n")
@example("a\n\tb\n")
@example("12e345")
def test_any_text_is_written_so_that_hermit_and_another_reader_get_it_back(text):
    card = Card(title=text, body=text, log=(replace(EVENT, text=text),))
    data = render(card)

    assert read_card(data, None) == card
    theirs = YAML(typ="safe", pure=True).load(data)
    assert (theirs["title"], theirs["log"][0]["text"]) == (text, text)


@pytest.mark.parametrize(
    ("before", "change", "after"),
    [
        ("tags: [ 'a',b ] # c\n", {"tags": ("z", "b")}, "tags: [ 'z',b ] # c\n"),
        ("tags:\n- a # c\n- 'b'\n", {"tags": ("b", "d")}, "tags:\n# c\n- 'b'\n- d\n"),
        ("tags:\n- a # c\n- 'b'\n", {"tags": ("b",)}, "tags:\n# c\n- 'b'\n"),
        ("body: |+\n a\nreply: b\n\n", {"reply": None}, "body: |+\n a\n#\n\n"),
        ("body: |\n a\nreply: b\n # c\n", {"reply": None}, "body: |\n a\n#\n # c\n"),
        ("body: a\n    # c\n", {"body": "b\nd\n"}, 'body: "b\\nd\\n"\n    # c\n'),
    ],
)
def test_lists_and_blocks_of_text_keep_what_is_around_them(before, change, after):
    data, _ = rewrite(f"title: x\n{before}".encode(), change, (), None)
    assert data.decode() == f"title: x\n{after}"


def test_a_change_that_would_reach_another_key_through_an_anchor_is_refused():
    with pytest.raises(Unreadable, match="without anchors"):
        rewrite(b"title: &t old\nbody: *t\n", {"title": "new"}, (), None)
