"""Reads the files of a tool that is being imported.

Symbolic links are never followed, since one could lead to any file on the machine.
"""

import os
from datetime import UTC, datetime
from pathlib import Path

from hermit.model.errors import Unreadable
from hermit.projects.worktrees.copied_secrets import secrets_in_files
from hermit.store.scan.files import fault_of, read_content
from hermit.store.yaml.page_text import decoded


def read_text(file: Path) -> str:
    """Return a file's text with Unix line endings. Raise `Unreadable` if it is not a text file."""
    if fault := fault_of(file.lstat()):
        raise Unreadable(fault)
    text = decoded(read_content(file).data)
    if "\0" in text:
        raise Unreadable("this is not text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def files_under(folder: Path) -> list[Path]:
    """Return the files at any depth under a folder, sorted and without hidden files.

    A link to a folder is listed as a file, so that the import warns about it.
    """
    found = []
    for parent, folders, names in os.walk(folder, onerror=_unless_absent):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        found += [Path(parent, name) for name in (*names, *links) if not name.startswith(".")]
    return sorted(found, key=str)


def _unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def saved_at(file: Path) -> datetime:
    return datetime.fromtimestamp(int(file.stat().st_mtime), UTC)


def secrets_in(*env_files: Path) -> list[str]:
    """Return the secrets in the other tool's env files, which its workers may have quoted."""
    return secrets_in_files(map(str, env_files))
