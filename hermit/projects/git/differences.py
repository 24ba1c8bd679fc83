"""Compares two commits or trees, as lists of changed files or as a patch."""

from typing import NamedTuple

from hermit.model.cards.file_changes import Changes
from hermit.projects.git.repo import Repo

_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative")
_AS_A_PATCH = (*_PLAIN, "--find-renames", "--submodule=short")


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


def counts_between(git: Repo, old: str, new: str) -> list[FileCount]:
    """Return the counts of each file, in the order of `patch_between`."""
    parts, counts = iter(git.names("diff", *_AS_A_PATCH, "--numstat", "-z", old, new, "--")), []
    for part in parts:
        added, removed, name = part.split("\t", 2)
        old_name, name = (None, name) if name else (next(parts), next(parts))
        lines = (None, None) if added == "-" else (int(added), int(removed))
        counts.append(FileCount(name, old_name, *lines))
    return counts


def patch_between(git: Repo, old: str, new: str) -> str:
    prefixes, readable = ("--src-prefix=a/", "--dst-prefix=b/"), {"core.quotePath": "false"}
    patch = git.run("diff", *_AS_A_PATCH, *prefixes, old, new, "--", settings=readable)
    return patch.decode(errors="replace")


def added_blocks(git: Repo, old: str, new: str, name: str) -> list[bytes]:
    """Return each run of lines that one file has gained."""
    bare = ("--text", "--no-renames", "--unified=0", "--inter-hunk-context=0")
    hunks = git.run("diff", *_PLAIN, *bare, old, new, "--", name).split(b"\n@@ ")[1:]
    added = ([line[1:] for line in hunk.split(b"\n")[1:] if line[:1] == b"+"] for hunk in hunks)
    return [b"\n".join(lines) for lines in added if lines]
