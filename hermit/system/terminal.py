"""Fitting text to a terminal. Importing rich would take longer than showing a board does."""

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
    """How many columns the text takes. Where terminals differ, this errs on the wide side."""
    return len(text) if text.isascii() else sum(map(_width_of, text))


def _plain(text: str, limit: int) -> str:
    return _DIRECTION_MARKS.sub("", one_line(shown(text), limit))  # before a cut or a wrap


def _start(text: str, width: int) -> str:
    """As much of the text as fits."""
    used = 0
    for position, character in enumerate(text):
        used += _width_of(character)
        if used > width:
            return text[:position]
    return text


def fit(text: str, width: int) -> str:
    """One line of exactly this width."""
    text = _plain(text, width * 8)
    if cells(text) > width:
        text = _start(text, width - 1).rstrip() + "…"
    return text + " " * (width - cells(text))


def shorten(id: str, width: int) -> str:
    """An id is cut in the middle, since it is the end that tells it from its like."""
    id = _plain(id, 1000)
    if cells(id) <= width:
        return id
    end = _start(id[::-1], width // 3)[::-1]
    return f"{_start(id, width - cells(end) - 1)}…{end}"


class Terminal(NamedTuple):
    width: int = 80
    colour: bool = False

    @classmethod
    def current(cls) -> "Terminal":
        width = min(max(shutil.get_terminal_size().columns, _NARROWEST), _WIDEST)
        plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        return cls(width, sys.stdout.isatty() and not plain)

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if self.colour else text

    def wrap(self, text: str, indent: str = "", most: int | None = None) -> list[str]:
        """Without `most`, a path or a command's word is never broken, so that it can be copied."""
        room = max(self.width - len(indent), 10)
        lines: list[str] = []
        for word in _plain(text, room * most * 4 if most else 20_000).split():
            if lines and cells(lines[-1]) + 1 + cells(word) <= room:
                lines[-1] += " " + word
                continue
            while (most or not word.isascii()) and cells(word) > room:
                lines.append(_start(word, room))
                word = word[len(lines[-1]) :]
            lines.append(word)
        if most and len(lines) > most:
            lines[most - 1 :] = [_start(lines[most - 1], room - 2).rstrip() + " …"]
        return [indent + line for line in lines]

    def fix(self, text: str, indent: str = "") -> list[str]:
        """What to do. It is broken before a command, but never inside one."""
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
        """Text with its own line breaks."""
        return [(indent + line).rstrip() for line in printable(text).rstrip().split("\n")]

    def table(
        self, rows: Sequence[Sequence[str]], indent: str = "", header: bool = False
    ) -> list[str]:
        """Columns as wide as their text, up to a limit. The last takes the room that is left."""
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
