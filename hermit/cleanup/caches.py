"""The rule for the sandbox's package caches: downloads go once they have been large for a month.

The month keeps a project that needs a large download from fetching it again every day. Programs
that a worker has installed stay, since a virtual environment may link to them.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from hermit.cleanup.candidates import (
    IN_USE,
    Candidate,
    Verdict,
    folders_in,
    is_in_place,
    remove_unless_used,
    size_of,
)
from hermit.cleanup.worktrees import worktree_folders
from hermit.model.errors import Refusal
from hermit.model.fields.time_format import DAY
from hermit.projects.git.repo import open_project
from hermit.projects.worktrees.worktree import Worktree, lock_of
from hermit.store.scan.home_state import HomeState
from hermit.system import locks
from hermit.workers.sandbox.package_tools import DOWNLOADS

LARGE = 1_000_000_000  # bytes, in one tool's folder
_LARGE_FOR = 30 * DAY
_KINDS = ("scratch", "project-", "directory-")


def candidates(
    state: HomeState, large_since: dict[str, int], *, by_hand: bool
) -> Iterator[Candidate]:
    """Yield the folders of downloads that are due, and update when each was first seen large."""
    root, now = state.home.outside / "caches", int(state.now.timestamp())
    # The first release had one cache for all cards, in the root itself.
    caches = [root, *(each for each in folders_in(root) if each.name.startswith(_KINDS))]
    folders = (cache / name for cache in caches for name in DOWNLOADS)
    # A worker can put a link anywhere in its cache.
    large = [each for each in folders if is_in_place(state.home, each) and size_of(each) > LARGE]
    since = {str(each): large_since.get(str(each), now) for each in large}
    large_since.clear()
    large_since |= since
    for folder in large:
        if by_hand or now - since[str(folder)] >= _LARGE_FOR:
            remove = partial(_remove, state, folder, large_since)
            yield Candidate("cache", str(folder), Verdict.REMOVE, "it is downloaded again", remove)


def _remove(state: HomeState, folder: Path, large_since: dict[str, int]) -> None:
    """Remove a folder of downloads, at a moment when no session runs."""
    if state.board.live:
        raise Refusal(IN_USE)
    _have_setup_run_again(state)
    remove_unless_used(state.home, folder, lambda workspace: True)
    del large_since[str(folder)]


def _have_setup_run_again(state: HomeState) -> None:
    """Make each worktree run `setup` again, since that may have installed into the cache."""
    for project in state.board.projects.values():
        for folder in worktree_folders(state):
            with suppress(Refusal), locks.locked(lock_of(folder), busy=Refusal(IN_USE)):
                if tree := Worktree.find(open_project(project.path)[0], folder):
                    tree.notes.prepared = None
                    tree.write_notes()
