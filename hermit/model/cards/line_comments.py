"""The operator's comments on lines of a card's work, and the review that they belong to."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from hermit.model.cards.events import OPERATOR, Event, EventType
from hermit.model.errors import Refusal

# The path is as short as it can be, since the comment may hold a colon and a number too. A
# column, as in the `a.py:12:5` that compilers and editors give, is passed over.
_TYPED = re.compile(r"(.+?):(old )?(\d{1,9})(?:-(\d{1,9})|:\d{1,9})?(?::\s*(.*)|\s*)", re.DOTALL)


class LineComment(NamedTuple):
    """A comment on one line of a file, or on several in a row."""

    path: str
    first: int
    last: int
    is_old: bool  # the lines were removed, and have the numbers that they had before
    text: str
    code: str = ""  # what those lines say

    @classmethod
    def read(cls, typed: str) -> Self:
        """Parse `PATH:LINE` or `PATH:FIRST-LAST`, which `: TEXT` may follow."""
        found = _TYPED.fullmatch(typed.strip())
        if not found or not 0 < int(found[3]) <= int(found[4] or found[3]):
            fix = "write PATH:LINE or PATH:FIRST-LAST, as in src/app.py:12-15"
            raise Refusal(f"{typed[:80]!r} names no lines; {fix}")
        path, old, first, last, text = found.groups()
        return cls(path.removeprefix("./"), int(first), int(last or first), bool(old), text or "")

    @property
    def place(self) -> str:
        lines = f"{self.first}-{self.last}" if self.last > self.first else str(self.first)
        return f"{self.path}:{'old ' * self.is_old}{lines}"


class Review(NamedTuple):
    """One time that a card was sent back, with the comments on lines that went with it."""

    event: Event
    comments: list[LineComment]


def reviews_in(log: Sequence[Event]) -> Iterator[Review]:
    """Yield each rejection and each follow-up of the operator's, oldest first."""
    comments: list[LineComment] = []
    for event in log:
        if event.event is EventType.ANNOTATED and _TYPED.fullmatch(event.text or ""):
            comments.append(LineComment.read(event.text or "")._replace(code=event.code or ""))
        elif event.event is EventType.REJECTED or is_follow_up(event):
            yield Review(event, comments)
            comments = []


def is_follow_up(event: Event) -> bool:
    """Return whether an event sends a finished card back to its agent, with a reply."""
    return event.event is EventType.REOPENED and event.by == OPERATOR


def last_review(log: Sequence[Event]) -> Review | None:
    """Return the operator's last review, if its worker has completed since and not landed."""
    own = [each for each in reviews_in(log) if each.event.by == OPERATOR]
    later = {each.event for each in log[log.index(own[-1].event) :]} if own else set()
    return own[-1] if EventType.COMPLETED in later and EventType.LANDED not in later else None
