"""Writes files so that they survive a power cut, and are never seen half written."""

import os
from pathlib import Path


def write_synced(path: Path, data: bytes, mode: int | None = None) -> None:
    """Write a file and flush it to the disk, with the permissions `mode` if given."""
    with open(path, "wb") as file:
        file.write(data)
        file.flush()
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Flush a folder's entries to the disk, so that a new or renamed file stays."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_synced(path: Path, data: bytes) -> None:
    """Replace a file atomically and durably: a reader sees the old bytes or the new ones."""
    staged = path.with_name(f".{path.name}.{os.getpid()}")
    write_synced(staged, data)
    os.replace(staged, path)
    sync_folder(path.parent)


def replace_link(link: Path, target: str) -> None:
    """Point a symbolic link at a new target in one step. Call it under a lock."""
    staged = link.with_name(f".{link.name}.new")
    staged.unlink(missing_ok=True)
    staged.symlink_to(target)
    staged.replace(link)
