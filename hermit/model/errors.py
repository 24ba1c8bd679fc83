"""The two ways in which Hermit says no: to a command, and to a file."""

from collections.abc import Iterable

from hermit.model.fields.records import record


class Refusal(Exception):
    """A command that cannot be done. The message is one line with the cause and the fix."""


class Unreadable(Exception):
    """Text that cannot be read safely. The message names the cause and the fix."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


@record
class Problem:
    """Something wrong in a file. The path is relative to the home."""

    path: str
    line: int = 1
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` most resembles, if any does."""
    from difflib import get_close_matches

    matches = get_close_matches(word[:200], list(known), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A suggestion to put after a message, or nothing."""
    match = nearest(word, known, cutoff)
    return f" (did you mean {match}?)" if match else ""
