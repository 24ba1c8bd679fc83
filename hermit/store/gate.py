"""Whether git is in a state in which Hermit may commit."""

import os
import time
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.store.git import Head
from hermit.store.home import Home
from hermit.supervisor.durable import replace_synced

_IN_PROGRESS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_BRIEF = 1.0
_LONGEST_TRANSACTION = 60.0


class Obstacle(NamedTuple):
    cause: str
    fix: str
    brief: bool = False  # likely to pass within a moment


class GitBusy(Refusal):
    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(f"{obstacle.cause}, so nothing was changed; {obstacle.fix}")
        self.obstacle = obstacle


def index_locked(home: Home) -> Obstacle:
    lock = home.git.directory / "index.lock"
    fix = f"let that command finish, or if none is running: rm {lock}"
    return Obstacle("another git command holds index.lock", fix, brief=True)


def lasting_index_lock(home: Home) -> Obstacle | None:
    """Hermit's own lock, like that of `git status`, comes and goes too quickly to mention."""
    try:
        age = time.time() - (home.git.directory / "index.lock").stat().st_mtime
    except FileNotFoundError:
        return None
    ours = (home.private / "transaction").exists() and age < _LONGEST_TRANSACTION
    return index_locked(home) if age > _BRIEF and not ours else None


def obstacle(home: Home, head: Head) -> Obstacle | None:
    for marker, operation in _IN_PROGRESS.items():
        if (home.git.directory / marker).exists():
            fix = f"finish it, or: git {operation} --abort"
            return Obstacle(f"a git {operation} is in progress", fix)
    if is_off_branch(home, head):
        branch = (_own_branch(home) or "BRANCH").removeprefix("refs/heads/")
        where = head.branch.removeprefix("refs/heads/") if head.branch else "a detached HEAD"
        return Obstacle(f"git is on {where}, not on the home's branch", f"git switch {branch}")
    return None


def is_off_branch(home: Home, head: Head) -> bool:
    own = _own_branch(home)
    if head.branch is None:
        return True
    # A branch that is gone was renamed, and the home goes with it.
    return own is not None and own != head.branch and home.git.resolve(own) is not None


def adopt_branch(home: Home, head: Head) -> None:
    if head.branch and head.branch != _own_branch(home):
        replace_synced(home.private / "branch", os.fsencode(head.branch))


def _own_branch(home: Home) -> str | None:
    try:
        return os.fsdecode((home.private / "branch").read_bytes())
    except FileNotFoundError:
        return None
