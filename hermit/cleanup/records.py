"""The rules for Hermit's own small files: lock files, claims, and what it notes about a card."""

from contextlib import suppress
from pathlib import Path

from hermit.cleanup.candidates import cards_by_slug
from hermit.cleanup.logs import needed_sessions
from hermit.model.cards.events import Status
from hermit.model.fields.time_format import DAY
from hermit.projects.worktrees.worktree import lock_of
from hermit.store.local import claims, grants, shown_revisions
from hermit.store.scan.home_state import HomeState
from hermit.store.transaction.transaction import home_lock
from hermit.system import locks
from hermit.workers.up_to_date import hashes_folder
from hermit.workers.worktrees import worktree_root

_UNUSED_FOR = 60 * DAY


def tidy(state: HomeState) -> None:
    """Remove the small files that nothing needs any more, and pack the claims."""
    home = state.home
    _remove_lock_files(state)
    _forget_what_was_shown(state)
    _remove_old(state, hashes_folder(home), keep=set())
    if not state.board.broken_cards:  # whose sessions are unknown
        _remove_old(state, grants.folder(home), keep=needed_sessions(state))
    for batch in claims.unpacked(home):
        with home_lock(home):
            claims.pack(home, batch)


def _remove_lock_files(state: HomeState) -> None:
    """Remove the lock files of the worktrees that are gone."""
    root = worktree_root(state.home)
    in_use = {lock_of(each) for each in root.glob("*")}
    for lock in set(root.glob(lock_of(root / "*").name)) - in_use:
        if lock.is_file():
            locks.remove_if_free(lock)


def _forget_what_was_shown(state: HomeState) -> None:
    """Forget what was shown of each archived card, unless an approval could still depend on it."""
    slugs = shown_revisions.slugs_on_record(state.home)
    for slug, entry in cards_by_slug(state, slugs).items():
        if slug in slugs and entry.status is Status.ARCHIVED and not entry.is_unlanded:
            shown_revisions.forget_shown(state.home, entry)
            shown_revisions.forget_seen_powers(state.home, entry)


def _remove_old(state: HomeState, folder: Path, keep: set[str]) -> None:
    for file in folder.glob("*"):
        with suppress(FileNotFoundError):
            if file.name not in keep and state.now.timestamp() - file.stat().st_mtime > _UNUSED_FOR:
                file.unlink()
