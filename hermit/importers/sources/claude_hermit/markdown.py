"""Parses the Markdown files in which claude-code-hermit keeps its records.

A file has its keys in front matter or, if it is old, in a list with bold names.
"""

import re
from pathlib import Path
from typing import NamedTuple

from hermit.importers.sources.front_matter import Value, read_document
from hermit.importers.sources.source_files import read_text

_COMMENT = re.compile(r"<!--.*?-->[ \t]*\n?", re.DOTALL)
_BOLD_KEY = re.compile(r"^[-*] +\*\*([\w ]+):?\*\*:? *(.*)", re.MULTILINE)
_ITEM = re.compile(r"^[-*] +", re.MULTILINE)


class MarkdownRecord(NamedTuple):
    """The keys and the body of one of claude-code-hermit's Markdown files."""

    keys: dict[str, Value]
    body: str  # without the template's comments

    def section(self, heading: str) -> str:
        """Return the text under a second-level heading, or "" if there is no such heading."""
        found = re.search(rf"(?ms)^## {heading}[ \t]*$(.*?)(?=^## |\Z)", self.body)
        return found[1].strip() if found else ""

    def items(self, heading: str) -> tuple[str, ...]:
        """Return the items of the list under a second-level heading."""
        return tuple(filter(None, (each.strip() for each in _ITEM.split(self.section(heading)))))


def read_record(file: Path) -> MarkdownRecord:
    keys, body = read_document(read_text(file))
    body = _COMMENT.sub("", body).strip()
    if not keys:
        for name, value in _BOLD_KEY.findall(body):
            keys.setdefault(name.lower().replace(" ", "_"), value.strip())
    return MarkdownRecord(keys, body)
