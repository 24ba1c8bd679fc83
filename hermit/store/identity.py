"""A clone's identity, and telling a home that was moved from a copy of one.

A copy carries every file of the original, so no file's content can tell the two apart. What it
cannot carry is the inode of `.git/hermit/` and the change time of the `clone` link in it. A move
within one file system keeps both.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.forms import Text, Whole, key
from hermit.model.records import record
from hermit.store import known_homes, private_records
from hermit.store.git import Git
from hermit.store.layout import ended_session_path, live_session_path
from hermit.supervisor import locks

NESTED = ".hermit"  # the name of a home inside its project
IDENTITY_FILE = "identity.json"
_ID_LINK = "clone"


@record
class Identity:
    """Which clone a home is, and where it was when Hermit last opened it."""

    id: str = key(Text(), "Tells this clone from all others.")
    outside: str = key(Text(), "The name of its folder of workspaces and logs.")
    root: str = key(Text(), "The home's folder.")
    host: str = key(Text(), "The machine's name.")
    inode: int = key(Whole(), "Of the home's folder in `.git`.")
    changed_ns: int = key(Whole(), "The change time of the `clone` link.")
    original_id: str | None = key(Text(), "The clone that this one is a copy of.", None)
    original_root: str | None = key(Text(), "Where that clone was.", None)


class _Folders(NamedTuple):
    """A home's work tree, and its folder in `.git`."""

    root: Path
    private: Path

    def stored(self) -> Identity | None:
        return private_records.load(Identity, self.private / IDENTITY_FILE)

    def linked_id(self) -> str:
        return os.readlink(self.private / _ID_LINK)

    def stamps(self) -> tuple[int, int]:
        return self.private.stat().st_ino, (self.private / _ID_LINK).lstat().st_ctime_ns

    def holds(self, identity: Identity) -> bool:
        """Whether these are the very files that the identity is for, in the same place."""
        recorded = identity.root, (identity.inode, identity.changed_ns)
        return (str(self.root), self.stamps()) == recorded

    def identity(self, id: str, outside: str) -> Identity:
        inode, changed_ns = self.stamps()
        root, host = str(self.root), os.uname().nodename
        return Identity(
            id=id, outside=outside, root=root, host=host, inode=inode, changed_ns=changed_ns
        )


def private_folder(git: Git) -> Path:
    """Return the folder in `.git` that holds a home's locks, journal and caches."""
    folder = git.directory / "hermit"
    return folder / "homes" / _digest(git.prefix) if git.prefix else folder


def identity_of(root: Path, private: Path) -> Identity:
    """Return the home's identity. A moved home keeps its own, and a copy gets a new one."""
    here = _Folders(root, private)
    if not (private / _ID_LINK).is_symlink():
        # A link is made whole in one step, also by two processes at once.
        with suppress(FileExistsError):
            (private / _ID_LINK).symlink_to(_new_id())
    if (known := here.stored()) and here.holds(known):
        return known
    try:
        lock = locks.acquire(private / "identity.lock", patience=60.0)
    except OSError:  # a read-only home, such as a backup, can still be looked at
        return _identify(here)
    if lock is None:
        raise Refusal(f"another process holds {private / 'identity.lock'}; end it, and try again")
    try:
        return _settle(here)
    finally:
        os.close(lock)


def _settle(here: _Folders) -> Identity:
    """Work out who this home is now, and record it."""
    identity = _identify(here)
    if identity.id != here.linked_id():
        _disown_workers(here)
        staged = here.private / f"{_ID_LINK}.new"
        staged.unlink(missing_ok=True)
        staged.symlink_to(identity.id)
        staged.replace(here.private / _ID_LINK)
        identity = replace(identity, changed_ns=here.stamps()[1])
    elif (known := here.stored()) and known.root != identity.root:
        known_homes.remember(here.root)  # so that a copy made before the move finds it
    with suppress(OSError):  # on a full disk it is worked out again next time
        private_records.save(identity, here.private / IDENTITY_FILE)
    return identity


def _identify(here: _Folders) -> Identity:
    known, id = here.stored(), here.linked_id()
    if known and here.holds(known):
        return known
    if known is None or known.id != id:
        if rival := next(_rivals(here, id, []), None):
            return _as_copy(here, id, str(rival), None)
        return here.identity(id, _first_outside(here.root, id))
    if rival := next(_rivals(here, id, [Path(known.root)]), None):
        return _as_copy(here, id, str(rival), None)
    if not _is_the_same_clone(here, known):
        # It may be a restored backup, whose original has left its workspaces behind.
        return _as_copy(here, id, known.root, known.outside)
    moved = here.identity(id, known.outside)
    return replace(moved, original_id=known.original_id, original_root=known.original_root)


def _as_copy(here: _Folders, original_id: str, original_root: str, outside: str | None) -> Identity:
    id = _new_id()
    identity = here.identity(id, outside or _outside_name(here.root, id))
    return replace(identity, original_id=original_id, original_root=original_root)


def _is_the_same_clone(here: _Folders, known: Identity) -> bool:
    """Whether a home that has no rival on this machine is the one that `known` describes."""
    inode, changed_ns = here.stamps()
    if changed_ns == known.changed_ns:  # moved, or mounted in a container with other inodes
        return True
    outside = known_homes.state_folder() / known.outside
    if inode == known.inode:  # after `chown -R`, unless a restored backup got the old inode
        return _knows_latest_sessions(here, outside)
    # A move to another file system is a copy whose original is gone from this machine.
    has_moved = str(here.root) != known.root and os.uname().nodename == known.host
    return has_moved and outside.is_dir() and _knows_latest_sessions(here, outside)


def _knows_latest_sessions(here: _Folders, outside: Path) -> bool:
    """Whether the home has heard of the clone's last sessions. An older backup has not."""
    ids = sorted(folder.name for folder in outside.glob("sessions/*-*-*"))
    latest = (id for id in ids if id.rpartition("-")[0] == ids[-1].rpartition("-")[0])
    return all(
        any((here.root / path).exists() for path in (live_session_path(id), ended_session_path(id)))
        for id in latest
    )


def _rivals(here: _Folders, id: str, also: list[Path]) -> Iterator[Path]:
    """Yield the other homes on this machine that have this id, and a better claim to it."""
    for root in {*also, *known_homes.known_roots()} - {here.root}:
        with suppress(OSError, Refusal):
            other = _Folders(root, private_folder(Git.discover(root)))
            if other.linked_id() != id or other.private.samefile(here.private):
                continue
            theirs = other.stored()
            if other.holds(theirs) if theirs else other.stamps()[1] < here.stamps()[1]:
                yield root


def _disown_workers(here: _Folders) -> None:
    """Forget the original's running workers, which a copy would take for crashed, and kill."""
    from hermit.supervisor.runs import Runs  # slow to import

    for run in Runs(here.private).all():
        if not ((session := run.session()) and session.outcome):
            run.remove()


def _first_outside(root: Path, id: str) -> str:
    """Name a home's folder of workspaces. One that it has from an earlier place is kept."""
    names = [_outside_name(each, id) for each in (root, *known_homes.known_roots())]
    return next((name for name in names if (known_homes.state_folder() / name).is_dir()), names[0])


def _outside_name(root: Path, id: str) -> str:
    name = root.parent.name if root.name == NESTED else root.name
    return f"{name}-{_digest(f'{root}{id}')}"


def _new_id() -> str:
    return os.urandom(6).hex()


def _digest(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:10]
