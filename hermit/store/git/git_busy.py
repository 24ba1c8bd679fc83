"""Checks whether git is in a state in which Hermit may commit."""

import os
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.store.git import reftable
from hermit.store.git.git import Head
from hermit.store.home import Home
from hermit.store.layout import HOME_RECORD
from hermit.store.scan.lost_folders import missing_folders, restoring
from hermit.system.atomic_writes import replace_synced

_IN_PROGRESS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_BRIEF = 1.0
_LONGEST_TRANSACTION = 60.0


class CommitBlocker(NamedTuple):
    """A reason why Hermit cannot commit now, with its fix."""

    cause: str
    fix: str
    brief: bool = False  # likely to pass within a moment


class GitBusy(Refusal):
    """A refusal to change the home while git is in a state in which Hermit cannot commit."""

    def __init__(self, obstacle: CommitBlocker) -> None:
        super().__init__(f"{obstacle.cause}, so nothing was changed; {obstacle.fix}")
        self.obstacle = obstacle


def locked_by_git(lock: Path) -> CommitBlocker:
    """Return the blocker for a lock file that another git command holds."""
    fix = f"let that command finish, or if none is running: rm {shlex.quote(str(lock))}"
    return CommitBlocker(f"another git command holds {lock.name}", fix, brief=True)


def ref_locks(home: Home, branch: str) -> tuple[Path, ...]:
    """Return the locks that git holds while it moves the branch."""
    if stacks := home.git.reftable_stacks():
        return reftable.list_locks(stacks)
    return home.git.directory / "HEAD.lock", home.git.common / f"{branch}.lock"


def _git_locks(home: Home) -> tuple[Path, ...]:
    return home.git.directory / "index.lock", *ref_locks(home, _own_branch(home) or "HEAD")


def foreign_lock(home: Home) -> CommitBlocker | None:
    """Return a blocker if another git command holds a lock that a commit needs.

    Call it under the home's lock, when none of git's locks can be Hermit's own.
    """
    return next((locked_by_git(lock) for lock in _git_locks(home) if lock.exists()), None)


def lasting_index_lock(home: Home) -> CommitBlocker | None:
    """Return a blocker if one of git's locks has been held for unusually long.

    Hermit's own locks, like that of `git status`, come and go too quickly to mention.
    """
    in_transaction = (home.private / "transaction").exists()
    for lock in _git_locks(home):
        with suppress(FileNotFoundError):
            age = time.time() - lock.stat().st_mtime
            if age > (_LONGEST_TRANSACTION if in_transaction else _BRIEF):
                return locked_by_git(lock)
    return None


def obstacle(home: Home, head: Head) -> CommitBlocker | None:
    """Return a blocker for an unfinished merge or rebase, a wrong branch or a lost folder."""
    root_refs = home.git.root_refs()
    for marker, operation in _IN_PROGRESS.items():
        if marker in root_refs or (home.git.directory / marker).exists():
            fix = f"finish it, or: git {operation} --abort"
            return CommitBlocker(f"a git {operation} is in progress", fix)
    if is_off_branch(home, head):
        branch = shlex.quote((_own_branch(home) or "BRANCH").removeprefix("refs/heads/"))
        where = head.branch.removeprefix("refs/heads/") if head.branch else "a detached HEAD"
        return CommitBlocker(f"git is on {where}, not on the home's branch", f"git switch {branch}")
    return _lost_folder(home, head)


def _lost_folder(home: Home, head: Head) -> CommitBlocker | None:
    """Return a blocker if `board/` or `state/` is gone.

    A whole folder is deleted by mistake, and committing that would bury it under many commits.
    """
    missing = missing_folders(home.root)
    if not (missing and head.commit and home.git.tree(head.commit, [HOME_RECORD])):
        return None
    fix = restoring(home.root, "HEAD", missing)
    if missing == ["board"]:
        fix += "  # or, for an empty board: mkdir board"
    return CommitBlocker(f"{'/ and '.join(missing)}/ {'are' if missing[1:] else 'is'} gone", fix)


def is_off_branch(home: Home, head: Head) -> bool:
    """Return whether HEAD is detached, or on a branch that is not the home's."""
    own = _own_branch(home)
    if head.branch is None:
        return True
    # A branch that is gone was renamed, and the home goes with it.
    return own is not None and own != head.branch and home.git.resolve(own) is not None


def adopt_branch(home: Home, head: Head) -> None:
    """Record the branch that HEAD is on as the home's branch."""
    if head.branch and head.branch != _own_branch(home):
        replace_synced(home.private / "branch", os.fsencode(head.branch))


def _own_branch(home: Home) -> str | None:
    try:
        return os.fsdecode((home.private / "branch").read_bytes())
    except FileNotFoundError:
        return None
