"""Detects that a home's `state/` or `board/` was deleted, and says how git brings it back."""

import os
import shlex
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.store.git.git import Git
from hermit.store.git.history import History
from hermit.store.layout import HOME_RECORD, KEEP, LIVE_SESSIONS, SECRETS


def is_home(root: Path) -> bool:
    """Return whether a home's `state/` is in this folder.

    `state/home.yaml` alone does not tell: a transaction sets it aside to replace it, and a crash
    can leave it there.
    """
    return any(os.path.exists(root / mark) for mark in (HOME_RECORD, f"{LIVE_SESSIONS}/{KEEP}"))


def missing_folders(root: Path) -> list[str]:
    """Return which of a home's `board` and `state` folders are missing."""
    return ["board"] * (not os.path.isdir(root / "board")) + ["state"] * (not is_home(root))


def restoring(root: Path, commit: str, folders: list[str]) -> str:
    """Return the git command that restores the folders from a commit."""
    return f"git -C {shlex.quote(str(root))} checkout {commit} -- {' '.join(folders)}"


def refuse_if_state_is_lost(root: Path) -> None:
    """Refuse a folder that was a home until its `state/` was deleted.

    Creating a new home there would hide the loss.
    """
    has_board = os.path.exists(root / "board/todo" / KEEP)
    if not (has_board or os.path.isdir(root / ".git/hermit")):
        return
    if commit := _last_commit_with_state(root, only_head=not has_board):
        root = root.resolve()
        fix = restoring(root, commit, missing_folders(root))
        cause = f"the home in {root} has lost its state/"
        raise Refusal(f"{cause}; git has all of it but {SECRETS}. To bring it back: {fix}")


def _last_commit_with_state(root: Path, *, only_head: bool) -> str | None:
    """Return the last commit that has the home's record, or `None` outside a repository.

    `only_head` ignores the history, since a home that a commit removed whole is gone on purpose.
    """
    try:
        git = Git.discover(root.resolve())
        if git.tree("HEAD", [HOME_RECORD]):
            return "HEAD"
        removed = [] if only_head else History(git).latest_change("HEAD", HOME_RECORD, "D")
    except Refusal:
        return None
    return removed[1] if len(removed) > 1 else None
