"""The rules of recall by meaning: which passages of a record get a vector, and how hits rank."""

import math
import re
import textwrap
from typing import NamedTuple

from hermit.model.knowledge.recall import RecallRecord, RecordType

# Raise it when `passages_of` or `texts_to_encode` changes, so that all vectors are made again.
PASSAGES_VERSION = 1
_PASSAGE_CHARACTERS = 500
# Each passage makes every search slower, and there are far more cards and sessions than pages.
_MOST_PASSAGES, _MOST_PASSAGES_OF_A_PAGE = 4, 300
_PARAGRAPH_OR_ITEM = r"\n[ \t]*\n|\n(?=[ \t]*[-*+] )"

# These were chosen on the tuning questions of tools/bench/recall_questions.yaml.
CLOSE_ENOUGH = 1.0
# Among many passages one is near by chance, so a record loses this times the log of their number.
HANDICAP_FOR_LENGTH = 0.3
_WORTH_OF_ALL_WORDS = 3.0


def passages_of(record: RecallRecord) -> list[str]:
    """Split a record's text into short passages, at least one.

    Each fact of the memory, and each paragraph or list item of a page, starts a new passage.
    """
    first_line, _, rest = record.text.strip().partition("\n")
    text = rest if first_line == record.title else record.text
    parts, most = [text], _MOST_PASSAGES
    if record.kind is RecordType.KNOWLEDGE:
        parts = re.split("\n" if _is_memory(record) else _PARAGRAPH_OR_ITEM, text)
        most = _MOST_PASSAGES_OF_A_PAGE
    passages = [
        passage.removeprefix("- ")
        for part in filter(str.strip, parts)
        for passage in _wrapped(" ".join(part.split())[: (most + 1) * _PASSAGE_CHARACTERS])
    ]
    return passages[:most] or [""]


def _is_memory(record: RecallRecord) -> bool:
    return (record.kind, record.id) == (RecordType.KNOWLEDGE, "MEMORY")


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _PASSAGE_CHARACTERS, break_on_hyphens=False)


def texts_to_encode(record: RecallRecord) -> list[str]:
    """Return the texts that get a vector: each passage, and last the title.

    The first passage is read under the title. The memory's title says nothing about its facts.
    """
    first, *others = passages_of(record)
    title = "" if _is_memory(record) else record.title[:_PASSAGE_CHARACTERS]
    return [f"{title}\n{first}".strip(), *others, *([title] if title and first else [])]


def rarity(matching: int, total: int) -> float:
    """Return the weight of a term that `matching` of `total` records contain, as BM25 has it."""
    return math.log(1 + (max(total - matching, 0) + 0.5) / (matching + 0.5))


class Evidence(NamedTuple):
    """What speaks for one record as the answer to a question."""

    is_named: bool  # the question has its id
    phrases: int  # how many of the question's exact phrases it contains
    word_share: float  # the share of the question's terms that it contains, weighted by rarity
    # How much nearer its best passage is to the question than unrelated texts are to each other,
    # in standard deviations.
    closeness: float

    @property
    def is_match(self) -> bool:
        """Return whether the record is worth showing."""
        return self.is_named or bool(self.word_share) or self.closeness >= CLOSE_ENOUGH

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Return a key that is higher for a better answer. Exact matches come before all others.

        The share of words is squared, since one word in common is usually an accident.
        """
        score = self.closeness + _WORTH_OF_ALL_WORDS * self.word_share**2
        return self.is_named, self.phrases, score
