"""Finds work in a worktree that `git status` does not show, and that removing it would lose."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from hermit.projects.git import nested_repositories
from hermit.projects.git.repo import Repo
from hermit.projects.worktrees import untracked_files
from hermit.system.folders import walk_files
from hermit.system.git_calls import GitFailed

# With any of these on, git would mark the entries of a new index, or write outside that file.
_PLAIN_INDEX = dict.fromkeys(("core.ignoreStat", "core.sparseCheckout", "core.splitIndex"), "false")


def edits_to_marked_files(git: Repo) -> list[str]:
    """Return the changed files that are marked `skip-worktree` or `assume-unchanged`.

    Git compares them through a temporary index without the marks. A file that a sparse checkout
    leaves out has not changed.
    """
    marked = []
    for line in git.names("ls-files", "-z", "--stage", "-v"):
        tag, entry = line.split(" ", 1)
        if tag == "h" or (tag in "Ss" and os.path.lexists(git.top / entry.partition("\t")[2])):
            marked.append(f"{entry}\0")
    if not marked:
        return []
    with TemporaryDirectory() as folder:
        env, entries = {"GIT_INDEX_FILE": f"{folder}/index"}, os.fsencode("".join(marked))
        git.run("update-index", "-z", "--index-info", data=entries, env=env, settings=_PLAIN_INDEX)
        diff = ("diff", "--name-only", "-z", nested_repositories.SKIP_SUBMODULES)
        return os.fsdecode(git.run(*diff, env=env, settings=_PLAIN_INDEX)).split("\0")[:-1]


def repositories_with_work(git: Repo) -> Iterator[str]:
    """Yield the repositories with work of their own, also inside a cache or made by `setup`.

    A folder that cannot be searched is yielded too, since it may hold one.
    """
    for name in untracked_files.stamps(git):
        top = git.top / name
        if top.is_dir() and not top.is_symlink():
            yield from (f"{each.relative_to(git.top)}/" for each in _with_work_under(top))


def _with_work_under(top: Path) -> list[Path]:
    repositories: list[Path] = []
    unread: list[Path] = []

    def is_git_folder(folder: os.DirEntry[str]) -> bool:
        if folder.name == ".git":
            repositories.append(Path(folder.path).parent)
        return folder.name == ".git"

    for file in walk_files(top, skip=is_git_folder, unread=lambda at, _: unread.append(Path(at))):
        # An empty `.git`, as uv puts in its cache, leads to no repository.
        if file.name == ".git" and file.stat(follow_symlinks=False).st_size:
            repositories.append(Path(file.path).parent)
    return [*unread, *filter(_has_work, repositories)]


def _has_work(folder: Path) -> bool:
    """Return whether a repository has files, commits or stashes that none of its remotes has."""
    git = Repo(folder)
    try:
        return bool(
            nested_repositories.has_changes(folder)  # first, since it checks that git is safe there
            or git.names("ls-files", "-z", "--others", "--exclude-standard")
            or git.text("rev-list", "--max-count=1", "--all", "--not", "--remotes")
            or edits_to_marked_files(git)
        )
    except GitFailed:
        return True
