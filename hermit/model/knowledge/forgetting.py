"""Decides which turns of a chat state a fact that has since been taken out of the memory."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from hermit.model.knowledge.search_words import fold, spaced, terms_of, words_of
from hermit.model.sessions.chat import ChatTurn

_STEM_LENGTH = 5
# An agent words a fact about "the operator", who says "I".
_OF_ANY_FACT = {"opera", "user", "like", "likes", "prefe", "wants", "alway"}


class Forgotten(NamedTuple):
    """A fact that was removed from MEMORY.md, and when."""

    fact: str
    at: datetime


def states(text: str, fact: str) -> bool:
    """Return whether a text has at least half of the words that make up a fact."""
    wanted = _stems(" ".join(terms_of(fact).subject))
    wanted = wanted - _OF_ANY_FACT or wanted
    return bool(wanted) and 2 * len(wanted & _stems(text)) >= len(wanted)


def _stems(text: str) -> set[str]:
    return {word[:_STEM_LENGTH] for word in words_of(spaced(fold(text)))}


def without_forgotten(turns: Sequence[ChatTurn], forgotten: Sequence[Forgotten]) -> list[ChatTurn]:
    """Return the turns, without those that stated a fact before it was forgotten."""

    def is_taken_back(turn: ChatTurn) -> bool:
        earlier = (each for each in forgotten if (turn.said_at or turn.at) < each.at)
        return any(states(f"{turn.said}\n{turn.answer}", each.fact) for each in earlier)

    return [each for each in turns if not is_taken_back(each)]


def not_said_again(turns: Sequence[ChatTurn], forgotten: Sequence[Forgotten]) -> list[str]:
    """Return the forgotten facts that the operator has stated in no later turn."""
    return [
        fact
        for fact, at in forgotten
        if not any((each.said_at or each.at) >= at and states(each.said, fact) for each in turns)
    ]
