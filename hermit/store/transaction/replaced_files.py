"""Keeps the files that a transaction replaced, until no editor's save can still land in them."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hermit.store.home import Home
from hermit.store.scan.files import File, is_being_written
from hermit.store.scan.scan import Scanner
from hermit.store.transaction.journal import Journal, is_open

_QUIET = 1.0
_QUIET_UNSEEN = 120.0  # where writers cannot be seen


class LateSave(NamedTuple):
    """A save that landed while its file was being rewritten or moved."""

    file: File
    base: Path  # what the file held before, if it existed


def review(home: Home, scanner: Scanner) -> tuple[list[LateSave], bool]:
    """Return the late saves, oldest first, and whether any replaced file is still kept.

    A replaced file that is unchanged, and that can no longer be written to, is deleted.
    """
    late_saves: list[LateSave] = []
    keeping = False
    for folder in (home.private / "kept").glob("*"):
        # Another process may be clearing the same folder.
        with suppress(FileNotFoundError):
            if _review_folder(folder, scanner, late_saves):
                keeping = True
            elif not is_open(home) and not _saves_in(folder):
                # An open transaction may have borrowed a save from here, and may put it back.
                shutil.rmtree(folder, ignore_errors=True)
    return sorted(late_saves, key=lambda each: each.file.saved_at), keeping


def _saves_in(folder: Path) -> list[str]:
    return [name for name in os.listdir(folder) if name.startswith(("old-", "caught-"))]


def _review_folder(folder: Path, scanner: Scanner, late_saves: list[LateSave]) -> bool:
    """Add one transaction's late saves to the list, and return whether it still keeps a file."""
    names = _saves_in(folder)
    journal = Journal.in_folder(folder) if names else None
    keeping = False
    for name in names if journal else []:
        assert journal
        number = int(name.split("-")[1])
        path, _, expected = journal.files[number]
        # Asked first: once it has no writer, what is read next is final.
        written = is_being_written(folder / name)
        file = scanner.read_file(path, str(folder / name))
        if file is None:
            continue
        quiet = time.time() - file.placed_at > (_QUIET_UNSEEN if written is None else _QUIET)
        if file.version != expected and not file.fault:
            late_saves.append(LateSave(file, folder / f"base-{number}"))
        elif quiet and not written and not file.fault:
            (folder / name).unlink()
            continue
        keeping = True
    return keeping
