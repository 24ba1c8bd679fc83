"""Fits text and tables to a terminal's width.

Rich is not used here, since importing it would take longer than showing a board does.
"""

import os
import re
import shutil
import sys
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from hermit.model.text import one_line, printable
from hermit.system.display import shown

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_CODES |= {"blue": "34", "magenta": "35"}
_NARROWEST, _WIDEST = 40, 160
# These reorder what follows them on the line, also in other columns.
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_AS_EMOJI = "\ufe0f"  # makes the narrow character before it wide


def _width_of(character: str) -> int:
    if character == _AS_EMOJI:
        return 1
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def cells(text: str) -> int:
    """Return how many columns the text takes. Where terminals differ, take the wider count."""
    return len(text) if text.isascii() else sum(map(_width_of, text))


def _plain(text: str, limit: int) -> str:
    return _DIRECTION_MARKS.sub("", one_line(shown(text), limit))  # before a cut or a wrap


def _start(text: str, width: int) -> str:
    """Return the longest start of the text that fits in `width` columns."""
    used = 0
    for position, character in enumerate(text):
        used += _width_of(character)
        if used > width:
            return text[:position]
    return text


def fit(text: str, width: int) -> str:
    """Return the text as one line of exactly `width` columns, cut or padded as needed."""
    text = _plain(text, width * 8)
    if cells(text) > width:
        text = _start(text, width - 1).rstrip() + "…"
    return text + " " * (width - cells(text))


def shorten(id: str, width: int) -> str:
    """Shorten an id to `width` columns by cutting out its middle.

    The end is kept, since that is where similar ids differ.
    """
    id = _plain(id, 1000)
    if cells(id) <= width:
        return id
    end = _start(id[::-1], width // 3)[::-1]
    return f"{_start(id, width - cells(end) - 1)}…{end}"


class Terminal(NamedTuple):
    """The width of the output and whether it has colour, with methods that format text for it."""

    width: int = 80
    colour: bool = False

    @classmethod
    def current(cls) -> "Terminal":
        """Return the settings of the terminal that this process prints to."""
        width = min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        return cls(width, sys.stdout.isatty() and not plain)

    def paint(self, text: str, style: str) -> str:
        """Return the text in a style such as `bold` or `red`, if colour is on."""
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.colour else text

    def wrap(self, text: str, indent: str = "", most: int | None = None) -> list[str]:
        """Wrap text into lines that fit, and into at most `most` lines if that is given.

        Without `most`, a path or a command's word is never broken, so that it can be copied.
        """
        line_width = max(self.width - len(indent), 10)
        lines: list[str] = []
        for word in _plain(text, line_width * most * 4 if most else 20_000).split():
            if lines and cells(lines[-1]) + 1 + cells(word) <= line_width:
                lines[-1] += " " + word
                continue
            while (most or not word.isascii()) and cells(word) > line_width:
                lines.append(_start(word, line_width))
                word = word[len(lines[-1]) :]
            lines.append(word)
        if most and len(lines) > most:
            lines[most - 1 :] = [_start(lines[most - 1], line_width - 2).rstrip() + " …"]
        return [indent + line for line in lines]

    def paragraphs(self, text: str, indent: str = "") -> list[str]:
        """Wrap text into lines that fit, keeping its own line breaks and indents."""
        lines = []
        for line in self.block(text, ""):
            own_indent = line[: len(line) - len(line.lstrip())]
            fits = cells(indent + line) <= self.width
            lines += [(indent + line).rstrip()] if fits else self.wrap(line, indent + own_indent)
        return lines

    def fix(self, text: str, indent: str = "") -> list[str]:
        """Format the fix for a problem as lines that start with an arrow.

        A line may be broken before a command, but never inside one.
        """
        lines: list[str] = []
        for part in re.split(r" (?=hermit |git |\(or )|(?<=;) ", _plain(text, 2000)):
            if lines and cells(f"{indent}{lines[-1]} {part}") <= self.width:
                lines[-1] += " " + part
                continue
            whole = re.match("hermit |git |chmod |rm ", part)
            pieces = [part] if whole else [x.lstrip() for x in self.wrap(part, indent + "  ")]
            lines += ["  " + piece for piece in pieces]
            lines[0] = "→" + lines[0][1:]
        return [self.paint(indent + line, "cyan") for line in lines]

    def block(self, text: str, indent: str = "  ") -> list[str]:
        """Indent text as lines, keeping its own line breaks."""
        return [(indent + line).rstrip() for line in printable(text).rstrip().split("\n")]

    def table(
        self, rows: Sequence[Sequence[str]], indent: str = "", header: bool = False
    ) -> list[str]:
        """Format rows as a table that fits the terminal.

        Each column is as wide as its text, up to a limit. The last takes the width that is left.
        """
        if not rows:
            return []
        columns = list(zip(*rows, strict=True))
        limit = self.width * 2 // 5
        widths = [min(max(cells(_plain(c, limit)) for c in each), limit) for each in columns[:-1]]
        widths.append(max(self.width - len(indent) - sum(w + 2 for w in widths if w), 4))
        lines = [
            (indent + "  ".join(fit(c, w) for c, w in zip(row, widths, strict=True) if w)).rstrip()
            for row in rows
        ]
        return [self.paint(lines[0], "dim"), *lines[1:]] if header else lines
