"""Committing what is in a worktree, whatever state its worker left git in."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hermit.model.branches import Branch
from hermit.model.errors import Refusal
from hermit.model.redaction import Redactor
from hermit.project import leftovers, merging
from hermit.project.repo import Repo, listing
from hermit.project.worktree import Worktree, find_tip


def save(tree: Worktree, branch: Branch, message: str, secrets: Redactor) -> dict[str, str]:
    """Afterwards the worktree is on its branch. Returns the files left out, with the reasons."""
    git = tree.git
    _release(tree)
    files = leftovers.sort(git, tree.notes, secrets)
    if tree.notes.copied:  # the worker may have staged them
        forget = ("update-index", "--force-remove", "-z", "--stdin")
        git.run(*forget, data=listing(tree.notes.copied))
    content = _stage(git, files.fit, {})
    # The worker may have switched to another branch, or be in the middle of a merge.
    heads = [commit for ref in (branch.ref, "HEAD", "MERGE_HEAD") if (commit := git.commit(ref))]
    heads = heads or [git.text("rev-parse", branch.marker)]
    latest = git.text("merge-base", "--independent", *heads).split()
    parents = [commit for commit in dict.fromkeys(heads) if commit in latest]
    tip = parents[0]
    if len(parents) > 1 or content != git.text("rev-parse", f"{tip}^{{tree}}"):
        tip = _commit(git, content, parents, message)
    _put_on_branch(tree, branch, tip)
    return files.unfit


def latest_tip(project: Repo, branch: Branch, folder: Path, secrets: Redactor) -> str | None:
    """With what the operator changed in the worktree since its last session. Hold its lock."""
    tip, tree = find_tip(project, branch), Worktree.find(project, folder)
    if tip is None or tree is None or set(project.checkouts_of(branch.ref)) - {tree.git.top}:
        return tip
    if merging.unmerged_files(tree.git) or merging.files_with_markers(tree):
        raise Refusal(f"a merge is not finished in {folder}; resolve and commit it")
    recover(tree, branch, secrets)
    save(tree, branch, f"Keep what was changed by hand in the worktree of {branch.name}\n", secrets)
    return project.commit(branch.ref)


def content_of(tree: Worktree, secrets: Redactor) -> str:
    """The id of a git tree of the worktree as it is. Its own index is not touched."""
    files = leftovers.sort(tree.git, tree.notes, secrets)
    with tempfile.TemporaryDirectory() as folder:
        index = shutil.copy2(tree.git_folder / "index", Path(folder) / "index")
        return _stage(tree.git, files.fit, {"GIT_INDEX_FILE": str(index)})


def set_aside(tree: Worktree, start: str, ref: str, message: str, secrets: Redactor) -> bool:
    """Keep what differs from `start` under `ref`. Returns whether anything does."""
    git = tree.git
    content, head = content_of(tree, secrets), git.commit("HEAD") or start
    if head == start and content == git.text("rev-parse", f"{start}^{{tree}}"):
        return False
    git.run("update-ref", ref, _commit(git, content, [head], message))
    return True


def take_back(tree: Worktree, branch: Branch, start: str, secrets: Redactor) -> None:
    """Return to `start`. Only for changes that have been set aside."""
    _release(tree)
    _stage(tree.git, leftovers.sort(tree.git, tree.notes, secrets).fit, {})
    tree.git.run("read-tree", "--reset", "-u", start)
    _put_on_branch(tree, branch, start)


def recover(tree: Worktree, branch: Branch, secrets: Redactor) -> str | None:
    """What a reviewer or a check left, when it was cut short, is not the card's work.

    Returns the ref under which it is kept, if there was any.
    """
    start, ref = tree.notes.return_to, f"refs/hermit/aside/{branch.slug}-{os.urandom(3).hex()}"
    if start is None:
        return None
    if differs := set_aside(tree, start, ref, "Left by a review or a check\n", secrets):
        take_back(tree, branch, start, secrets)
    tree.return_to(None)
    return ref if differs else None


def _release(tree: Worktree) -> None:
    """The worker's processes are gone, so a lock of theirs guards nothing."""
    for name in ("index.lock", "HEAD.lock"):
        (tree.git_folder / name).unlink(missing_ok=True)


def _stage(git: Repo, names: Sequence[str], env: dict[str, str]) -> str:
    if names:
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git.run(*update, data=listing(names), env=env)
    return git.text("write-tree", env=env)


def _commit(git: Repo, content: str, parents: Sequence[str], message: str) -> str:
    flags = [part for parent in parents for part in ("-p", parent)]
    data = message.encode(errors="replace")
    return git.text("commit-tree", content, *flags, data=data, env=git.identity)


def _put_on_branch(tree: Worktree, branch: Branch, tip: str) -> None:
    git = tree.git
    orders = f"update {branch.ref} {tip}\nupdate {branch.marker} {tip}\n"
    git.run("update-ref", "--stdin", data=orders.encode())
    git.run("symbolic-ref", "HEAD", branch.ref)
    unfinished = {"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "am"}
    for mark, command in (unfinished | {"CHERRY_PICK_HEAD": "cherry-pick"}).items():
        if (tree.git_folder / mark).exists():
            git.answer(command, "--quit")
