"""Rewrites a card's newest commits, so that they are fit to land.

Only commits that no other branch or tag has are rewritten.
"""

from collections.abc import Collection

from hermit.model.cards.branches import Branch
from hermit.model.cards.commit_messages import is_merge_message, merge_message
from hermit.projects.git.commits import Commit, read_commits, tree_with, write_commit
from hermit.projects.git.differences import changes_between
from hermit.projects.git.repo import Repo
from hermit.projects.git.tree_merge import with_ancestors
from hermit.projects.worktrees.caches import in_new_environments
from hermit.projects.worktrees.own_work import parent_tips
from hermit.projects.worktrees.resolutions import merge_alone
from hermit.projects.worktrees.screening import CommitFilter


def tidy(
    git: Repo, branch: Branch, tip: str, drafts: Collection[str], message: str, screen: CommitFilter
) -> str:
    """Rewrite a branch's own commits so that they can land, and return its new tip.

    - A merge commit that holds more than the merge is split in two, since `git rebase` drops merge
      commits. `message` is for the second part.
    - Each commit in `drafts` is folded into the commit that follows it.
    - What `screen` finds is taken out of the commits that were made since the last save.
    """
    current = git.answer("symbolic-ref", "-q", "--short", "HEAD") or branch.name
    others = (f"--exclude={branch.name}", f"--exclude={current}", "--branches", "--remotes")
    excluded = ("--not", *others, "--tags", f"--glob={branch.records}/taken/*")
    unseen = set(git.text("rev-list", tip, *excluded, branch.marker, "--").split())
    rewritten: dict[str, Commit] = {}
    for old in read_commits(git, tip, *excluded):
        parents = tuple(rewritten[id].id if id in rewritten else id for id in old.parents)
        new = old._replace(parents=parents)
        if old.id in unseen and len(parents) == 2:
            new = _split(git, new, message, screen)
        elif len(parents) == 1 and old.parents[0] in drafts and old.parents[0] in rewritten:
            new = _folded(rewritten[old.parents[0]], new, message)
        if old.id in unseen and len(new.parents) == 1:
            before = parents[0] if len(parents) == 1 else new.parents[0]
            unfit = screen.unfit_changes(git, before, new.tree)
            if screen.limits_size:  # a worker made the commit, and not the operator
                added = set(changes_between(git, before, new.tree).created)
                unfit |= dict.fromkeys(in_new_environments(added))
            new = new._replace(tree=tree_with(git, new.tree, unfit))
        if old.id in unseen:
            new = screen.redacted(git, new)
        if new != old:
            new = new._replace(id=write_commit(git, new.tree, new.parents, new.message, new.author))
        rewritten[old.id] = new
    return rewritten[tip].id if tip in rewritten else tip


def redact_set_aside(git: Repo, names: Collection[str], screen: CommitFilter) -> list[str]:
    """Take the secrets out of the commits that only refs under `refs/hermit/aside/` have.

    `names` are the ways in which those refs' names begin. Returns the refs that had any.
    """
    starts, changed = tuple(f"refs/hermit/aside/{name}" for name in names), []
    listed = git.text("for-each-ref", "--format=%(refname)", "refs/hermit/aside").split()
    for ref in (each for each in listed if each.startswith(starts)):
        ids: dict[str, str] = {}
        for old in read_commits(git, ref, "--not", "--branches", "--remotes", "--tags"):
            new = old._replace(parents=tuple(ids.get(id, id) for id in old.parents))
            tree = tree_with(git, new.tree, screen.unfit_files(git, new))
            if (new := screen.redacted(git, new._replace(tree=tree))) != old:
                ids[old.id] = write_commit(git, new.tree, new.parents, new.message, new.author)
        if ids:
            git.run("update-ref", ref, ids[git.text("rev-parse", f"{ref}^{{commit}}")])
            changed.append(ref)
    return changed


def with_rebased_parents(git: Repo, branch: Branch, tip: str) -> str:
    """Return a tip that has the parent cards as ancestors again, after a rebase has copied them.

    Otherwise they would be merged in a second time, which undoes what the card changed in them.
    """
    lost = [each for each in parent_tips(git, branch) if not git.contains(tip, each)]
    rebased = []
    for parent in (each for each in lost if git.contains(branch.marker, each)):
        copies = {commit.identity for commit in read_commits(git, tip, "--not", parent)}
        originals = read_commits(git, "--no-merges", parent, "--not", tip)
        rebased += [parent] if all(commit.identity in copies for commit in originals) else []
    return with_ancestors(git, git.tree(tip), [tip, *rebased]) if rebased else tip


def _split(git: Repo, merge: Commit, message: str, screen: CommitFilter) -> Commit:
    """Return the last of the one or two commits that stand for a merge."""
    subject = merge.message
    if not is_merge_message(subject):
        listed = ("for-each-ref", "--format=%(refname:lstrip=2)", "--count=1", "refs/heads")
        name = git.text(*listed, f"--points-at={merge.parents[1]}")
        subject, message = merge_message(name or merge.parents[1][:12]), merge.message
    resolved, subject = merge_alone(git, merge), screen.clean_message(subject)
    tree = screen.redacted_merge(git, merge._replace(tree=resolved))
    if resolved == merge.tree:
        return merge._replace(tree=tree, message=subject)
    alone = write_commit(git, tree, merge.parents, subject, screen.redacted(git, merge).author)
    return merge._replace(parents=(alone,), message=message)


def _folded(draft: Commit, commit: Commit, message: str) -> Commit:
    """Return one commit for both. The card's own message describes all of its work."""
    if draft.is_merge:
        return commit
    if commit.message.strip() == message.strip():
        return commit._replace(parents=draft.parents)
    both = dict.fromkeys((draft.message.strip(), commit.message.strip()))
    return commit._replace(parents=draft.parents, message="\n\n".join(both))
