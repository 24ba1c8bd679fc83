"""Recognising conflict copies whose names a person might choose too, as in `pay 2.yaml`.

Such a record is named like another with a suffix. The more the suffix looks like a tool's, the
less the two must have in common.
"""

import os
import re
from collections.abc import Callable, Iterator
from datetime import tzinfo
from enum import Enum, auto

from hermit.model.cards.card import Card
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.store.layout import FileRole, classify_path
from hermit.store.scan.files import File
from hermit.store.scan.index import Index, Snapshot


class _Suffix(Enum):
    CONFLICT = auto()  # with that word in it, whatever the file holds
    NUMBER = auto()  # or an address or a known machine: iCloud, Google Drive, MEGA, Box, OneDrive
    UNUSUAL = auto()  # with a capital or a bracket, as a machine's or a person's name has
    PLAIN = auto()


_MACHINE = re.escape(os.uname().nodename.partition(".")[0].upper())
_NUMBER = re.compile(
    r" \d{1,2}| ?\(\d{1,2}\)| \([^()\s]+@[^()\s]+\)"
    rf"|-(?:[A-Z][^-]*[- ])?(?:MacBook|iMac|Mac-mini).*|-{_MACHINE}(?:-\d)?"
)
_PLAIN = re.compile(r"[a-z0-9 ._-]+")
_SUFFIX_START = re.compile(r"(?<=[^ ])[-_. (\[]")
_RECORDS: dict[FileRole, type[Card]] = {
    FileRole.CARD: Card,
    FileRole.ROUTINE: Routine,
    FileRole.WATCH: Watch,
}
_COMMAND = ("run", "body", "flow", "report", "chore", "stream", "poll", "path")
_SETTING = (
    "workspace",
    "assignee",
    "model",
    "skills",
    "precheck",
    "match",
    "makes",
    "base",
    "params",
    "sources",
    "targets",
)
_SCHEDULE = ("schedule", "every")


def copy_problem(
    index: Index,
    snapshot: Snapshot,
    zone: tzinfo | None,
    file: File,
    file_named: Callable[[str], File | None],
) -> str | None:
    """Say what is wrong with a record's file, if it is likely to be another's conflict copy."""
    role = classify_path(file.path).role
    record = _RECORDS.get(role)
    for name, suffix in _splits(file.path):
        # Cards are often repeated on purpose, and a profile runs nothing by itself.
        is_repeat = role is FileRole.CARD and suffix is _Suffix.PLAIN
        is_enough = suffix in (_Suffix.CONFLICT, _Suffix.NUMBER)
        if is_repeat or (record is None and not is_enough):
            continue
        name = name if role is FileRole.CARD else name.lower()
        original = file_named(name)
        if original is None and suffix is not _Suffix.PLAIN:
            original = _beside_at_first(index, snapshot, file.path, name)
        if original is None:
            continue
        copy, other = (record and index.read(record, each, zone) for each in (file, original))
        if isinstance(copy, Card) and isinstance(other, Card):
            is_copy = copy == other or _are_alike(copy, other, suffix)
        else:
            is_copy = is_enough
        if is_copy:
            cause = f"this looks like a file-sync tool's conflict copy of {name}"
            return f"{cause}; remove it, or rename it"
    return None


def _splits(path: str) -> Iterator[tuple[str, _Suffix]]:
    """Yield each name that this file's begins with, and the kind of suffix that follows it."""
    stem = path.rpartition("/")[2].rpartition(".")[0]
    for start in _SUFFIX_START.finditer(stem):
        name, suffix = stem[: start.start()], stem[start.start() :]
        if "conflict" in suffix.lower():
            yield name, _Suffix.CONFLICT
        elif _NUMBER.fullmatch(suffix):
            yield name, _Suffix.NUMBER
        else:
            yield name, _Suffix.PLAIN if _PLAIN.fullmatch(suffix) else _Suffix.UNUSUAL


def _are_alike(copy: Card, original: Card, suffix: _Suffix) -> bool:
    def share(*keys: str) -> bool:
        ours, theirs = ([getattr(each, key, None) for key in keys] for each in (copy, original))
        return any(ours) and ours == theirs

    if suffix is _Suffix.CONFLICT:
        return True
    same_command = share(*_COMMAND) and (suffix is _Suffix.NUMBER or share(*_COMMAND, *_SETTING))
    if suffix is _Suffix.PLAIN:
        return same_command and share(*_COMMAND, *_SCHEDULE, "enabled")
    return same_command or share("title") or (suffix is _Suffix.NUMBER and share(*_SCHEDULE))


def _beside_at_first(index: Index, snapshot: Snapshot, path: str, name: str) -> File | None:
    """Return the record of this name that the home had when the file was first committed."""
    head, version = snapshot.head.commit, snapshot.committed.get(path)
    if not (head and version):
        return None
    key = f"beside {path!a} {version} {name!a}"
    if index.cache.get(key) is None:
        git, role = index.home.git, classify_path(path).role
        added = index.history.latest_change(head, path, "A")
        folder = "board" if role is FileRole.CARD else path.rpartition("/")[0]
        tree = git.tree(added[0], [folder]) if added else {}
        index.cache.put(
            key, [(p, v) for p, v in tree.items() if classify_path(p)[:2] == (role, name)]
        )
    return next((File.in_history(*each) for each in index.cache.get(key)), None)
