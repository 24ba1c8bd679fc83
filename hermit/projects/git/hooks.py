"""Finds the project's git hooks, which Hermit runs as a part of a card's check."""

import os
from pathlib import Path

from hermit.projects.git.repo import Repo

PRE_COMMIT, COMMIT_MSG = "pre-commit", "commit-msg"


def hooks_folder(project: Repo) -> Path:
    """Return the folder of the user's hooks. A relative one lies inside each work tree."""
    listed = ("config", "--type=path", "--show-scope", "-z", "--get-all", "core.hooksPath")
    words = project.names(*listed)
    # Hermit's own git commands switch hooks off, on their command line.
    chosen = [
        path for scope, path in zip(words[::2], words[1::2], strict=True) if scope != "command"
    ]
    if not chosen:
        return project.common_folder / "hooks"
    folder = Path(os.path.normpath(project.top / chosen[-1]))
    is_work_file = folder.is_relative_to(project.top) and ".git" not in folder.parts
    return folder.relative_to(project.top) if is_work_file else folder


def find_hooks(project: Repo, top: Path) -> dict[str, Path]:
    """Return, by name, the hooks that would run for a commit in the work tree `top`."""
    folder = hooks_folder(project)
    paths = {name: folder / name for name in (PRE_COMMIT, COMMIT_MSG)}
    return {n: p for n, p in paths.items() if (top / p).is_file() and os.access(top / p, os.X_OK)}


def untracked_hook_files(project: Repo) -> list[str]:
    """Return the files of a relative hooks folder that a new worktree lacks, such as husky's."""
    folder = hooks_folder(project)
    if folder.is_absolute() or not folder.parts:
        return []
    return project.names("ls-files", "-z", "--others", "--", str(folder))
