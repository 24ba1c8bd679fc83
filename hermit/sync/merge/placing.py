"""Works out which files on disk a merge replaces. It never replaces an uncommitted change."""

import os
from collections.abc import Mapping

from hermit.store.git.git import Version
from hermit.store.git.pulled_commits import ledger, save_ledger
from hermit.store.layout import FileRole, classify_path, is_scanned
from hermit.store.scan.files import Content, File
from hermit.store.transaction.journal import Replacement
from hermit.sync.errors import SyncError, SyncErrorCause
from hermit.sync.merge.sides import Sides

_LATER = "it is synced once that is committed, or now by: hermit board.sync"


def replacements(sides: Sides, changes: Mapping[str, Version | None]) -> list[Replacement]:
    """Return the files to write or remove for a merge, or raise if one has uncommitted changes.

    Unless the config trusts pulls, a file such as tasks.py stays off the disk until the operator
    approves it.
    """
    state, home = sides.state, sides.state.home
    _refuse_records_being_edited(sides, changes)
    _refuse_staged(sides, [path for path in changes if not is_scanned(path)])
    withheld = ledger(home)
    placed, newly_withheld = [], {}
    for path, version in changes.items():
        file = state.index.scanner.read_file(path)
        if file and os.path.isdir(file.location) and not os.path.islink(file.location):
            file = None  # the transaction removes it if it is left empty
        present = (file.version or file.fault) if file else None
        if present == version:
            continue
        expected = sides.ours.files.get(path)
        if not is_scanned(path) and path in withheld:
            expected = withheld[path] or None
        if present != expected:
            fix = _LATER if is_scanned(path) else "commit it or move it away, and sync again"
            raise SyncError(
                SyncErrorCause.BEING_EDITED, f"{path} has changes that are not committed", fix
            )
        if is_scanned(path) or _is_schema(path) or state.board.config.trusts_pulls:
            content = _keeping_mode(sides.content(version), file) if version else None
            placed.append(Replacement(path, f"{home.root}/{path}", present, content))
        else:
            newly_withheld[path] = present or ""
    if newly_withheld:
        save_ledger(home, withheld | newly_withheld)
    return placed


def _is_schema(path: str) -> bool:
    return path.startswith("schemas/") and path.endswith(".schema.json")


def _keeping_mode(content: Content, old: File | None) -> Content:
    """Give new content the old file's permissions, since git knows only the executable bit."""
    kept = content._replace(mode=os.lstat(old.location).st_mode & 0o777) if old else content
    return kept if kept.git_mode == content.git_mode else content


def _refuse_records_being_edited(sides: Sides, changes: Mapping[str, Version | None]) -> None:
    """Refuse to merge a change to a card or proposal that has an uncommitted change here.

    This goes by id, since a card that was moved or renamed by hand is at another path.
    """
    state = sides.state
    being_edited = {
        FileRole.CARD: {id for change in state.cards.changes.values() for id in change.ids},
        FileRole.PROPOSAL: state.proposals.changes.keys(),
    }
    for role, id, _ in map(classify_path, changes):
        if id in being_edited.get(role, ()):
            raise SyncError(SyncErrorCause.BEING_EDITED, f"{id} is being edited", _LATER)


def _refuse_staged(sides: Sides, paths: list[str]) -> None:
    if not paths:
        return
    git = sides.state.home.git
    listing = git.run("diff-index", "--cached", "--name-only", "-z", sides.ours.commit)
    staged = set(os.fsdecode(listing).split("\0"))
    for path in paths:
        if git.prefix + path in staged:
            fix = "commit it or unstage it, and sync again"
            raise SyncError(SyncErrorCause.BEING_EDITED, f"{path} has staged changes", fix)
