"""Splits a long text into pieces that fit a service's limit, at the most natural breaks."""

from bisect import bisect_right
from collections.abc import Callable

_BREAKS = ("\n\n", "\n", " ")


def utf16_length(text: str) -> int:
    """Return a text's length as Telegram and Discord count it, with an emoji as two."""
    return len(text.encode("utf-16-le", "replace")) // 2


def split(text: str, limit: int, length: Callable[[str], int] = utf16_length) -> list[str]:
    """Split a text into pieces of at most `limit`, preferably between paragraphs, lines or words.

    `length` measures a piece as it will be sent, and must never give less than `len`.
    """
    pieces, rest = [], text.strip()
    while rest:
        end = _end_of_piece(rest[: limit + 1], limit, length)
        pieces.append(rest[:end].rstrip())
        rest = rest[end:].lstrip("\n")
    return [piece for piece in pieces if piece]


def _end_of_piece(text: str, limit: int, length: Callable[[str], int]) -> int:
    fits = bisect_right(range(1, len(text) + 1), limit, key=lambda end: length(text[:end]))
    if fits == len(text):
        return fits
    for mark in _BREAKS:
        if (at := text.rfind(mark, fits // 2, fits)) > 0:
            return at + len(mark)
    return max(fits, 1)
