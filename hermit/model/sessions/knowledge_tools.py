"""The tools with which a worker searches, and adds to, the home's knowledge and memory.

Each class's docstring is the tool's description, which the model reads.
"""

from hermit.model.fields.field_types import ListOf, Text, Word, key
from hermit.model.fields.records import record


@record
class Recall:
    """Search past cards, sessions, proposals and pages. If nothing fits, try other words."""

    query: str = key(Text(), "A question, or some words.")
    kind: str | None = key(
        Word(), "Only `card`, `session`, `proposal`, `knowledge` or `chat`.", None
    )
    since: str | None = key(Word(), "From then on, such as `7d` or `2026-12-01`.", None)
    until: str | None = key(Word(), "Up to then.", None)


@record
class Jot:
    """Keep details that may not last, for a card that searches for them with `recall`."""

    title: str = key(Text(), "What it is about, in a few words.")
    text: str = key(Text(), "The note, in Markdown.")
    tags: tuple[str, ...] = key(ListOf(Word()), "Labels.", ())


@record
class Learn:
    """Put what will stay true on a topic page. Every later brief lists the page."""

    topic: str = key(Word(), "The page's name. Prefer one that exists.")
    text: str = key(Text(), "Markdown, added at the end. A first paragraph is the page's summary.")
    replaces: str | None = key(Text(), "An exact passage that the text replaces instead.", None)
    tags: tuple[str, ...] = key(ListOf(Word()), "Labels to add.", ())


@record
class Remember:
    """Keep a fact or a preference that the operator has told you, for every later brief."""

    fact: str = key(Text(), "One sentence.")
    replaces: str | None = key(Text(), "A remembered fact that this one makes outdated.", None)


@record
class Forget:
    """Remove one remembered fact, when the operator asks or corrects it."""

    fact: str = key(Text(), "The fact, or words that only it has.")


MemoryCall = Remember | Forget
Writing = Jot | Learn | MemoryCall
