"""Compares two commits or trees, as lists of changed files or as a patch."""

from hermit.model.cards.file_changes import Changes
from hermit.projects.git.repo import Repo

_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative")


def changes_between(git: Repo, old: str, new: str) -> Changes:
    parts = git.names("diff", *_PLAIN, "--name-status", "--no-renames", "-z", old, new, "--")
    letters = dict(zip(parts[1::2], parts[::2], strict=True))
    return Changes(
        created=[name for name, letter in letters.items() if letter == "A"],
        changed=[name for name, letter in letters.items() if letter not in "AD"],
        deleted=[name for name, letter in letters.items() if letter == "D"],
    )


def patch_between(git: Repo, old: str, new: str) -> str:
    prefixes = ("--src-prefix=a/", "--dst-prefix=b/")
    return git.run("diff", *_PLAIN, *prefixes, old, new, "--").decode(errors="replace")
