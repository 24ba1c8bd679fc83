"""Lays out a short diff, such as a proposal's, as lines for the dashboard to colour."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hermit.views.diffs.files import FileDiff

_MOST_LINES, _MOST_CHARACTERS = 3000, 300_000
_SIGNS = {"added": "+", "removed": "-", "same": " "}
_TOO_LONG = "The rest is too long for a page; the command line shows all."


class DiffLine(NamedTuple):
    """One line of a diff, with its kind, such as `added`, `removed`, `hunk` or `file`."""

    kind: str
    text: str


def diff_lines(files: Sequence[FileDiff]) -> list[DiffLine]:
    """Return the lines of these files. Too many for a page are cut, and the last line says so."""
    lines: list[DiffLine] = []
    room = _MOST_CHARACTERS
    for line in _all_lines(files):
        room -= len(line.text)
        if room < 0 or len(lines) == _MOST_LINES:
            return [*lines, DiffLine("marked", _TOO_LONG)]
        lines.append(line)
    return lines


def _all_lines(files: Sequence[FileDiff]) -> Iterator[DiffLine]:
    for file in files:
        yield DiffLine("file", f"{file.label} ({file.how})" if file.how else file.label)
        for kind, _, _, text in file.lines():
            yield DiffLine(kind, _SIGNS[kind] + text) if kind in _SIGNS else DiffLine("hunk", text)
