"""What of a repository a confined worker may change: enough to commit, and nothing that is run."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hermit.model.sandbox import Walls

if TYPE_CHECKING:
    from hermit.project.private_git import PrivateGit

# Each says which config is read, or is Hermit's own record.
_POINTERS = ("commondir", "gitdir", "config.worktree", "hermit.json")


def of_worktree(top: Path, own: Path, private: "PrivateGit") -> Walls:
    """Return the walls of a worktree of Hermit's, whose refs, config and hooks are in `private`.

    `own` is its folder in the repository's `worktrees/`.
    """
    common = own.parent.parent
    (common / "lfs").mkdir(exist_ok=True)  # or a first LFS file would be stored in the copy
    # The copy's folders are listed because a mount cannot be replaced by a link.
    writable = (top, own, common / "objects", common / "lfs", private.checkout, private.common)
    walls = Walls(writable=tuple(map(str, writable)), protected=(str(private.record_folder),))
    return walls + _protecting(top, own, common)


def of_checkout(directory: Path) -> Walls:
    """Return the walls of a checkout of the user's own, if `directory` is in one.

    Git is not asked, since an earlier worker may have made the `.git`.
    """
    top = next((each for each in (directory, *directory.parents) if (each / ".git").exists()), None)
    own = top and _git_folder(top)
    if top is None or own is None:
        return Walls(protected=(str(top / ".git"),) if top else ())
    common = own if own == top / ".git" else own.parent.parent
    others = [each for each in common.glob("worktrees/*") if each != own]
    walls = Walls(writable=(str(common),), protected=tuple(map(str, others)))
    return walls + _protecting(top, own, common) + _hooks_elsewhere(top)


def _git_folder(top: Path) -> Path | None:
    """None for a link that the repository does not confirm."""
    link = top / ".git"
    if link.is_symlink():
        return None
    if link.is_dir():
        return link
    with suppress(OSError, ValueError):
        own = (top / link.read_text().removeprefix("gitdir:").strip()).resolve()
        back = (own / (own / "gitdir").read_text().strip()).resolve()
        if back == link and own.parent.name == "worktrees" and top not in own.parents:
            return own
    return None


def _protecting(top: Path, own: Path, common: Path) -> Walls:
    # Only what exists can be protected.
    with suppress(OSError):
        (common / "hooks").mkdir(exist_ok=True)
        if not os.path.lexists(own / "config.worktree"):
            (own / "config.worktree").touch()
    names = ("config", "config.worktree", "commondir", "hooks", "info", "objects/info", "modules")
    paths = [*(common / name for name in (*names, "hermit")), *(own / name for name in _POINTERS)]
    if own != top / ".git":
        paths.append(top / ".git")
    return Walls(protected=tuple(map(str, paths)))


def _hooks_elsewhere(top: Path) -> Walls:
    from hermit.project.repo import Repo

    hooks = Repo(top).answer("config", "--type=path", "core.hooksPath")
    return Walls(protected=(str(top / hooks),) if hooks else ())
