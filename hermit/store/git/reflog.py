"""Finds which commits were made in this clone.

Only the reflog can tell, since a commit can claim any author.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from hermit.store.git.git import Git
from hermit.system.git_calls import GitFailed

BY_HERMIT, BY_SYNC = "hermit", "hermit sync"
_CREATES = re.compile(r"(commit|commit \((initial|merge)\)|revert):|(pull|merge).*: Merge made by ")
_AMENDS = "commit (amend):"
_REPLAYS = re.compile(r"(pull|rebase)\b.*?\((pick|continue)\): ")
# What a rebase leaves unchanged.
_SIGNATURE = "%ae %at %s"


class _Move(NamedTuple):
    """One entry of the reflog."""

    commit: str
    signature: str
    action: str


class _CommitFacts(NamedTuple):
    """A commit's parents, and its author, time and subject, which a rebase leaves unchanged."""

    parents: list[str]
    signature: str


class CommitsByOrigin(NamedTuple):
    """Commits, split into those that were made in this clone and all others."""

    own: list[str]
    foreign: list[str]


class Reflog:
    """The moves of this work tree's HEAD. Whatever they do not account for is foreign."""

    def __init__(self, git: Git) -> None:
        self._git = git

    def cloned_at(self) -> str | None:
        """Return the commit that `git clone` checked out, if the reflog starts with that."""
        first = self._moves[0] if self._moves else None
        return first.commit if first and first.action.startswith("clone:") else None

    def sort(self, start: str | None, head: str) -> CommitsByOrigin:
        """Split the commits that are in `head` but not in `start` by where they were made."""
        added = self._commits(head, *([f"^{start}"] if start else []))
        if not added:
            return CommitsByOrigin([], [])
        if self._came_by_one_sync(start):
            return CommitsByOrigin([], list(added))
        # What a rebase has replaced, by which its copies are recognised.
        dropped = self._commits(start, f"^{head}") if start else {}
        own = self._made_here(added | dropped)
        return CommitsByOrigin([c for c in added if c in own], [c for c in added if c not in own])

    def _came_by_one_sync(self, start: str | None) -> bool:
        """Return whether HEAD's last move was a sync from `start`.

        That is the usual case, and saves reading a reflog as long as the history.
        """
        try:
            last_two = self._log("%H%x00%gs", "--walk-reflogs", "-2", "HEAD")
        except GitFailed:
            return False
        return len(last_two) == 2 and (last_two[0][1], last_two[1][0]) == (BY_SYNC, start)

    def _made_here(self, known: dict[str, _CommitFacts]) -> set[str]:
        own: set[str] = set()
        signatures: set[str] = set()
        previous = None
        for move in self._moves:
            if (
                move.action == BY_HERMIT
                or _CREATES.match(move.action)
                or (move.action.startswith(_AMENDS) and previous in own)
                or (_REPLAYS.match(move.action) and move.signature in signatures)
            ):
                own.add(move.commit)
                signatures.add(move.signature)
            if move.action == BY_HERMIT and previous:
                # One transaction can hold several commits, and moves the branch once.
                for commit in _line_back(known, move.commit, previous):
                    own.add(commit)
                    signatures.add(known[commit].signature)
            previous = move.commit
        return own

    @cached_property
    def _moves(self) -> list[_Move]:
        """Return the entries of HEAD's reflog, oldest first."""
        try:
            lines = self._log(f"%H%x00{_SIGNATURE}%x00%gs", "--walk-reflogs", "HEAD")
        except GitFailed:
            return []
        return [_Move(*fields) for fields in reversed(lines)]

    def _commits(self, *revisions: str) -> dict[str, _CommitFacts]:
        lines = self._log(f"%H%x00%P%x00{_SIGNATURE}", *revisions)
        return {commit: _CommitFacts(parents.split(), mark) for commit, parents, mark in lines}

    def _log(self, layout: str, *arguments: str) -> list[list[str]]:
        output = self._git.run("log", "--no-show-signature", f"--format={layout}", *arguments, "--")
        return [line.split("\0", 2) for line in output.decode(errors="replace").split("\n")[:-1]]


def _line_back(known: dict[str, _CommitFacts], commit: str, stop: str) -> Iterator[str]:
    """Yield a commit and its ancestors, until `stop`, a merge or an unknown commit."""
    while commit != stop and commit in known and len(known[commit].parents) == 1:
        yield commit
        (commit,) = known[commit].parents
