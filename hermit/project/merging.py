"""Merging other branches into a worktree."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hermit.project import leftovers
from hermit.project.git_calls import GitFailed
from hermit.project.nested import STAY_OUT
from hermit.project.repo import Repo, listing
from hermit.project.worktree import Worktree

_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)
# The user's settings for their own merges must not change these.
PLAIN_MERGE = ("merge", "--quiet", "--no-autostash", "--no-verify-signatures", "--no-squash")


class Conflict(NamedTuple):
    branch: str
    files: list[str]

    def __str__(self) -> str:
        more = f" and {len(self.files) - 30} more" if len(self.files) > 30 else ""
        return f"merging {self.branch} conflicts in {', '.join(self.files[:30])}{more}"


def unmerged_files(git: Repo) -> list[str]:
    entries = git.names("ls-files", "-z", "--unmerged")
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))


def merge(git: Repo, commit: str, message: str, *, always_commit: bool = False) -> list[str]:
    """Returns the files in conflict. If there are any, the merge is left open."""
    flags = ("--no-ff" if always_commit else "--ff", "--commit", "--no-edit", "--no-gpg-sign")
    try:
        git.run(*PLAIN_MERGE, *flags, "-m", message, commit, env=git.identity)
    except GitFailed:
        if files := unmerged_files(git):
            return files
        raise
    return []


def still_to_merge(git: Repo, tips: Mapping[str, str]) -> dict[str, str]:
    return {name: commit for name, commit in tips.items() if not git.contains("HEAD", commit)}


def merge_cleanly(tree: Worktree, tips: Mapping[str, str]) -> list[Conflict]:
    """Merge each branch that goes in without a conflict, and return the others."""
    conflicts = []
    for name, commit in tips.items():
        if files := _merge_branch(tree, name, commit):
            tree.git.run("merge", "--abort")
            conflicts.append(Conflict(name, files))
    return conflicts


def open_conflict(tree: Worktree, name: str, commit: str) -> Conflict | None:
    """Leave a merge half done, for a worker to finish."""
    files = _merge_branch(tree, name, commit)
    tree.notes.conflicts = sorted({*tree.notes.conflicts, *files})
    tree.write_notes()
    return Conflict(name, files) if files else None


def files_with_markers(tree: Worktree) -> list[str]:
    paths = {name: tree.git.top / name for name in tree.notes.conflicts}
    return [
        name for name, path in paths.items() if path.is_file() and _MARKER.search(path.read_bytes())
    ]


def _merge_branch(tree: Worktree, name: str, commit: str) -> list[str]:
    _undo_checks(tree)
    return merge(tree.git, commit, f"Merge {name}")


def _undo_checks(tree: Worktree) -> None:
    """A tracked file that `setup` or `verify` changed, such as a lock file, is in the way."""
    now = leftovers.stamps(tree.git)
    changed = tree.git.names("diff", "--name-only", "-z", "--no-renames", STAY_OUT)
    if names := [name for name in changed if tree.notes.made.get(name) == now.get(name)]:
        tree.git.run("checkout-index", "--force", "-u", "-z", "--stdin", data=listing(names))
