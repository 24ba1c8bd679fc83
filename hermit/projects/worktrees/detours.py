"""Brings a worktree back to its card's branch, after a worker has left it somewhere else.

A worker may end its session in the middle of a bisect or a rebase, or on an older commit. The files
then lack work that the branch has, so committing them as they are would silently undo that work.
"""

from typing import NamedTuple

from hermit.model.cards.branches import Branch
from hermit.projects.git.commits import read_commits, write_commit
from hermit.projects.git.repo import Repo
from hermit.projects.git.tree_merge import merge_commits, with_ancestors
from hermit.projects.worktrees.worktree import Worktree

_REFS = ("--branches", "--remotes", "--tags")


class Detour(NamedTuple):
    """The state of a worktree that a worker has left on another commit, or in a rebase."""

    tip: str  # of the card's branch
    head: str
    is_rebasing: bool

    def __str__(self) -> str:
        return "in the middle of a rebase" if self.is_rebasing else f"at commit {self.head[:12]}"


def find_detour(tree: Worktree, branch: Branch) -> Detour | None:
    """Return where the worktree is, unless its HEAD has all of the branch's work.

    Another branch name, or a finished rebase of all the card's commits, is no detour.
    """
    git = tree.git
    if git.answer("symbolic-ref", "-q", "HEAD") == branch.ref:
        return None
    tip, head = git.commit(branch.ref), git.commit("HEAD")
    if tip is None or head is None:
        return None
    is_rebasing = any((tree.git_folder / f"rebase-{kind}").exists() for kind in ("merge", "apply"))
    if not is_rebasing and (git.contains(head, tip) or _has_copies(git, head, tip)):
        return None
    return Detour(tip, head, is_rebasing)


def with_own_changes(git: Repo, detour: Detour, content: str) -> str | None:
    """Return a tree of the branch's files plus what the worker changed while off the branch.

    `content` is the tree of the worktree's files. The result is None if the changes conflict with
    the branch, or if it is not certain which changes are the worker's.
    """
    current = git.answer("symbolic-ref", "-q", "--short", "HEAD")
    own = read_commits(git, detour.head, "--not", *[f"--exclude={current}"] * bool(current), *_REFS)
    # Commits that only the checked-out branch has may as well be the user's.
    if detour.is_rebasing or (own and current) or any(len(each.parents) != 1 for each in own):
        return None
    start = own[0].parents[0] if own else detour.head
    changed = write_commit(git, content, [start], "What was changed on a detour")
    merged = merge_commits(git, with_ancestors(git, git.tree(detour.tip), [start]), changed)
    return None if merged.conflicts else merged.tree


def _has_copies(git: Repo, head: str, tip: str) -> bool:
    """Return whether `head` has a rebased copy of each commit of `tip` that it lacks."""
    copies = {commit.identity for commit in read_commits(git, head, "--not", tip)}
    originals = read_commits(git, "--no-merges", tip, "--not", head)
    return bool(originals) and all(commit.identity in copies for commit in originals)
