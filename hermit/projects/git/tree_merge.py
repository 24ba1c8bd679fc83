"""Merges two commits into a tree, without touching any checkout."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from hermit.projects.git.commits import TreeEntry, write_commit
from hermit.projects.git.repo import Repo, listing
from hermit.system import old_git
from hermit.system.folders import remove_folder
from hermit.system.git_calls import GitFailed

_HAS_MERGE_TREE = (2, 38)


class MergeResult(NamedTuple):
    """The result of git's automatic merge: a tree, and the files that conflict."""

    tree: str  # a file that conflicts has markers in it
    conflicts: dict[str, list[TreeEntry]]  # by path, the versions that conflict


def merge_commits(git: Repo, ours: str, theirs: str) -> MergeResult:
    """Merge two commits as `git merge` would."""
    if old_git.version() < _HAS_MERGE_TREE:
        return _merge_in_a_folder(git, ours, theirs)
    flags = ("--write-tree", "-z", "--no-messages", "--allow-unrelated-histories")
    printed = git.run("merge-tree", *flags, ours, theirs, also_ok=1)
    if not printed:
        raise GitFailed(f"git could not merge {theirs[:12]} into {ours[:12]}")
    tree, *stages = os.fsdecode(printed).split("\0")
    return MergeResult(tree, _by_path(filter(None, stages)))


def _merge_in_a_folder(git: Repo, ours: str, theirs: str) -> MergeResult:
    """Merge with an older git, which needs a work tree. It writes only the files that change."""
    folder = tempfile.mkdtemp()
    try:
        os.mkdir(f"{folder}/files")
        env = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_WORK_TREE": f"{folder}/files"}
        env |= {"GIT_DIR": str(git.path_of("--git-dir")), "GIT_LFS_SKIP_SMUDGE": "1"}
        git.run("read-tree", ours, env=env)
        with suppress(GitFailed):  # both sides' attributes would be better, but git uses ours
            git.run("checkout-index", "--", ".gitattributes", env=env)
        bases = (git.answer("merge-base", "--all", ours, theirs) or "").split()
        git.run("merge-recursive", *bases, "--", ours, theirs, env=env, also_ok=1)
        conflicts = _by_path(git.text("ls-files", "-z", "--unmerged", env=env).split("\0")[:-1])
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git.run("-C", f"{folder}/files", *update, data=listing(conflicts), env=env)
        return MergeResult(git.text("write-tree", env=env), conflicts)
    finally:
        remove_folder(folder)


def _by_path(stages: Iterable[str]) -> dict[str, list[TreeEntry]]:
    conflicts: dict[str, list[TreeEntry]] = {}
    for line in stages:
        about, _, name = line.partition("\t")
        conflicts.setdefault(name, []).append(TreeEntry(*about.split()[:2]))
    return conflicts


def with_ancestors(git: Repo, tree: str, ancestors: Sequence[str]) -> str:
    """Return a commit of `tree` that claims these ancestors, as `git merge -s ours` would.

    Git then takes the ancestors' changes for merged already, and does not apply them again.
    """
    return write_commit(git, tree, ancestors, "Record which commits are accounted for")
