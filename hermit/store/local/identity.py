"""Gives each clone an identity, and tells a home that was moved from a copy of one.

A copy carries every file of the original, so no file's content can tell the two apart. What it
cannot carry is the inode of `.git/hermit/` and the change time of the `clone` link in it. A move
within one file system keeps both. So does a backup that is written over the home, which is known
by its count of claims.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Integer, Text, key
from hermit.model.fields.records import record
from hermit.model.home_names import NESTED_NAMES
from hermit.store.git.git import Git
from hermit.store.local import claim_count, known_homes, private_records
from hermit.system import locks
from hermit.system.atomic_writes import replace_link

if TYPE_CHECKING:
    from hermit.supervisor.run_folder import Run

IDENTITY_FILE = "identity.json"
_ID_LINK = "clone"


@record
class Identity:
    """Which clone a home is, and where it was when Hermit last opened it."""

    id: str = key(Text(), "Tells this clone from all others.")
    outside: str = key(Text(), "The name of its folder of workspaces and logs.")
    root: str = key(Text(), "The home's folder.")
    host: str = key(Text(), "The machine's name.")
    inode: int = key(Integer(), "Of the home's folder in `.git`.")
    changed_ns: int = key(Integer(), "The change time of the `clone` link.")
    original_id: str | None = key(Text(), "The clone that this one is a copy of.", None)
    original_root: str | None = key(Text(), "Where that clone was.", None)
    stands_in_for: int | None = key(
        Integer(), "The `changed_ns` of an original that seemed gone, and whose id this kept.", None
    )

    @property
    def outside_folder(self) -> Path:
        """Return the clone's state directory."""
        return known_homes.state_folder() / self.outside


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
        """Return whether these are the very files that the identity is for, in the same place."""
        recorded = identity.root, (identity.inode, identity.changed_ns)
        return (str(self.root), self.stamps()) == recorded and not self.is_behind(identity)

    def is_behind(self, identity: Identity) -> bool:
        return claim_count.is_behind(self.private, identity.outside_folder)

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
    lock = private / "identity.lock"
    busy = Refusal(f"another process holds {lock}; end it, and try again")
    with ExitStack() as held:
        try:
            held.enter_context(locks.locked(lock, 60.0, busy=busy))
        except OSError:  # a read-only home, such as a backup, can still be looked at
            return _identify(here)
        return _identify_and_save(here)


def _identify_and_save(here: _Folders) -> Identity:
    """Work out which clone this home is now, and record it."""
    known, identity = here.stored(), _identify(here)
    is_copy = identity.id != here.linked_id()
    if is_copy:
        for run in _unfinished_runs(here):  # a copy would take them for crashed, and kill them
            run.remove()
        replace_link(here.private / _ID_LINK, identity.id)
        identity = replace(identity, changed_ns=here.stamps()[1])
    elif known and known.root != identity.root:
        known_homes.remember(here.root)  # so that a copy made before the move finds it
    with suppress(OSError):  # on a full disk it is worked out again next time
        private_records.save(identity, here.private / IDENTITY_FILE)
        if is_copy:
            claim_count.catch_up(here.private, identity.outside_folder)
        for other in _others_with(here, identity.id, []):
            if _stands_in(other, here):  # without its record, it finds that it is a copy
                (other.private / IDENTITY_FILE).unlink()
    return identity


def _identify(here: _Folders) -> Identity:
    """Work out which clone this home is now, without recording it."""
    known, id = here.stored(), here.linked_id()
    if known and here.holds(known):
        return known
    if known is None or known.id != id:
        if rival := next(_rivals(here, id, []), None):
            return _as_copy(here, id, str(rival), None)
        return here.identity(id, _first_outside(here.root, id))
    if rival := next(_rivals(here, id, [Path(known.root)]), None):
        return _as_copy(here, id, str(rival), None)
    inode, changed_ns = here.stamps()
    same = replace(
        known, root=str(here.root), host=os.uname().nodename, inode=inode, changed_ns=changed_ns
    )
    if not here.is_behind(known):
        # A move keeps the change time, as does a container's mount. `chown -R` keeps the inode.
        if changed_ns == known.changed_ns or inode == known.inode:
            return same
        if _may_stand_in(here, known):
            return replace(same, stands_in_for=known.changed_ns)
    # It may be a restored backup, whose original has left its workspaces behind.
    return _as_copy(here, id, known.root, known.outside)


def _as_copy(here: _Folders, original_id: str, original_root: str, outside: str | None) -> Identity:
    id = _new_id()
    identity = here.identity(id, outside or _outside_name(here.root, id))
    return replace(identity, original_id=original_id, original_root=original_root)


def _may_stand_in(here: _Folders, known: Identity) -> bool:
    """Return whether a copy may take the identity of an original that is not on this machine.

    A move to another file system looks like that, and so does `chown -R` in a container's image.
    """
    if os.uname().nodename != known.host or not known.outside_folder.is_dir():
        return False
    if str(here.root) == known.root:  # or it is another machine with the same name
        return claim_count.read(here.private) == 0
    return not _unfinished_runs(here)  # their supervisors cannot report to a copy


def _others_with(here: _Folders, id: str, also: list[Path]) -> Iterator[_Folders]:
    """Yield the other homes on this machine that have this id."""
    for root in {*also, *known_homes.known_roots()} - {here.root}:
        with suppress(OSError, Refusal):
            other = _Folders(root, private_folder(Git.discover(root)))
            if other.linked_id() == id and not other.private.samefile(here.private):
                yield other


def _rivals(here: _Folders, id: str, also: list[Path]) -> Iterator[Path]:
    """Yield the other homes on this machine that have this id, and a better claim to it."""
    for other in _others_with(here, id, also):
        with suppress(OSError):
            theirs = other.stored()
            is_first = other.holds(theirs) if theirs else other.stamps()[1] < here.stamps()[1]
            if is_first and not _stands_in(other, here):
                yield other.root


def _stands_in(other: _Folders, original: _Folders) -> bool:
    """Return whether `other` took the place of `original`, and has started no work in it."""
    theirs = other.stored()
    if theirs is None or theirs.stands_in_for != original.stamps()[1]:
        return False
    return not original.is_behind(theirs)


def _unfinished_runs(here: _Folders) -> list["Run"]:
    from hermit.supervisor.run_folder import Runs  # slow to import

    return [run for run in Runs(here.private).all() if not ((it := run.session()) and it.outcome)]


def _first_outside(root: Path, id: str) -> str:
    """Name a home's state directory. One that it has from an earlier place is kept."""
    names = [_outside_name(each, id) for each in (root, *known_homes.known_roots())]
    return next((name for name in names if (known_homes.state_folder() / name).is_dir()), names[0])


def _outside_name(root: Path, id: str) -> str:
    name = root.parent.name if root.name in NESTED_NAMES else root.name
    return f"{name}-{_digest(f'{root}{id}')}"


def _new_id() -> str:
    return os.urandom(6).hex()


def _digest(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:10]
