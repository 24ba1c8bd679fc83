"""Removes the workspaces, worktrees, branches and logs that are no longer needed (`board.gc`).

Anything that may hold unsaved work is kept, and listed with the reason.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from hermit.actions import worktree_cleanup
from hermit.actions.commands import require_operator
from hermit.model.cards.card import Entry
from hermit.model.cards.events import FINISHED
from hermit.model.fields.records import record
from hermit.model.text import short_path
from hermit.store.git.packing import is_own_repository
from hermit.store.home import Home
from hermit.store.scan.files import fault_of, read_content
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock, home_lock
from hermit.system.folders import remove_folder, walk_files
from hermit.workers.workspaces import artifacts_of, scratch_root

_SESSION_ID = re.compile(r"\d{8}-\d{6}-\w+")
_ALL_SAVED = "all of it is in the history"
_UNOWNED = "no readable card owns it"


@record
class Leftover:
    """A folder or branch that a cleanup removed or kept, with its size and the reason."""

    kind: str  # `workspace`, `worktree`, `branch` or `log`
    path: str
    bytes: int
    reason: str


@dataclass(kw_only=True)
class Cleanup:
    """The result of `hermit board.gc`: what was removed, and what was kept."""

    dry_run: bool
    removed: list[Leftover] = field(default_factory=list)
    kept: list[Leftover] = field(default_factory=list)
    packed: bool = False  # whether the home has a repository of its own, which `git gc` packs


def clean_up(home: Home, keep_logs: float, *, dry_run: bool) -> Cleanup:
    """Remove what finished cards left behind, and session logs older than `keep_logs` seconds."""
    require_operator()
    result = Cleanup(dry_run=dry_run, packed=is_own_repository(home))
    with Index(home) as index:
        # With the lock held, no card is reopened and claimed between the scan and the removal.
        with home_lock(home):
            state = HomeState(index, index.snapshot(), clock())
            state.cards.load(state.cards.ids)
            candidates = list(_workspaces(state))
            _remove((each for each in candidates if each.removable), result)
        _remove(_logs(state, keep_logs), result)
        _clean_project(state, result)
    result.kept += [each.leftover() for each in candidates if not each.removable]
    if result.packed and not dry_run:
        home.git.run("-c", "gc.packRefs=false", "gc", "--quiet")
    return result


class _Candidate(NamedTuple):
    """A folder that the cleanup has examined, with whether it can be removed and why."""

    kind: str
    folder: Path
    removable: bool
    reason: str

    def leftover(self) -> Leftover:
        size = _size(self.folder)
        return Leftover(kind=self.kind, path=str(self.folder), bytes=size, reason=self.reason)


def _remove(removable: Iterable[_Candidate], result: Cleanup) -> None:
    for candidate in removable:
        found = candidate.leftover()
        try:
            if not result.dry_run:
                remove_folder(candidate.folder)
        except OSError as error:
            result.kept.append(replace(found, reason=f"it could not be removed: {error}"))
        else:
            result.removed.append(found)


def _clean_project(state: HomeState, result: Cleanup) -> None:
    folders = worktree_cleanup.worktree_folders(state)
    for folder in sorted(folders - worktree_cleanup.owners_of(state, folders).keys()):
        result.kept.append(_Candidate("worktree", folder, False, _UNOWNED).leftover())
    for worktree in worktree_cleanup.finished_worktrees(state):
        found = _Candidate(
            "worktree", worktree.folder, True, f"all of it is on {worktree.branch.name}"
        ).leftover()
        if reason := worktree_cleanup.remove_if_saved(worktree, dry_run=result.dry_run):
            result.kept.append(replace(found, reason=reason))
        else:
            result.removed.append(found)
    for name in worktree_cleanup.remove_landed_branches(state, dry_run=result.dry_run):
        result.removed.append(Leftover(kind="branch", path=name, bytes=0, reason="it has landed"))


def _folders_in(parent: Path) -> list[Path]:
    return sorted(each for each in parent.glob("*") if each.is_dir() and not each.is_symlink())


def _workspaces(state: HomeState) -> Iterator[_Candidate]:
    """Yield the scratch workspaces of finished or unknown cards, unless a card still uses them."""
    board = state.board
    owners = {entry.first_id: entry for entry in board.cards.values()}
    named = {board.workspace(entry.card) for entry in board.cards.values()}
    named |= {session.workspace for session in board.live.values() if session.workspace}
    in_use = [Path(place).resolve() for place in named if place.startswith("/")]
    for folder in _folders_in(scratch_root(state.home)):
        entry = owners.get(folder.name)
        if any(place.is_relative_to(folder.resolve()) for place in in_use):
            continue
        if entry is None:
            yield _Candidate("workspace", folder, False, _UNOWNED)
        elif entry.status in FINISHED and entry.id not in board.card_edits:
            unsaved = _first_unsaved(state, entry, folder)
            reason = f"{short_path(unsaved)} was never saved" if unsaved else _ALL_SAVED
            yield _Candidate("workspace", folder, unsaved is None, reason)


def _first_unsaved(state: HomeState, entry: Entry, workspace: Path) -> str | None:
    """Return a file that is not among the card's committed artifacts, byte for byte, if any.

    A folder that cannot be read counts too. Unlike `walk_files`, this goes as deep as a path can,
    so that a workspace is not kept for folders that are merely empty.
    """
    git, head = state.home.git, state.snapshot.head.commit
    committed = git.tree(head, [artifacts_of(entry)]) if head else {}
    waiting = [workspace]
    while waiting:
        path = waiting.pop()
        name = str(path.relative_to(workspace))
        version = committed.get(f"{artifacts_of(entry)}/{name}")
        try:
            if path.is_dir() and not path.is_symlink():
                waiting += path.iterdir()
            elif not version or fault_of(path.lstat()):
                return name
            elif read_content(path).version(git.hash_name) != version:
                return f"a change to {name}"
        except OSError:
            return name
    return None


def _logs(state: HomeState, keep: float) -> Iterator[_Candidate]:
    """Yield the log folders of finished cards' sessions that ended over `keep` seconds ago."""
    board, home = state.board, state.home
    unfinished = (entry for entry in board.cards.values() if entry.status not in FINISHED)
    wanted = {*board.live, *(id for entry in unfinished for id in entry.card.sessions)}
    for folder in _folders_in(home.session_folder("any").parent):
        if folder.name in wanted or not _SESSION_ID.fullmatch(folder.name):
            continue
        session = state.ended_session(folder.name)
        if session is None or session.card in board.broken_cards:
            continue
        if (state.now - (session.ended_at or session.started_at)).total_seconds() >= keep:
            yield _Candidate("log", folder, True, f"an old session of {session.card}")


def _size(folder: Path) -> int:
    total = 0
    for file in walk_files(folder):
        with suppress(OSError):
            total += file.stat(follow_symlinks=False).st_size
    return total
