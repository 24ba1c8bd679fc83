"""Walking and removing folders that a worker has filled, however deep they are.

`os.walk`, `Path.rglob` and `shutil.rmtree` recurse, so they raise `RecursionError` at about a
thousand nested folders.
"""

import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

MAX_DEPTH = 200
TOO_DEEP = f"it is nested more than {MAX_DEPTH} folders deep"


def walk_files(
    top: str | Path,
    *,
    skip: Callable[[os.DirEntry[str]], bool] = lambda folder: False,
    unread: Callable[[str, str], object] = lambda folder, reason: None,
) -> Iterator[os.DirEntry[str]]:
    """Yield every entry under `top` that is not a folder. No link is followed.

    A folder for which `skip` is true is not entered. `unread` is called with the path of each
    folder that is too deep or cannot be read, and the reason.
    """
    waiting = [(str(top), 0)]
    while waiting:
        folder, depth = waiting.pop()
        if depth > MAX_DEPTH:
            unread(folder, TOO_DEEP)
            continue
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            unread(folder, error.strerror or str(error))
            continue
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif not skip(entry):
                waiting.append((entry.path, depth + 1))


def remove_folder(folder: str | Path) -> None:
    """Remove a folder with all that it holds, also what a tool has made read-only.

    A folder that does not exist is no error. Raises `OSError` if something is left.
    """
    path = os.path.abspath(folder)

    def run(*command: str) -> str:
        # The system's own programs, whatever PATH holds.
        done = subprocess.run(command, capture_output=True, env={"PATH": os.defpath})
        return os.fsdecode(done.stderr)

    if os.path.lexists(path) and run("rm", "-rf", path):
        # Only folders: a file may be a hard link into a package cache.
        run(
            "find",
            path,
            "-type",
            "d",
            "!",
            "-perm",
            "-700",
            "-execdir",
            "chmod",
            "u+rwx",
            "{}",
            ";",
        )
        if said := run("rm", "-rf", path):
            raise OSError(said.splitlines()[0][-300:])
