"""Commits what is in a worktree, whatever state its worker left git in."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hermit.model.cards.branches import Branch
from hermit.model.errors import Refusal
from hermit.model.secrets.redaction import Redactor
from hermit.projects.git.commits import write_commit
from hermit.projects.git.repo import Repo, listing
from hermit.projects.private_git.private_git import PrivateGit
from hermit.projects.worktrees import detours, merging, revisions, untracked_files
from hermit.projects.worktrees.branch_cleanup import tidy, with_rebased_parents
from hermit.projects.worktrees.own_work import UnlandedWork, record_taken
from hermit.projects.worktrees.screening import CommitFilter
from hermit.projects.worktrees.worktree import Worktree, find_tip


def save(
    tree: Worktree, branch: Branch, message: str, secrets: Redactor, *, as_draft: bool = False
) -> untracked_files.SortedFiles:
    """Commit a worktree's changes on its branch, and return how its files were sorted.

    A draft is a commit of work that has not passed its check. The next draft takes its place, so
    that no failed attempt lands, and the one that it replaces stays under the branch's records.
    """
    git = tree.git
    _remove_stale_locks(tree)
    files = untracked_files.sort(git, tree.notes, secrets)
    content = _stage(git, files.fit, {})
    # The worker may have switched to another branch, or be in the middle of a merge.
    last_saved, *heads = git.commits(branch.marker, branch.ref, "HEAD", "MERGE_HEAD")
    parents = _independent(git, [*filter(None, heads)] or [git.text("rev-parse", branch.marker)])
    tip, drafts = parents[0], tree.notes.drafts if as_draft else []
    is_new = len(parents) > 1 or content != git.tree(tip)
    if tip in drafts and not is_new:
        is_new = git.text("log", "-1", "--no-show-signature", "--format=%B", tip).strip() != message
    if is_new:
        tip = write_commit(git, content, parents, message)
    untidied = tip
    if tip != last_saved:
        # The operator may commit a large file on purpose.
        screen = CommitFilter(secrets=secrets, copied=tree.notes.copied, limits_size=as_draft)
        tip = with_rebased_parents(git, branch, tidy(git, branch, tip, drafts, message, screen))
    git.update_refs("".join(f"update {branch.records}/drafts/{id} {id}\n" for id in drafts))
    _put_on_branch(tree, branch, tip)
    if tip != untidied and git.tree(tip) != content:
        git.run("reset", "--quiet")  # what was taken out of its commits stays in the worktree
        files = untracked_files.sort(git, tree.notes, secrets)
    if as_draft:
        tree.set_drafts([tip] if is_new or tip in drafts else [])
    return files


def _independent(git: Repo, commits: Sequence[str]) -> list[str]:
    """Return, in their order, those of the commits that no other of them has as an ancestor."""
    distinct = list(dict.fromkeys(commits))
    if len(distinct) == 1:
        return distinct
    latest = git.text("merge-base", "--independent", *distinct).split()
    return [commit for commit in distinct if commit in latest]


def end_detour(tree: Worktree, branch: Branch, secrets: Redactor) -> tuple[str, bool] | None:
    """Check out the branch again if the worktree has left it, with the worker's changes on top.

    Returns a remark on that, and whether the changes could be applied. If they could not, they are
    kept under `refs/hermit/aside/`.
    """
    git, detour = tree.git, detours.find_detour(tree, branch)
    if detour is None:
        return None
    _remove_stale_locks(tree)
    content = content_of(tree, secrets)
    files = detours.with_own_changes(git, detour, content)
    remark = f"the worktree was left {detour}, and is back on {branch.name}"
    if files is None:
        ref = f"refs/hermit/aside/{branch.slug}-{os.urandom(3).hex()}"
        git.run("update-ref", ref, write_commit(git, content, [detour.head], "Left on a detour\n"))
        remark += f"; what was done there is not on that branch, but in {ref}"
    git.run("read-tree", "--reset", content)  # so that the next step removes new files too
    git.run("read-tree", "--reset", "-u", files or detour.tip)
    _check_out_branch(tree, branch)
    return remark, files is not None


def latest_tip(
    project: Repo, branch: Branch, folder: Path, secrets: Redactor, base: str
) -> str | None:
    """Commit what was changed by hand in the worktree, and return the branch's tip.

    The caller must hold the worktree's lock. An approved branch is refused if it has changed since,
    and nothing is committed on it. If it has landed too, the result is None instead: the base has
    all of it that was approved.
    """
    tip, tree = find_tip(project, branch), _worktree_to_save(project, branch, folder)
    if tip is None:
        return None
    if tree:
        if merging.unmerged_files(tree.git) or merging.files_with_markers(tree):
            raise Refusal(f"a merge is not finished in {folder}; resolve and commit it")
        PrivateGit(tree.git_folder).carry_back()  # what a killed supervisor left
        recover(tree, branch, secrets)
        if detour := detours.find_detour(tree, branch):
            fix = f"finish that, or run `git switch {branch.name}` there"
            raise Refusal(f"the worktree {folder} is {detour}; {fix}")
        tip = find_tip(project, branch) or tip
    if branch.approved:
        revision = _revision(project, tip, tree, secrets)
        if branch.landed and revisions.changes_since(project, branch.approved, revision):
            return None
        revisions.require_approved(project, branch, revision)
    record_new_base_commits(project, branch, base, tip)
    if tree:
        message = f"Keep what was changed by hand in the worktree of {branch.name}"
        save(tree, branch, message, secrets)
        tip = project.text("rev-parse", "--verify", branch.ref)
        revisions.require_approved(project, branch, tip)  # a file may have been written just now
    return tip


def record_new_base_commits(project: Repo, branch: Branch, base: str, tip: str) -> None:
    """Record what a worker or the operator has merged of the base since the branch's last save."""
    if tip != project.commit(branch.marker) and project.commit(base):
        record_taken(project, branch, UnlandedWork(project, branch, base, tip).newly_taken)


