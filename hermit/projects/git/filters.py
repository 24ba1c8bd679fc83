"""Supports git's clean and smudge filters, such as LFS and git-crypt, in a worktree."""

import re
import shutil
from pathlib import Path

from hermit.projects.git.repo import Repo
from hermit.system.folders import walk_files

# What git itself, LFS, git-annex and Hermit keep in a git folder.
_NO_FILTER_DATA = re.compile(
    r"""[A-Z_]+ | (?:config|index|sharedindex|packed-refs|gc|rebase|hermit|fsmonitor)\b.* | .*\.lock
    | hooks | info | logs | objects | refs | reftable | worktrees | modules | branches | remotes
    | description | shallow | sequencer | rr-cache | commondir | gitdir | locked | lfs | annex""",
    re.VERBOSE,
)
_LFS_POINTER = re.compile(rb"version https://\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")
_MOST_BYTES = 1_000_000


def has_own_filters(project: Repo) -> bool:
    """Return whether the repository's settings name a filter other than LFS."""
    settings = project.answer("config", "--name-only", "--get-regexp", r"^filter\.") or ""
    return not all(name.startswith("filter.lfs.") for name in settings.split())


def copy_filter_data(project: Repo, git_folder: Path) -> None:
    """Copy the data of git's filters, such as a key, to a new worktree's git folder.

    A filter asks git for the git folder, and a worktree has one of its own. Only small things are
    copied, and only in a repository that has a filter other than LFS.
    """
    if not has_own_filters(project):
        return
    for source in project.path_of("--git-dir").iterdir():
        if _NO_FILTER_DATA.fullmatch(source.name) or not source.exists():
            continue
        files = list(walk_files(source)) if source.is_dir() else [source]
        if sum(file.stat().st_size for file in files if file.is_file()) > _MOST_BYTES:
            continue
        for file in (Path(each) for each in files if each.is_file()):
            target = git_folder / file.relative_to(source.parent)
            target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            shutil.copy2(file, target)


def lfs_object(git: Repo, blob: bytes) -> Path | None:
    """Return the file in which LFS keeps a blob's content, if the blob is a pointer."""
    if (pointer := _LFS_POINTER.match(blob)) is None:
        return None
    id, storage = pointer[1].decode(), git.answer("config", "--path", "lfs.storage") or "lfs"
    return git.path_of("--git-common-dir") / storage / "objects" / id[:2] / id[2:4] / id


def is_in_lfs(git: Repo, name: str) -> bool:
    """Return whether git would store only a pointer to this file."""
    is_named = git.names("check-attr", "-z", "filter", "--", name)[-1:] == ["lfs"]
    return is_named and bool(
        git.answer("config", "--get-regexp", r"^filter\.lfs\.(clean|process)$")
    )
