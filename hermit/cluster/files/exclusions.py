"""Decides which files of a workspace are not copied between the home and a node."""

import os
from collections.abc import Callable
from pathlib import Path

from hermit.projects.git.repo import Repo
from hermit.projects.worktrees.caches import is_cache


def excluded(top: Path, *, has_git: bool, is_worktree: bool) -> Callable[[str], bool]:
    """Return a test for the paths under `top` that must not be copied.

    Git's own files are left out because the git mirror sends their content. A worktree's caches are
    left out because `setup` makes them.
    """
    tracked = _with_folders(Repo(top).names("ls-files", "-z")) if is_worktree else set()

    def is_excluded(name: str) -> bool:
        if name == ".git":
            return has_git
        if has_git and os.path.basename(name) == ".git" and (top / name).is_file():
            return True  # a submodule's link: if it is broken, git fails in the whole checkout
        return is_worktree and name not in tracked and is_cache(Repo(top), name)

    return is_excluded


def _with_folders(names: list[str]) -> set[str]:
    found: set[str] = set()
    for name in names:
        while name and name not in found:
            found.add(name)
            name = os.path.dirname(name)
    return found
