"""Fitting text to a terminal. Importing rich would take longer than showing a board does."""

import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from hermit.model.text import one_line, printable

_CODES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
_NARROWEST, _WIDEST = 40, 160


def cells(text: str) -> int:
    """How many columns the text takes."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def fit(text: str, width: int) -> str:
    """One line of exactly this width."""
    text = one_line(text[: width * 8], width)
    while cells(text) > width:
        text = text[:-2] + "…" if len(text) > 1 else ""
    return text + " " * (width - cells(text))


@dataclass(frozen=True)
class Terminal:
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
        """A path or a command's word is never broken, so that it can be copied."""
        return textwrap.wrap(
            one_line(text, 20_000),
            self.width,
            initial_indent=indent,
            subsequent_indent=indent,
            max_lines=most,
            placeholder=" …",
            break_long_words=most is not None,
            break_on_hyphens=False,
        )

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
        widths = [min(max(cells(one_line(c, limit)) for c in each), limit) for each in columns[:-1]]
        widths.append(max(self.width - len(indent) - sum(w + 2 for w in widths if w), 10))
        lines = [
            (indent + "  ".join(fit(c, w) for c, w in zip(row, widths, strict=True) if w)).rstrip()
            for row in rows
        ]
        return [self.paint(lines[0], "dim"), *lines[1:]] if header else lines
