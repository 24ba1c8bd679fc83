"""Keeps the chat's text out of git when a reflection or its judge has read the chat.

Such a session keeps none of its worker's prose. Only its candidates are committed, and they must
be in the worker's own words.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from hermit.model.knowledge.search_words import GAP, fold, spaced
from hermit.model.sessions.session import Session

WITHHELD = "(not kept in git, since its worker read the chat; `hermit card.log` shows it)"
_COPIED_WORDS, _SHORTEST_MESSAGE = 5, 3  # in words
# An e-mail address, a web address with a query, or a number such as a code or a phone number.
_PRIVATE_VALUE = re.compile(
    r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|://[^\s?]+\?\S*\w|\d{4,}|\d{3}[ -]\d{3}"
)


def without_workers_words(session: Session) -> Session:
    """Return the session without any text that its worker chose, apart from its candidates."""
    answer = json.loads(session.answer or "{}")
    return replace(
        session,
        summary=session.summary and WITHHELD,
        question=session.question and WITHHELD,
        answer=json.dumps(answer | {"reasons": WITHHELD})
        if "reasons" in answer
        else session.answer,
        commit_message=None,
        waits_for=None,
        options=(),
        progress=(),
        findings=(),
        blockers=(),
        lessons=(),
        denials=(),
        refused=(),
        access=(),
        created_files=(),
        changed_files=(),
    )


def copied_words(
    text: str, quotes: Iterable[str], messages: Sequence[str], public: str
) -> str | None:
    """Return words that a text has copied from one of the chat's messages, or None.

    That is five words in a row, or the whole of a shorter message, or any of the `quotes` that the
    text gives as evidence, or a value that is private by itself, such as an e-mail address. Words
    that the `public` text also has are no secret of the chat's.
    """
    for value in (each for message in messages for each in _PRIVATE_VALUE.findall(message)):
        if value.lower() in text.lower() and value.lower() not in public.lower():
            return str(value)
    chat = [_words(message) for message in messages]
    runs = [
        words[start : start + _COPIED_WORDS]
        for words in chat
        if len(words) >= _SHORTEST_MESSAGE
        for start in range(max(len(words) - _COPIED_WORDS, 0) + 1)
    ]
    said, written, known = "".join(map(_joined, chat)), _joined(_words(text)), _words(public)
    suspects = (_joined(words) for words in (*runs, *map(_words, quotes)) if words)
    copied = (each for each in suspects if each in written and each in said)
    return next((each.strip() for each in copied if each not in _joined(known)), None)


def _words(text: str) -> list[str]:
    """Return a text's words without case and punctuation. An address or a path is one word."""
    bare = (re.sub(r"\W", "", word) for word in spaced(fold(text)).replace(GAP, " ").split())
    return list(filter(None, bare))


def _joined(words: list[str]) -> str:
    return f" {' '.join(words)} "
