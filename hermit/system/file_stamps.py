"""Tells whether a file has changed, from its size and times and without reading it."""

from pathlib import Path

GONE = "gone"  # the stamp of a file that does not exist
UNREAD = "unread: "  # how the stamp of a file that cannot be examined begins


def file_stamp(path: Path) -> str:
    """Return a text that changes whenever the file does."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return GONE
    except OSError as error:
        return f"{UNREAD}{error.strerror}"
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
