"""Names and compares revisions, the states of a card's work that are shown and approved.

A revision is a commit's id. If the worktree has uncommitted edits, `+` and the id of their tree
follow.
"""

import re
import shlex

from hermit.model.cards.branches import Branch
from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.projects.git.commits import read_commits
from hermit.projects.git.differences import changes_between
from hermit.projects.git.repo import Repo

_REVISION = re.compile(r"[0-9a-f]+(\+[0-9a-f]+)?")
_MOST_NAMED = 10


def revision_of(git: Repo, commit: str, tree: str) -> str:
    return commit if tree == git.tree(commit) else f"{commit}+{tree}"


def commit_of(revision: str) -> str:
    return revision.partition("+")[0]


def files_of(revision: str) -> str:
    """Return the id of the commit or tree that has the revision's files."""
    return revision.rpartition("+")[2]


def changes_since(git: Repo, old: str, new: str) -> str | None:
    """Say how one revision differs from another, if it does. Committing edits is no change."""
    if old == new:
        return None
    tree = _REVISION.fullmatch(old) and git.answer("rev-parse", f"{files_of(old)}^{{tree}}")
    if not (tree and git.commit(commit_of(old))):
        return "the project no longer has that commit"
    changes = changes_between(git, tree, files_of(new))
    files = [f"{how} {name}" for how, names in changes._asdict().items() for name in names]
    if files:
        more = f", and {len(files) - _MOST_NAMED:,} more" if len(files) > _MOST_NAMED else ""
        return one_line(", ".join(files[:_MOST_NAMED]), 600) + more
    # What one commit adds and the next removes is in no diff, and would land in the history.
    added = read_commits(git, commit_of(new), "--not", commit_of(old))
    return "it has new commits" if any(each.tree != tree for each in added) else None


def require_approved(git: Repo, branch: Branch, revision: str) -> None:
    """Refuse a revision of an approved card's work that is not the approved one."""
    if branch.approved and (changes := changes_since(git, branch.approved, revision)):
        id = shlex.quote(branch.card)
        fix = f"look at `hermit card.diff {id}`, and accept it with `hermit card.approve {id}`"
        raise Refusal(f"{branch.card} has changed since it was approved ({changes}); {fix}")
