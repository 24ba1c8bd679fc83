"""Merges other branches into a worktree."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from hermit.model.cards.commit_messages import merge_message
from hermit.projects.git.commits import check_out
from hermit.projects.git.nested_repositories import SKIP_SUBMODULES
from hermit.projects.git.repo import Repo, listing
from hermit.projects.worktrees import resolutions, untracked_files
from hermit.projects.worktrees.worktree import Worktree
from hermit.system.file_stamps import file_stamp
from hermit.system.git_calls import GitFailed

_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)
# The user's settings for their own merges must not change these.
PLAIN_MERGE = ("merge", "--quiet", "--no-autostash", "--no-verify-signatures", "--no-squash")


class Conflict(NamedTuple):
    """A branch that could not be merged, with the files that conflict."""

    branch: str
    files: list[str]

    def __str__(self) -> str:
        more = f" and {len(self.files) - 30} more" if len(self.files) > 30 else ""
        return f"merging {self.branch} conflicts in {', '.join(self.files[:30])}{more}"


def unmerged_files(git: Repo) -> list[str]:
    entries = git.names("ls-files", "-z", "--unmerged")
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))


def still_to_merge(git: Repo, tips: Mapping[str, str]) -> dict[str, str]:
    """Return the tips that neither HEAD nor another of the tips contains."""
    if not tips:
        return {}
    head = git.text("rev-parse", "HEAD")
    newest = set(git.text("merge-base", "--independent", head, *tips.values()).split()) - {head}
    return {name: commit for name, commit in tips.items() if commit in newest}


def merge_cleanly(tree: Worktree, tips: Mapping[str, str], reused: list[str]) -> list[Conflict]:
    """Merge each branch that goes in without a new conflict, and return the others.

    Files whose conflicts were resolved as they had been before are added to `reused`.
    """
    conflicts = []
    for name, commit in tips.items():
        resolved: list[str] = []
        if files := _merge_branch(tree, name, commit, resolved):
            tree.git.run("merge", "--abort")
            conflicts.append(Conflict(name, files))
        else:
            reused += resolved
    if 0 < len(conflicts) < len(tips):  # one that went in may have resolved another's conflict
        return merge_cleanly(tree, {name: tips[name] for name, _ in conflicts}, reused)
    return conflicts


def open_conflict(tree: Worktree, name: str, commit: str, reused: list[str]) -> Conflict | None:
    """Merge a branch, and leave any conflict in the worktree for a worker to resolve."""
    files = _merge_branch(tree, name, commit, reused)
    tree.notes.conflicts = sorted({*tree.notes.conflicts, *files})
    tree.notes.as_merged = {file: file_stamp(tree.git.top / file) for file in files}
    tree.write_notes()
    return Conflict(name, files) if files else None


def files_with_markers(tree: Worktree) -> list[str]:
    """Return the files that still have markers from a conflict, Hermit's or the worker's own."""
    names = (*tree.notes.conflicts, *unmerged_files(tree.git))
    paths = {name: tree.git.top / name for name in names}
    return [
        name for name, path in paths.items() if path.is_file() and _MARKER.search(path.read_bytes())
    ]


def untouched_conflicts(tree: Worktree) -> list[str]:
    """Return the conflicting files that are as git left them. Binary ones show no markers."""
    stamps = tree.notes.as_merged
    names = unmerged_files(tree.git) if stamps else []
    return [name for name in names if file_stamp(tree.git.top / name) == stamps.get(name)]


def _merge_branch(tree: Worktree, name: str, commit: str, reused: list[str]) -> list[str]:
    """Merge a branch, and return the files in conflict. If any, the merge is left open."""
    git, message = tree.git, ("--no-edit", "--no-gpg-sign", "-m", merge_message(name))
    _undo_checks(tree)
    try:
        git.run(*PLAIN_MERGE, "--ff", "--commit", *message, commit, env=git.identity)
    except GitFailed:
        if not (files := unmerged_files(git)):
            raise
    else:
        return []
    known = resolutions.recall(git, "HEAD", commit)
    if resolved := {file: entry for file, entry in known.items() if file in files}:
        check_out(git, resolved)
        reused += resolved
    if files := unmerged_files(git):
        return files
    git.run("commit", "--quiet", *message, env=git.identity)
    return []


def _undo_checks(tree: Worktree) -> None:
    """Restore the tracked files that `setup` or `verify` changed, which would block a merge."""
    now = untracked_files.stamps(tree.git)
    changed = tree.git.names("diff", "--name-only", "-z", "--no-renames", SKIP_SUBMODULES)
    if names := [name for name in changed if tree.notes.made.get(name) == now.get(name)]:
        tree.git.run("checkout-index", "--force", "-u", "-z", "--stdin", data=listing(names))
