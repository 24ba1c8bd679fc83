"""What of a workspace travels between the home and a node."""

import os
from collections.abc import Callable
from pathlib import Path

from hermit.projects.git.repo import Repo
from hermit.projects.worktrees.caches import is_cache


def excluded(top: Path, *, has_git: bool, is_worktree: bool) -> Callable[[str], bool]:
    """Tells the names that stay where they are. A worktree's caches are made by `setup`."""
    tracked = _with_folders(Repo(top).names("ls-files", "-z")) if is_worktree else set()

    def stays(name: str) -> bool:
        if name == ".git":
            return has_git
        if has_git and os.path.basename(name) == ".git" and (top / name).is_file():
            return True  # a submodule's: git fails in the whole checkout where it leads nowhere
        return is_worktree and name not in tracked and is_cache(Repo(top), name)

    return stays


def _with_folders(names: list[str]) -> set[str]:
    found: set[str] = set()
    for name in names:
        while name and name not in found:
            found.add(name)
            name = os.path.dirname(name)
    return found
