"""Compares two commits or trees, as lists of changed files or as a patch."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hermit.model.cards.file_changes import Changes
from hermit.projects.git.repo import Repo

_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative")
_AS_A_PATCH = (*_PLAIN, "--find-renames", "--submodule=short")
_HUNK = re.compile(r"@@ -(\d+)")


def changes_between(git: Repo, old: str, new: str) -> Changes:
    parts = git.names("diff", *_PLAIN, "--name-status", "--no-renames", "-z", old, new, "--")
    letters = dict(zip(parts[1::2], parts[::2], strict=True))
    return Changes(
        created=[name for name, letter in letters.items() if letter == "A"],
        changed=[name for name, letter in letters.items() if letter not in "AD"],
        deleted=[name for name, letter in letters.items() if letter == "D"],
    )


class FileCount(NamedTuple):
    """How many lines of one file have changed."""

    name: str
    old_name: str | None  # if it was renamed
    added: int | None  # None for a binary file
    removed: int | None

    @property
    def paths(self) -> list[str]:
        """Return the file's name, and its old one if it was renamed."""
        return [self.name, self.old_name] if self.old_name else [self.name]


def counts_between(git: Repo, old: str, new: str, paths: Sequence[str] = ()) -> list[FileCount]:
    """Return the counts of each file, or of those at `paths`, in the order of the patch."""
    listed = git.names("diff", *_AS_A_PATCH, "--numstat", "-z", old, new, "--", *paths)
    parts, counts = iter(listed), []
    for part in parts:
        added, removed, name = part.split("\t", 2)
        old_name, name = (None, name) if name else (next(parts), next(parts))
        lines = (None, None) if added == "-" else (int(added), int(removed))
        counts.append(FileCount(name, old_name, *lines))
    return counts


def patch_between(git: Repo, old: str, new: str) -> str:
    """Return the patch as text, for reading."""
    return _patch(git, old, new, ()).decode(errors="replace")


def exact_patch_between(git: Repo, old: str, new: str, paths: Sequence[str] = ()) -> bytes:
    """Return the patch as `git apply` needs it, of all files or of those at `paths`.

    A binary file is named by its whole hash. Its content is left out, since it cannot be redacted.
    """
    return _patch(git, old, new, paths, "--full-index")


def removed_lines(git: Repo, old: str, new: str, path: str) -> dict[int, str]:
    """Return the lines that were removed from a file, by their old numbers.

    A renamed file is found by either of its names.
    """
    file = next((each for each in counts_between(git, old, new) if path in each.paths), None)
    patch = _patch(git, old, new, file.paths).decode(errors="replace") if file else ""
    removed, number = {}, None
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif line.startswith("diff --git "):
            number = None
        elif number is not None and not line.startswith(("+", "\\")):
            if line.startswith("-"):
                removed[number] = line[1:]
            number += 1
    return removed


def _patch(git: Repo, old: str, new: str, paths: Sequence[str], *flags: str) -> bytes:
    flags += ("--src-prefix=a/", "--dst-prefix=b/")
    readable = {"core.quotePath": "false"}
    return git.run("diff", *_AS_A_PATCH, *flags, old, new, "--", *paths, settings=readable)


def added_blocks(git: Repo, old: str, new: str, name: str) -> list[bytes]:
    """Return each run of lines that one file has gained."""
    bare = ("--text", "--no-renames", "--unified=0", "--inter-hunk-context=0")
    hunks = git.run("diff", *_PLAIN, *bare, old, new, "--", name).split(b"\n@@ ")[1:]
    added = ([line[1:] for line in hunk.split(b"\n")[1:] if line[:1] == b"+"] for hunk in hunks)
    return [b"\n".join(lines) for lines in added if lines]
