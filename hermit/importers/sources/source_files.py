"""Reading a source's files. No link is followed, since it could lead to any file at all."""

import os
from datetime import UTC, datetime
from pathlib import Path

from hermit.model.errors import Unreadable
from hermit.projects.worktrees.copied_secrets import secrets_in_files
from hermit.store.scan.files import fault_of, read_content
from hermit.store.yaml.page_text import decoded


def read_text(file: Path) -> str:
    if fault := fault_of(file.lstat()):
        raise Unreadable(fault)
    text = decoded(read_content(file).data)
    if "\0" in text:
        raise Unreadable("this is not text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def files_under(folder: Path) -> list[Path]:
    """Without hidden files. A link to a folder is listed as a file, so that it is reported."""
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
    """Return the source's own keys, which its workers may have quoted."""
    return secrets_in_files(map(str, env_files))
