"""Splits a card's patch into files and numbered lines, and decides which files are folded."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from itertools import groupby
from typing import NamedTuple

from hermit.model.text import escape_invisible
from hermit.projects.git.differences import FileCount
from hermit.system.display import shown

MOST_LINES, _MOST_CHARACTERS = 600, 100_000  # of one file that is not folded
_LOCK_FILES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "*.lock.hcl"),
    *("go.sum", "go.work.sum", "npm-shrinkwrap.json", "Package.resolved", "pylock*.toml"),
)
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_HEADING = re.compile(r"^(?=diff --git )", re.MULTILINE)  # a file's own lines have a sign first
# In a patch with lines of context, no changed line stands right before a hunk's heading.
_PLAIN_HEADING = re.compile(r"^--- (?:a/.*|/dev/null)\n\+\+\+ b/(.*)\n(?=@@ )", re.MULTILINE)
_HOW = {"new file mode": "created", "deleted file mode": "deleted"}
_NOTES = ("old mode", "new mode", "new file mode 1007", "new file mode 12", "new file mode 16")


class Line(NamedTuple):
    """One line of a diff, without its sign."""

    kind: str  # `added`, `removed`, `same`, `hunk` or `note`
    old: int | None  # its number before the change
    new: int | None
    text: str


class FileDiff(NamedTuple):
    """The changes to one file."""

    name: str
    old_name: str | None  # if it was renamed
    added: int | None  # lines; None for a binary file
    removed: int | None
    patch: str

    @property
    def folded(self) -> str | None:
        """Return why the file's lines are shown only on request, or None if they are shown."""
        if any(fnmatch(self.name.rpartition("/")[2], pattern) for pattern in _LOCK_FILES):
            return "a lock file"
        is_huge = (self.added or 0) + (self.removed or 0) > MOST_LINES
        return "a large change" if is_huge or len(self.patch) > _MOST_CHARACTERS else None

    @property
    def how(self) -> str | None:
        """Return `created` or `deleted`, or None for a file that is there before and after."""
        found = [how for mark, how in _HOW.items() if f"\n{mark} " in self.patch]
        return found[0] if len(found) == 1 else None  # one that has become a link has both

    @property
    def counts(self) -> str:
        return "binary" if self.added is None else f"+{self.added:,} -{self.removed:,}"

    @property
    def label(self) -> str:
        """Return the file's name, with its old one, and with nothing that cannot be seen."""
        names = f"{self.old_name} → {self.name}" if self.old_name else self.name
        return escape_invisible(names).replace("\n", "\\n")

    def lines(self) -> Iterator[Line]:
        """Yield the changed lines, with those around them.

        They are redacted here, since a secret cannot be found once colours have split it.
        """
        old = new = 0
        in_hunk = False
        for text in escape_invisible(shown(self.patch)).removesuffix("\n").split("\n"):
            in_hunk = in_hunk and not text.startswith("diff --git ")
            if hunk := _HUNK.match(text):
                in_hunk, old, new = True, int(hunk[1]), int(hunk[2])
                yield Line("hunk", None, None, text)
            elif text.startswith("\\" if in_hunk else _NOTES):
                yield Line("note", None, None, text.removeprefix("\\ "))
            elif in_hunk:
                is_old, is_new = not text.startswith("+"), not text.startswith("-")
                kind = "same" if is_old and is_new else "added" if is_new else "removed"
                yield Line(kind, old if is_old else None, new if is_new else None, text[1:])
                old, new = old + is_old, new + is_new


def split_patch(patch: str, counts: Sequence[FileCount]) -> list[FileDiff]:
    """Return each file of a patch. `counts` are git's, for the same files in the same order."""
    # A file that has become a link has two sections with one heading.
    sections = groupby(filter(None, _HEADING.split(patch)), lambda text: text.partition("\n")[0])
    texts = ["".join(parts) for _, parts in sections]
    if len(texts) != len(counts):  # a secret in two names has made them one, or hides a heading
        return [FileDiff("all files", None, 0, 0, patch)]
    return [FileDiff(*count, text) for count, text in zip(counts, texts, strict=True)]


def split_plain_patch(patch: str) -> list[FileDiff]:
    """Return each file of a unified diff that git did not make, such as a proposal's."""
    before, *parts = _PLAIN_HEADING.split(patch)
    texts = [("all files", before)] if before else []  # a secret has hidden a heading
    texts += zip(parts[::2], parts[1::2], strict=True)
    return [
        FileDiff(name, None, text.count("\n+"), text.count("\n-"), text) for name, text in texts
    ]
