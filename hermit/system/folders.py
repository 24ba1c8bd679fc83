"""Walks and removes folders that a worker has filled, however deeply they are nested.

On Python 3.11, `os.walk`, `Path.rglob` and `shutil.rmtree` recurse, so they raise `RecursionError`
at about a thousand nested folders. A path can also grow too long for the system to accept.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

MAX_DEPTH = 200
TOO_DEEP = f"it is nested more than {MAX_DEPTH} folders deep"
TOO_LONG = "its path is too long"
_PATH_MAX = os.pathconf("/", "PC_PATH_MAX")  # in bytes
_LONGEST_FOLDER = _PATH_MAX - 257  # leaves room for a slash, a name of 255 bytes and a null

_CHMOD = ("chmod", "u+rwx", "{}")
# Arguments of `find`. The first is quick. The second starts a program for each folder, but also
# gets into those that cannot be read, and those whose path is too long.
_WAYS_TO_UNLOCK = (("-exec", *_CHMOD, "+"), ("-execdir", *_CHMOD, ";"))


def walk_files(
    top: str | Path,
    *,
    skip: Callable[[os.DirEntry[str]], bool] = lambda folder: False,
    unread: Callable[[str, str], object] = lambda folder, reason: None,
) -> Iterator[os.DirEntry[str]]:
    """Yield every entry under `top` that is not a folder. No link is followed.

    A folder's files come first and then its subfolders, both by name. A folder for which `skip` is
    true is not entered. `unread` is called with the path of each folder that is too deep or cannot
    be read, and the reason. No path that this gives out is too long for the system.
    """
    waiting = [(str(top), 0)]
    while waiting:
        folder, depth = waiting.pop()
        if depth > MAX_DEPTH or len(os.fsencode(folder)) > _LONGEST_FOLDER:
            unread(folder, TOO_DEEP if depth > MAX_DEPTH else TOO_LONG)
            continue
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            unread(folder, error.strerror or str(error))
            continue
        subfolders = []
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif not skip(entry):
                subfolders.append((entry.path, depth + 1))
        waiting += reversed(subfolders)


def allow_deep_walks() -> None:
    """Let this process recurse as deep as a path can go, for libraries that call `os.walk`.

    watchdog does so on the one thread that serves all of a process's file events, so a
    `RecursionError` there would end them all.
    """
    deepest_path, other_frames = _PATH_MAX // 2, 500
    sys.setrecursionlimit(max(sys.getrecursionlimit(), deepest_path + other_frames))


def remove_folder(folder: str | Path) -> None:
    """Remove a folder with all that it holds, also what a tool has made read-only.

    A folder that does not exist is no error. Raises `OSError` if something is left.
    """
    path = os.path.abspath(folder)
    # Every session removes folders, and this takes a third of the time that starting `rm` does.
    with suppress(OSError, RecursionError):
        shutil.rmtree(path)
    if not os.path.lexists(path):
        return
    error_output = _run("rm", "-rf", path)
    for way in _WAYS_TO_UNLOCK:
        if os.path.lexists(path):
            # Only folders: a file may be a hard link into a package cache.
            _run("find", path, "-type", "d", "!", "-perm", "-700", *way)
            error_output = _run("rm", "-rf", path)
    if os.path.lexists(path):
        raise OSError(error_output.partition("\n")[0][-300:] or f"{path} is still there")


def _run(*command: str) -> str:
    """Run one of the system's own programs, whatever PATH holds, and return its standard error."""
    done = subprocess.run(command, capture_output=True, env={"PATH": os.defpath})
    return done.stderr.decode(errors="replace")
