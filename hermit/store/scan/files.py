"""Reads one file: what it holds, when it was saved, and whether its writer has finished."""

import fcntl
import hashlib
import os
import signal
import stat
from typing import NamedTuple

from hermit.store.git.git import Version
from hermit.store.layout import MAX_FILE_BYTES


class Raced(Exception):
    """A file changed between being read and being replaced, so the work must be retried."""


class Content(NamedTuple):
    """A file's bytes and its permissions."""

    data: bytes
    mode: int = 0  # 0 leaves it to the umask

    @classmethod
    def of(cls, version: Version, data: bytes) -> "Content":
        """Return the content of a blob, which is executable if its version says so."""
        return cls(data, 0o755 if version.startswith("100755") else 0)

    @property
    def git_mode(self) -> str:
        """Return the mode that git records for this file."""
        return "100755" if self.mode & stat.S_IXUSR else "100644"

    def version(self, hash_name: str) -> Version:
        """Return the mode and the blob id that git would give this content."""
        digest = hashlib.new(hash_name, b"blob %d\0" % len(self.data))
        digest.update(self.data)
        return f"{self.git_mode} {digest.hexdigest()}"


class File(NamedTuple):
    """A file as a scan found it: its path, version and times, but not its bytes."""

    path: str  # in the home
    location: str  # on disk; under `.git` for a late save, and empty for a version in git
    version: Version  # empty if the file cannot be read
    saved_at: float  # when its text last changed
    placed_at: float  # when its text or its name did
    fault: str = ""  # why it cannot be read
    fault_line: int = 1

    @classmethod
    def in_history(cls, path: str, version: Version) -> "File":
        """Return a `File` for a committed version, which is not on disk."""
        return cls(path, "", version, 0.0, 0.0)


def fault_of(status: os.stat_result) -> str:
    """Return why Hermit will not read a file with this status, or "" if it will."""
    if stat.S_ISLNK(status.st_mode):
        return "links are not followed, since they can leave the home; put the file itself here"
    if not stat.S_ISREG(status.st_mode):
        return "this is not a regular file; remove it"
    if status.st_size > MAX_FILE_BYTES:
        return "the file is over the limit of 1 MB for a record, or 25 MB for any; move it away"
    return ""


def read_content(location: str | os.PathLike[str]) -> Content:
    """Read a file without following a link, and without blocking on a pipe."""
    descriptor = os.open(location, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    with open(descriptor, "rb") as file:
        status = os.fstat(descriptor)
        return Content(file.read() or b"", stat.S_IMODE(status.st_mode))


def is_being_written(location: str | os.PathLike[str]) -> bool | None:
    """Return whether a process has the file open for writing, or `None` if that is unknown."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return None
    try:
        descriptor = os.open(location, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        # A writer who arrives during the lease would otherwise end this process by SIGIO.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    finally:
        os.close(descriptor)
    return False
