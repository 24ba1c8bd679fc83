"""Opens a file by a name that another machine gave, without ever leaving one root folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def folder_of(root: Path, name: str, *, make: bool = False) -> Iterator[tuple[int, str]]:
    """Open the folder that holds `name`, and yield its descriptor and the name's last part.

    No symbolic link is followed. With `make`, missing folders are created.
    """
    *folders, last = parts = name.split("/")
    if "\0" in name or not {"", ".", ".."}.isdisjoint(parts):
        raise OSError(f"{name[:200]!a} is not a name inside {root}")
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for folder in folders:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(folder, dir_fd=descriptor)
            flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
            outer, descriptor = descriptor, os.open(folder, flags, dir_fd=descriptor)
            os.close(outer)
        yield descriptor, last
    finally:
        os.close(descriptor)


def open_inside(root: Path, name: str, flags: int) -> int:
    """Open the file `name` under `root` without following links, and return its descriptor."""
    with folder_of(root, name, make=bool(flags & os.O_CREAT)) as (folder, last):
        # Without O_NONBLOCK, a named pipe would be waited for.
        return os.open(last, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=folder)
