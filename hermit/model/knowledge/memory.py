"""Reads and edits MEMORY.md as a list of facts, leaving every other line as it was typed."""

import re
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.knowledge.search_words import fold, spaced, words_of
from hermit.model.text import one_line

LONGEST_FACT = 500
LONGEST_MEMORY = 8000  # all of it goes into every brief

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_FRONT_MATTER = re.compile(r"\A---\s*\n\w+:.*?\n---", re.DOTALL)
_BULLET = r"(?:[-*+•]|\d+[.)])[ \t\xa0]+"
# A list item with the indented lines that go on from it, or any other line but a heading or a rule.
_FACT = re.compile(
    rf"^[ \t]*(?:{_BULLET}(\S.*(?:\n[ \t]+(?!{_BULLET})\S.*)*)|(?!#+\s|[-=*_]+\s*$)(\S.*))\n?",
    re.MULTILINE,
)
_LISTED = 8


class Fact(NamedTuple):
    """One fact of MEMORY.md, and the range of characters that it takes up in the file."""

    text: str
    start: int
    end: int


def facts_in(memory: str) -> list[Fact]:
    """Return the facts in the text of MEMORY.md, skipping comments and front matter."""
    lines = re.sub(r"\r(?!\n)", "\n", memory)
    found = _FACT.finditer(_blanked(_FRONT_MATTER, _blanked(_COMMENT, lines)))
    return [Fact(one_line(each[1] or each[2], LONGEST_MEMORY), *each.span()) for each in found]


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Replace each match with spaces, so that the rest of the text keeps its offsets."""
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]), text)


def read_fact(typed: str) -> str:
    """Clean up a new fact as it was typed, or raise `Refusal` if it is empty or too long."""
    fact = re.sub(rf"^{_BULLET}", "", one_line(typed, LONGEST_FACT * 4))
    if not words_of(fact):
        raise Refusal("there is nothing to remember; say it in a sentence")
    if len(fact) > LONGEST_FACT or len(typed) > LONGEST_FACT * 4:
        raise Refusal(f"a fact may have {LONGEST_FACT} characters; shorten it, or write a page")
    # The start of a comment would hide this fact from the brief, and all that follow it.
    return fact.replace("<!--", "<! --")


def with_fact(memory: str, fact: str) -> str:
    """Return the text of MEMORY.md with a fact added, or unchanged if it has that fact."""
    if any(_plain(each.text) == _plain(fact) for each in facts_in(memory)):
        return memory
    if memory.rfind("<!--") > memory.rfind("-->"):
        raise Refusal("a comment in MEMORY.md would hide the fact; close it with -->")
    if len(_COMMENT.sub("", memory)) + len(fact) + 3 > LONGEST_MEMORY:
        raise Refusal(f"MEMORY.md is full at {LONGEST_MEMORY:,} characters; forget something first")
    end = "\r\n" if "\r\n" in memory else "\n"
    start = memory if memory.endswith("\n") or not memory else memory + end
    return f"{start}- {fact}{end}"


def without_fact(memory: str, typed: str) -> tuple[str, str]:
    """Remove the one fact that matches `typed`, and return the new text and that fact.

    Raises `Refusal` if no fact matches, or if different facts do.
    """
    facts, wanted = facts_in(memory), _words(typed)
    fitting = (
        [each for each in facts if _plain(each.text) == _plain(typed)]
        or [each for each in facts if wanted and f" {wanted} " in f" {_words(each.text)} "]
        or [each for each in facts if _has_all(each.text, typed)]
    )
    if not fitting:
        raise Refusal(f"no fact in MEMORY.md has the words {one_line(typed, 60)!r}; use its own")
    if len({_plain(each.text) for each in fitting}) > 1:
        listed = "; ".join(f"“{one_line(each.text, 90)}”" for each in fitting[:_LISTED])
        more = "; …" if len(fitting) > _LISTED else ""
        cause = f"that fits {len(fitting)} facts, so none was removed"
        raise Refusal(f"{cause}: {listed}{more}. Give more of the one to forget")
    for each in reversed(fitting):
        memory = memory[: each.start] + _comments_in(memory, each) + memory[each.end :]
    return memory, fitting[0].text


def _comments_in(memory: str, fact: Fact) -> str:
    """Return the parts of comments that lie on a fact's lines, to keep when it is removed.

    Removing one end of a comment would expose, or hide, the text around it.
    """
    spans = (each.span() for each in _COMMENT.finditer(memory))
    kept = "".join(memory[max(start, fact.start) : min(end, fact.end)] for start, end in spans)
    line_end = "\r\n" if "\r\n" in memory else "\n"
    return kept if not kept or kept.endswith("\n") else kept + line_end


def _plain(text: str) -> str:
    return one_line(text, LONGEST_MEMORY).casefold().rstrip(".!。")


def _words(text: str) -> str:
    return " ".join(words_of(spaced(fold(text))))


def _has_all(fact: str, typed: str) -> bool:
    wanted = set(words_of(fold(typed)))
    return bool(wanted) and wanted <= set(words_of(fold(fact)))
