"""The rule for worktrees: one goes once its card is finished and all its work is on the branch.

Files that git ignores, such as a `dist/`, are on no branch. A worktree that has nothing else
unsaved is announced once its card is archived. One with uncommitted work always stays.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hermit.cleanup.candidates import (
    IN_USE,
    UNOWNED,
    Candidate,
    Verdict,
    folders_in,
    require_unmoved,
)
from hermit.model.cards.branches import Branch, branch_of, slug_of
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED, Status
from hermit.model.errors import Refusal
from hermit.model.sessions.fingerprint import digest
from hermit.model.text import counted, short_path
from hermit.projects.git.repo import open_project
from hermit.projects.worktrees import untracked_files
from hermit.projects.worktrees.worktree import Worktree, lock_of, reconnect
from hermit.store.home import Home
from hermit.store.local import cleanup_state
from hermit.store.scan.home_state import HomeState
from hermit.system import locks
from hermit.workers.worktrees import worktree_root

_MOST_NAMED = 3


class FinishedWorktree(NamedTuple):
    """A finished card's worktree."""

    project: str
    folder: Path
    branch: Branch
    events: int  # how long the card's log is, so that a card that finishes again is told apart
    archived_as: str | None = None  # the path of the card's file, if it is archived


def worktree_folders(state: HomeState) -> list[Path]:
    """Return the folders in which this home has its cards' worktrees."""
    return [each for each in folders_in(worktree_root(state.home)) if each.name[0] != "."]


def reconnect_worktrees(state: HomeState) -> None:
    """Make git work again in each worktree, if its project was moved."""
    folders = worktree_folders(state)
    for project in state.board.projects.values() if folders else ():
        with suppress(Refusal):
            repository = open_project(project.path)[0]
            for folder in folders:
                reconnect(repository, folder)


def _owners_of(state: HomeState, folders: list[Path]) -> dict[Path, Entry]:
    """Return the card that each worktree folder belongs to, leaving out folders that have none."""
    state.cards.load(folder.name for folder in folders)
    worked = (each for each in state.board.cards.values() if each.card.sessions)
    by_slug = {slug_of(each): each for each in worked} if folders else {}
    return {folder: by_slug[folder.name] for folder in folders if folder.name in by_slug}


def finished_worktrees(state: HomeState) -> Iterator[FinishedWorktree]:
    """Yield the worktrees of finished cards that no card or session still uses."""
    board = state.board
    owners = _owners_of(state, worktree_folders(state))
    unfinished = (each.card for each in board.cards.values() if each.status not in FINISHED)
    named = [Path(board.workspace(card)) for card in unfinished] if owners else []
    for folder, entry in owners.items():
        in_use = entry.tally.open_session or entry.lands_next or entry.id in board.card_edits
        in_use = in_use or any(place.is_relative_to(folder) for place in named)
        project = board.project_of(entry.card)
        if project and entry.status in FINISHED and not in_use:
            archived_as = entry.path if entry.status is Status.ARCHIVED else None
            events = len(entry.card.log)
            yield FinishedWorktree(project.path, folder, branch_of(entry), events, archived_as)


def candidates(state: HomeState) -> Iterator[Candidate]:
    """Yield the worktrees of finished or unknown cards."""
    folders = worktree_folders(state)
    for folder in sorted(folders - _owners_of(state, folders).keys()):
        yield Candidate("worktree", str(folder), Verdict.KEEP, UNOWNED)
    for worktree in finished_worktrees(state):
        if state.board.other_dispatcher:
            reason = "only the clone that dispatches removes worktrees"
            yield Candidate("worktree", str(worktree.folder), Verdict.KEEP, reason)
            continue
        try:
            with _locked(worktree) as tree:
                found = _examine(tree, worktree)
        except (Refusal, OSError) as error:
            found = Candidate("worktree", str(worktree.folder), Verdict.KEEP, str(error))
        yield found._replace(remove=partial(_remove_if_same, state.home, worktree, found.stamp))


def remove_if_saved(home: Home, worktree: FinishedWorktree) -> None:
    """Remove a worktree if all of it is on its branch. `candidates` says why another one stays."""
    if not cleanup_state.is_kept(home, worktree.folder.name):
        with suppress(Refusal, OSError), _locked(worktree) as tree:
            if not tree.first_unsaved(worktree.branch):
                tree.remove()


@contextmanager
def _locked(worktree: FinishedWorktree) -> Iterator[Worktree]:
    """Hold a worktree's lock, and refuse if the folder is not Hermit's to remove now."""
    with locks.locked(lock_of(worktree.folder), 1.0, busy=Refusal(IN_USE)):
        tree = Worktree.find(open_project(worktree.project)[0], worktree.folder)
        if tree is None:
            raise Refusal("git does not know it as a worktree of the project")
        if tree.is_locked_by_user:
            raise Refusal("you locked it with `git worktree lock`")
        if tree.was_just_opened:
            raise Refusal("you opened it in the last day")
        yield tree


def _examine(tree: Worktree, worktree: FinishedWorktree) -> Candidate:
    found = partial(Candidate, "worktree", str(worktree.folder))
    ignored = untracked_files.ignored(tree.git, tree.notes) if worktree.archived_as else {}
    if unsaved := tree.first_unsaved(worktree.branch, apart_from=ignored):
        return found(Verdict.KEEP, f"{unsaved} was never saved")
    if not ignored:
        return found(Verdict.REMOVE, f"all of it is on {worktree.branch.name}")
    files = tuple(sorted(ignored))
    named = ", ".join(map(short_path, files[:_MOST_NAMED]))
    more = f" and {len(files) - _MOST_NAMED:,} more" if len(files) > _MOST_NAMED else ""
    reason = f"it has {counted(len(files), 'file')} that git ignores: {named}{more}"
    return found(Verdict.ANNOUNCE, reason, stamp=digest(sorted(ignored.items())), files=files)


def _remove_if_same(home: Home, worktree: FinishedWorktree, stamp: str) -> None:
    with _locked(worktree) as tree:
        if worktree.archived_as:
            require_unmoved(home, worktree.archived_as)
        now = _examine(tree, worktree)
        if now.verdict is Verdict.KEEP or now.stamp != stamp:
            raise Refusal("it has just changed")
        tree.remove()
