"""Inspects submodules and other repositories inside a worktree, without trusting them.

A worker can write their config, and git would run any program that the config names.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from hermit.model.errors import Refusal
from hermit.projects.git.config_files import is_harmless
from hermit.projects.git.repo import Repo

SUBMODULE_MODE = "160000"
# Without this flag, git would run itself in each submodule, with that submodule's config.
SKIP_SUBMODULES = "--ignore-submodules=dirty"


def submodules_of(git: Repo) -> list[str]:
    """Return the paths of the submodules in the index, but for any that is now a symbolic link."""
    entries = (each.partition("\t") for each in git.names("ls-files", "-z", "--stage"))
    names = (name for about, _, name in entries if about.startswith(SUBMODULE_MODE))
    return [name for name in names if not (git.top / name).is_symlink()]


def with_changes(git: Repo, submodules: Sequence[str]) -> list[str]:
    """Return those of the submodules that have uncommitted changes of their own."""
    return [name for name in submodules if has_changes(git.top / name)]


def not_checked_out(git: Repo, submodules: Sequence[str]) -> list[str]:
    """Return those of the submodules that are plain folders, whose files git passes over."""
    folders = {name: git.top / name for name in submodules}
    return [name for name, at in folders.items() if at.is_dir() and not (at / ".git").exists()]


def has_changes(folder: Path) -> bool:
    """Return whether a nested repository has uncommitted changes.

    One whose config is not safe to run git with counts as changed.
    """
    if not (folder / ".git").exists():
        return False
    git = Repo(folder)
    if not _is_safe_to_ask(git):
        return True
    status = git.text("status", "--porcelain", SKIP_SUBMODULES)
    return bool(status or with_changes(git, submodules_of(git)))


def _is_safe_to_ask(git: Repo) -> bool:
    """Return whether the repository's own config has only settings that start no program."""
    words = git.names("config", "--list", "--name-only", "--show-scope", "-z")
    scoped = zip(words[::2], words[1::2], strict=True)
    own = (name for scope, name in scoped if scope in ("local", "worktree"))
    return all(map(is_harmless, own))


def require_published(project: Repo, old: str, new: str, worktrees: Sequence[Path]) -> None:
    """Refuse a change that points a submodule at a commit which only a worktree has.

    The commit must be on the submodule's remote, or in the user's own checkout of it.
    """
    parts = project.names("diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none", old, new)
    for about, name in zip(parts[::2], parts[1::2], strict=True):
        _, mode, _, commit, _ = about.split()
        if mode != SUBMODULE_MODE or _has_commit(project.top / name, commit):
            continue
        copies = [top / name for top in worktrees if (top / name / ".git").exists()]
        holders = [at for at in copies if _is_safe_to_ask(Repo(at)) and _has_commit(at, commit)]
        on_remote = ("for-each-ref", f"--contains={commit}", "refs/remotes")
        if any(Repo(at).text(*on_remote) for at in holders):
            continue
        cause = f"it points the submodule {name} at {commit[:12]}, which no remote is known to have"
        if not holders:
            raise Refusal(f"{cause}; fetch that commit into {project.top / name}")
        push = f"git -C {shlex.quote(str(holders[0]))} push origin {commit[:12]}:refs/heads/BRANCH"
        raise Refusal(f"{cause}; look at it, and publish it with `{push}`")


def _has_commit(folder: Path, commit: str) -> bool:
    return (folder / ".git").exists() and Repo(folder).commit(commit) is not None
