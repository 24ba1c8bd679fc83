"""Merges the remote's commits into this clone's branch and files, in one transaction."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from hermit.actions.commands import change
from hermit.model.cards.events import WATCHER
from hermit.model.errors import Refusal
from hermit.model.text import counted
from hermit.store.git import commits, git_busy
from hermit.store.git.commits import CommitNote, PendingCommit
from hermit.store.git.git import Git
from hermit.store.home import Home
from hermit.store.home_version import require_known_record
from hermit.store.layout import HOME_RECORD, SECRETS, has_dot_git, is_scanned
from hermit.store.scan.files import Raced
from hermit.store.scan.home_state import HomeState
from hermit.store.scan.index import Index
from hermit.store.transaction.journal import Applier, CommitTarget
from hermit.store.transaction.transaction import clock, home_lock, retrying
from hermit.sync.errors import SyncError, SyncErrorCause
from hermit.sync.merge.cards import merge_cards
from hermit.sync.merge.files import merge_file
from hermit.sync.merge.placing import replacements
from hermit.sync.merge.proposals import merge_proposals
from hermit.sync.merge.sides import BY_HAND, Sides
from hermit.system.git_calls import GitFailed

_REGULAR = ("100644", "100755")


def merge(home: Home, theirs: str, remote: str, *, rejoin: bool = False) -> list[CommitNote]:
    """Merge the commit `theirs`, and return notes on what both sides had changed.

    What arrives then goes through the intake, like any other pull.
    """

    def attempt() -> list[CommitNote]:
        change(home, lambda draft: None)
        with Index(home) as index, home_lock(home) as lock:
            state = HomeState(index, index.snapshot(), clock())
            return _merge(state, lock, theirs, remote, rejoin)

    notes = retrying(attempt)
    change(home, lambda draft: None)
    return notes


def _merge(state: HomeState, lock: int, theirs: str, remote: str, rejoin: bool) -> list[CommitNote]:
    home, head = state.home, state.snapshot.head
    if obstacle := git_busy.obstacle(home, head) or git_busy.foreign_lock(home):
        raise git_busy.GitBusy(obstacle)
    if head.commit is None or state.snapshot.seen != head.commit:
        raise Raced("git's HEAD")
    base = _merge_base(home.git, head.commit, theirs)
    if base is None and not rejoin:
        cause = f"{remote} holds a history that shares no commit with this home's"
        fix = "use an empty repository, or to join the two: hermit board.sync --rejoin"
        raise SyncError(SyncErrorCause.HISTORY_REWRITTEN, cause, fix)
    if base == theirs:
        return []
    sides = Sides(state, base, theirs)
    _require_known_format(sides, remote)
    _merge_trees(sides)
    changes = sides.changes
    sides.load(changes.values())
    placed = replacements(sides, changes)

    new, their_files = theirs, sides.theirs.files
    is_theirs = all(version == their_files.get(path) for path, version in sides.result.items())
    if base != head.commit or not is_theirs or sides.notes:
        added = state.index.history.count(theirs, beyond=head.commit)
        synced = CommitNote("synced", "home", WATCHER, f"{counted(added, 'commit')} from {remote}")
        files = {path: sides.content(v) if v else None for path, v in changes.items()}
        commit = PendingCommit(notes=[synced, *sides.notes], files=files, merges=theirs)
        new = commits.build(home.git, head.commit, [commit], state.now, lock)
    Applier(home, lock).admit(head, CommitTarget(new, changes), placed)
    return sides.notes


def _merge_base(git: Git, ours: str, theirs: str) -> str | None:
    try:
        return git.run("merge-base", ours, theirs).decode().strip()
    except GitFailed:
        return None


def _require_known_format(sides: Sides, remote: str) -> None:
    """Refuse to merge a home record that this version of Hermit cannot work with.

    Once such a record had arrived, this Hermit would refuse the whole home.
    """
    version = sides.theirs.files.get(HOME_RECORD)
    if version and version.startswith(_REGULAR) and HOME_RECORD in sides.theirs.changed:
        try:
            require_known_record(sides.content(version).data.decode("utf-8-sig", "replace"))
        except Refusal as refusal:
            cause, _, fix = str(refusal).rpartition("; ")
            raise SyncError(SyncErrorCause.CANNOT_MERGE, f"on {remote}, {cause}", fix) from None


def _merge_trees(sides: Sides) -> None:
    """Decide the merged version of every path that the remote has changed, in `sides.result`."""
    base, ours, theirs = sides.base, sides.ours, sides.theirs
    refused = set(_unsafe_paths(sides))
    for path in refused:
        # Treat the path as if the remote had not changed it.
        theirs.changed.discard(path)
        theirs.files.pop(path, None)
        if path in base.files:
            theirs.files[path] = base.files[path]
    dealt_with = merge_cards(sides) | merge_proposals(sides)
    for path in sorted(theirs.changed - dealt_with):
        if ours.files.get(path) in (base.files.get(path), theirs.files.get(path)):
            sides.result[path] = theirs.files.get(path)
        elif is_scanned(path):
            merge_file(sides, path)
        else:
            raise SyncError(SyncErrorCause.CANNOT_MERGE, f"two clones have changed {path}", BY_HAND)
    for path in sorted(refused):
        sides.note(path, f"it was left out: {sides.show_command(theirs, path)}")


def _unsafe_paths(sides: Sides) -> Iterator[str]:
    """Yield the paths that the remote has changed, but that must not be written to this disk.

    These are the secrets file, links, names that would leave the home, and paths where a file on
    one side is a folder on the other.
    """
    ours, theirs = sides.ours, sides.theirs
    added = {path for path in ours.changed if path in ours.files}
    folders = {str(folder) for path in added for folder in PurePosixPath(path).parents}
    for path in theirs.changed:
        versions = filter(None, (theirs.files.get(path), ours.files.get(path)))
        is_regular = all(version.startswith(_REGULAR) for version in versions)
        if not (is_regular or path.startswith(("board/", "state/"))):
            cause = f"the remote has changed {path}, which is a link or a submodule"
            raise SyncError(SyncErrorCause.CANNOT_MERGE, cause, BY_HAND)
        escapes = has_dot_git(f"/{path}") or not {"", ".", ".."}.isdisjoint(path.split("/"))
        collides = path in folders or not added.isdisjoint(map(str, PurePosixPath(path).parents))
        is_secrets = path.casefold() == SECRETS
        if escapes or is_secrets or not is_regular or (collides and path in theirs.files):
            yield path
