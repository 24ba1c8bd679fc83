"""The path rules for a git repository: a worker may commit, but not change what git would run."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from hermit.model.errors import Refusal
from hermit.model.settings.sandbox import PathRules
from hermit.supervisor.sandbox.mounts import real

if TYPE_CHECKING:
    from hermit.projects.private_git.private_git import PrivateGit

# Each says which config is read, or is Hermit's own record.
_POINTERS = ("commondir", "gitdir", "config.worktree", "hermit.json")


def of_worktree(top: Path, private: "PrivateGit") -> PathRules:
    """Return the path rules for a card's worktree, whose git data is in `private`."""
    # The copy's folders are listed because a mount cannot be replaced by a link.
    writable = (top, private.checkout, private.common, private.modules)
    return PathRules(writable=tuple(map(str, writable)), protected=(str(top / ".git"),))


def of_checkout(directory: Path, opened: Iterable[str]) -> PathRules:
    """Return the path rules for the user's own checkout, if `directory` is in one.

    Its git folder is read-only unless it lies in one of `opened`. The worker has no branch of its
    own there, and whoever can commit can also move the user's branches and damage their objects.
    Git is not asked, since an earlier worker may have made the `.git`.
    """
    top = checkout_around(directory)
    own = top and _git_folder(top)
    if top is None or own is None:
        return PathRules(protected=(str(top / ".git"),) if top else ())
    common = own if own == top / ".git" else own.parent.parent
    if not any(map(common.is_relative_to, real(opened))):
        link = () if own == top / ".git" else (str(top / ".git"),)
        # These hold whatever is opened later, so the worker is not led to ask for them.
        fixed = (*link, *(str(common / name) for name in ("config", "hooks")))
        closed = PathRules(readable=(str(common),), read_only=(str(common),), protected=fixed)
        return closed + _hooks(top)
    others = [each for each in common.glob("worktrees/*") if each != own]
    rules = PathRules(writable=(str(common),), protected=tuple(map(str, others)))
    return rules + _protecting(top, own, common) + _others_work(own, common) + _hooks(top)


def checkout_around(directory: Path) -> Path | None:
    """Return the top of the checkout that a directory is in, if there is one."""
    return next(
        (each for each in (directory, *directory.parents) if (each / ".git").exists()), None
    )


def git_folders_of(directory: Path) -> list[Path]:
    """Return the git folder of the repository that a directory is in, if there is one."""
    top = checkout_around(directory)
    if not (top and (own := _git_folder(top))):
        return []
    return [own if own == top / ".git" else own.parent.parent]


def _git_folder(top: Path) -> Path | None:
    """Return a checkout's git folder, or None if its `.git` is a link that git does not confirm."""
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


def _protecting(top: Path, own: Path, common: Path) -> PathRules:
    """Return rules that protect a repository's config, its hooks and the files that locate them."""
    # Only what exists can be protected.
    with suppress(OSError):
        (common / "hooks").mkdir(exist_ok=True)
        if not os.path.lexists(own / "config.worktree"):
            (own / "config.worktree").touch()
    names = ("config", "config.worktree", "commondir", "hooks", "info", "objects/info", "modules")
    paths = [*(common / name for name in (*names, "hermit")), *(own / name for name in _POINTERS)]
    if own != top / ".git":
        paths.append(top / ".git")
    return PathRules(protected=tuple(map(str, paths)))


def _others_work(own: Path, common: Path) -> PathRules:
    """Protect the cards' branches, and the objects that git has packed.

    Loose objects and the user's branches lie in folders that a commit must write.
    """
    paths = [*common.glob("objects/pack/*.pack"), *common.glob("objects/pack/*.idx")]
    with suppress(OSError):  # with reftable, all refs are in the same files
        if b"refs/heads/hermit/" not in (own / "HEAD").read_bytes():
            for folder in (common / "refs/heads/hermit", common / "refs/hermit"):
                folder.mkdir(exist_ok=True)
                paths.append(folder)
            paths.append(common / "packed-refs")
    return PathRules(protected=tuple(map(str, paths)))


def _hooks(top: Path) -> PathRules:
    """Protect the folder that `core.hooksPath` names, which may be among the work files."""
    from hermit.projects.git.hooks import hooks_folder
    from hermit.projects.git.repo import Repo

    with suppress(Refusal):  # not a repository after all
        return PathRules(protected=(str(top / hooks_folder(Repo(top))),))
    return PathRules()