def current_revision(project: Repo, branch: Branch, folder: Path, secrets: Redactor) -> str | None:
    """Return the revision that a landing would take now, or None if the branch is gone."""
    tip = find_tip(project, branch)
    tree = _worktree_to_save(project, branch, folder)
    if tree and detours.find_detour(tree, branch):
        return tip
    return tip and _revision(project, tip, tree, secrets)


def _worktree_to_save(project: Repo, branch: Branch, folder: Path) -> Worktree | None:
    """Return the card's worktree, unless its branch is checked out somewhere else."""
    tree = Worktree.find(project, folder)
    return None if tree is None or set(project.checkouts_of(branch.ref)) - {tree.git.top} else tree


def _revision(project: Repo, tip: str, tree: Worktree | None, secrets: Redactor) -> str:
    if tree is None or merging.unmerged_files(tree.git):
        return tip
    head = tree.git.commit("HEAD") or tip  # it may have left the branch
    newest = head if head != tip and project.contains(head, tip) else tip
    return revisions.revision_of(project, newest, content_of(tree, secrets))


def content_of(tree: Worktree, secrets: Redactor) -> str:
    """Return the id of a git tree of the worktree's files, without touching its index."""
    files = untracked_files.sort(tree.git, tree.notes, secrets)
    with tempfile.TemporaryDirectory() as folder:
        index = shutil.copy2(tree.git_folder / "index", Path(folder) / "index")
        env = {"GIT_INDEX_FILE": str(index)}
        if unresolved := [name for name in merging.unmerged_files(tree.git) if name in files.unfit]:
            tree.git.run("reset", "--quiet", "HEAD", "--", *unresolved, env=env)
        return _stage(tree.git, files.fit, env)


def set_aside(tree: Worktree, start: str, ref: str, message: str, secrets: Redactor) -> bool:
    """Save what differs from the commit `start` under `ref`, and return whether anything does."""
    git = tree.git
    content, head = content_of(tree, secrets), git.commit("HEAD") or start
    if head == start and content == git.tree(start):
        return False
    git.run("update-ref", ref, write_commit(git, content, [head], message))
    return True


def reset_worktree(tree: Worktree, branch: Branch, start: str, secrets: Redactor) -> None:
    """Reset the worktree and its branch to `start`. Call `set_aside` first, or work is lost."""
    _remove_stale_locks(tree)
    _stage(tree.git, untracked_files.sort(tree.git, tree.notes, secrets).fit, {})
    tree.git.run("read-tree", "--reset", "-u", start)
    _put_on_branch(tree, branch, start)


def recover(tree: Worktree, branch: Branch, secrets: Redactor) -> str | None:
    """Undo what an interrupted review or check left in the worktree.

    Those changes are not the card's work. Returns the ref under which they are kept, if there were
    any.
    """
    start, ref = tree.notes.return_to, f"refs/hermit/aside/{branch.slug}-{os.urandom(3).hex()}"
    if start is None:
        return None
    if differs := set_aside(tree, start, ref, "Left by a review or a check\n", secrets):
        reset_worktree(tree, branch, start, secrets)
    tree.return_to(None)
    return ref if differs else None


def _remove_stale_locks(tree: Worktree) -> None:
    """Remove git's stale lock files. The worker's processes are gone, so none is in use."""
    for name in ("index.lock", "HEAD.lock", "reftable/tables.list.lock"):
        (tree.git_folder / name).unlink(missing_ok=True)


def _stage(git: Repo, names: Sequence[str], env: dict[str, str]) -> str:
    if names:
        update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        git.run(*update, data=listing(names), env=env)
    return git.text("write-tree", env=env)


def _put_on_branch(tree: Worktree, branch: Branch, tip: str) -> None:
    tree.git.update_refs(f"update {branch.ref} {tip}\nupdate {branch.marker} {tip}\n")
    _check_out_branch(tree, branch)


def _check_out_branch(tree: Worktree, branch: Branch) -> None:
    """Point HEAD at the branch, and make git forget any unfinished operation. No file changes."""
    git = tree.git
    git.run("symbolic-ref", "HEAD", branch.ref)
    if (tree.git_folder / "BISECT_START").exists():
        git.answer("bisect", "reset", "HEAD")
    unfinished = {"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "am"}
    for mark, command in unfinished.items():
        if (tree.git_folder / mark).exists():
            git.answer(command, "--quit")
    if git.commit("CHERRY_PICK_HEAD"):
        git.answer("cherry-pick", "--quit")
