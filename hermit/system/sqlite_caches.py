"""Helps with SQLite files that are caches, which are deleted and made again if they are damaged."""

import sqlite3
from pathlib import Path

# Damaged bytes can also come back as a row that makes no sense.
DAMAGE = (sqlite3.DatabaseError, ValueError, TypeError, OverflowError, MemoryError)


def remove_database(file: Path) -> None:
    """Delete an SQLite file and its journal, if they exist."""
    file.unlink(missing_ok=True)
    Path(f"{file}-journal").unlink(missing_ok=True)
