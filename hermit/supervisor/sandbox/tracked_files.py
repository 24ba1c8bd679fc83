"""Lets a worker read the tracked files of the checkout that its directory workspace lies in.

A folder that was shown whole would also show a file that the user saves there during the run. So
Landlock allows each tracked file by itself. bubblewrap cannot mount so many, and gets a copy.
"""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.model.settings.sandbox import PathRules
from hermit.supervisor.sandbox.mounts import real

_MOST_FILES, _MOST_BYTES = 50_000, 500_000_000  # in the copy


def tracked_in(top: Path, rules: PathRules) -> list[Path]:
    """Return the checkout's tracked files that no path rule covers, the shallowest first."""
    from hermit.projects.git.repo import Repo

    places = real((*rules.hidden, *rules.readable, *rules.writable))
    others = tuple(f"{each.relative_to(top)}/" for each in places if top in each.parents)
    try:
        names = {name for name in Repo(top).names("ls-files", "-z") if name}
    except Refusal:
        return []
    names = {name for name in names if not f"{name}/".startswith(others)}
    # A worker may have put a link in the place of a folder.
    folders = {os.path.dirname(name) for name in names}
    plain = {name for name in folders if os.path.realpath(top / name) == str(top / name)}
    ordered = sorted(names, key=lambda name: (name.count("/"), name))
    return [top / name for name in ordered if os.path.dirname(name) in plain]


def copy_files(files: Iterable[Path], top: Path, copy: Path) -> None:
    """Copy files from below `top` into the folder `copy`, as far as the limits allow."""
    copy.mkdir()
    bytes_left = _MOST_BYTES
    for _, file in zip(range(_MOST_FILES), files, strict=False):
        target = copy / file.relative_to(top)
        with suppress(OSError):  # the user has deleted it
            status = file.lstat()
            target.parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISLNK(status.st_mode):
                target.symlink_to(os.readlink(file))
            elif stat.S_ISDIR(status.st_mode):  # a submodule
                target.mkdir()
            elif stat.S_ISREG(status.st_mode) and status.st_size <= bytes_left:
                bytes_left -= status.st_size
                _copy_unless_redirected(file, target)


def _copy_unless_redirected(file: Path, target: Path) -> None:
    """Copy a file, unless another card's worker has just put a symbolic link into its path."""
    with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as source:
        if os.readlink(opened := f"/proc/self/fd/{source.fileno()}") == str(file):
            shutil.copy2(opened, target)
