"""What a worker on a project sees of the user's own checkout: what git has, and its tools."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hermit.model.sandbox import Walls
from hermit.project import caches
from hermit.project.hooks import hooks_folder
from hermit.project.repo import Repo

_MOST_HIDDEN = 200  # each is a mount


def walls_of_checkout(top: Path, opened: Sequence[str]) -> Walls:
    """Return walls that show the checkout without the files that git does not track.

    Those may be anything, such as `.env.production`. Its installed packages stay, since the hooks
    that they installed run from there, and so does what lies in one of `opened`.
    """
    git, hidden = Repo(top), list[str]()
    common, hooks = git.path_of("--git-common-dir"), top / hooks_folder(git)
    shown = [str(common), str(hooks), *_alternates(common)]
    for name in git.names("ls-files", "-z", "--others", "--directory", "--no-empty-directory"):
        path = top / name
        if not caches.is_cache(git, name.rstrip("/")):
            is_open = path.is_symlink() or any(map(path.is_relative_to, opened))
            hidden += [] if is_open else [str(path)]
        elif (path / "pyvenv.cfg").exists():
            shown += [str(path), str(path / "bin/python")]
            shown.append(str((path / "bin/python").resolve().parent.parent))
    if len(hidden) > _MOST_HIDDEN:
        return Walls(readable=tuple(shown), private=(str(top),))
    return Walls(readable=(str(top), *shown), hidden=tuple(hidden))


def _alternates(common: Path) -> list[str]:
    """Return the object folders that a repository borrows from, as after `clone --reference`."""
    with suppress(OSError):
        lines = os.fsdecode((common / "objects/info/alternates").read_bytes()).splitlines()
        return [os.path.normpath(common / "objects" / line) for line in lines if line]
    return []
