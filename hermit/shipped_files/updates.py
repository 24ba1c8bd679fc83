"""Merges new versions of the files that Hermit or a pack put in a home with the user's edits.

`state/shipped/OWNER/` keeps each file as it was shipped, which is the base for that merge.
"""

from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple

from hermit.model.errors import Unreadable
from hermit.model.settings.pack import MANIFEST, Pack
from hermit.proposals.applying import commit_save, write_target
from hermit.proposals.edits import FileEdit, current_content, diff_lines
from hermit.store.layout import PACKS, SHIPPED, classify_path
from hermit.store.scan.unapproved import SETTINGS
from hermit.store.transaction.draft import Draft
from hermit.store.yaml.reading import read_record
from hermit.store.yaml.tree import load
from hermit.system.line_merge import merge_lines

_ELSEWHERE = "home"  # holds the copies of what is not a plain file of state/


class UpdateAction(StrEnum):
    """What an update does to one shipped file."""

    ADDED = auto()
    UPDATED = auto()
    MERGED = auto()  # with the user's changes
    REMOVED = auto()
    KEPT = auto()  # the user changed or deleted it, or had a file of that name
    CONFLICT = auto()  # both changed the same lines, so the user's version stays


class FileUpdate(NamedTuple):
    """The planned update of one shipped file."""

    path: str
    fate: UpdateAction
    data: bytes | None  # what the file holds afterwards
    missed: str = ""  # as a diff, what the new version would have changed

    @property
    def is_written(self) -> bool:
        return self.fate not in (UpdateAction.KEPT, UpdateAction.CONFLICT)


def copy_path(owner: str, path: str) -> str:
    """Return the path of the unedited copy of a shipped file.

    A leading dot becomes `_`, since git would obey a copy named .gitignore.
    """
    name = path.removeprefix("state/")
    if name == path or name.startswith("."):
        name = f"{_ELSEWHERE}/{path}".replace("/.", "/_")
    return f"{SHIPPED}/{owner}/{name}"


def _home_path(name: str) -> str:
    """Return the path in the home of the file whose copy has this name in its owner's folder."""
    if name.startswith(f"{_ELSEWHERE}/"):
        return name.replace("/_", "/.").removeprefix(f"{_ELSEWHERE}/")
    return f"state/{name}"


def shipped_before(draft: Draft, owner: str) -> dict[str, bytes]:
    """Return the files that `owner` last shipped, unedited, by their paths in the home."""
    folder = draft.home.root / SHIPPED / owner
    files = (each for each in folder.rglob("*") if each.is_file() and not each.is_symlink())
    return {_home_path(file.relative_to(folder).as_posix()): file.read_bytes() for file in files}


def read_shipped(path: str, data: bytes) -> object:
    """Parse a shipped file into its record, if it has one, or raise `Unreadable`."""
    is_manifest = path.count("/") == 3 and path.startswith(PACKS) and path.endswith(f"/{MANIFEST}")
    record = Pack if is_manifest else SETTINGS.get(classify_path(path).role)
    return read_record(record, load(data), None) if record else None


def plan_updates(
    draft: Draft, before: Mapping[str, bytes], after: Mapping[str, bytes]
) -> list[FileUpdate]:
    """Plan the update of each file that differs between two shipped versions.

    Nothing is written.
    """
    changed = sorted(path for path in {*before, *after} if before.get(path) != after.get(path))
    found = (
        update_of(path, before.get(path), current_content(draft, path), after.get(path))
        for path in changed
    )
    return list(filter(None, found))


def update_of(
    path: str,
    base: bytes | None,
    mine: bytes | None,
    new: bytes | None,
) -> FileUpdate | None:
    """Decide how to update one file, or return None if it is up to date.

    `base` is the file as it was last shipped, `mine` as it is in the home, and `new` as it is
    shipped now. None stands for no file.
    """
    if mine == new:
        return None
    if mine == base:
        fate = (
            UpdateAction.REMOVED
            if new is None
            else UpdateAction.ADDED
            if base is None
            else UpdateAction.UPDATED
        )
        return FileUpdate(path, fate, new)
    if base is None or mine is None or new is None:
        return FileUpdate(path, UpdateAction.KEPT, mine)
    merged = merge_lines(mine, base, new)
    if merged is not None and _is_readable(path, merged):
        return FileUpdate(path, UpdateAction.MERGED, merged)
    return FileUpdate(
        path, UpdateAction.CONFLICT, mine, "".join(diff_lines(FileEdit(path, base, new)))
    )


def _is_readable(path: str, merged: bytes) -> bool:
    """Return whether a merged YAML file is still valid, and has no key twice.

    Both sides may have added the same key, each in another place.
    """
    if not path.endswith((".yaml", ".yml")):
        return True
    try:
        read_shipped(path, merged)
        document = load(merged)
    except Unreadable:
        return False
    pairs = document.root.pairs if document.root else None
    return len(pairs or []) == len(document.pairs)


def ship(draft: Draft, owner: str, shipments: list[FileUpdate], after: Mapping[str, bytes]) -> None:
    """Write the updates and the new unedited copies to the draft.

    A save that is still settling is committed first. The caller adds the note for the commit.
    """
    written = [each for each in shipments if each.is_written]
    for update in written:
        commit_save(draft, update.path)
    for update in written:
        write_target(draft, update.path, update.data)
    keep_copies(draft, owner, after)


def keep_copies(draft: Draft, owner: str, after: Mapping[str, bytes]) -> None:
    """Make the unedited copies of `owner`'s files match `after`."""
    before = shipped_before(draft, owner)
    for path in {*before, *after}:
        if before.get(path) != after.get(path):
            write_target(draft, copy_path(owner, path), after.get(path))
