"""The errors that are shown to the user: a refused command, and a mistake in a file."""

from collections.abc import Iterable

from hermit.model.fields.records import record


class Refusal(Exception):
    """An error for a command that cannot be done, with its cause and fix in one line."""


class Unreadable(Exception):
    """An error for text that cannot be parsed safely, with its line, cause and fix."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


@record
class Problem:
    """A mistake at one line of a file, whose path is relative to the home."""

    path: str
    line: int = 1
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known word that `word` most resembles, or None if none is close."""
    from difflib import get_close_matches

    matches = get_close_matches(word[:200], list(known), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return " (did you mean X?)" for the end of a message, or "" if nothing is close."""
    match = nearest(word, known, cutoff)
    return f" (did you mean {match}?)" if match else ""
