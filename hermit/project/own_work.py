"""Telling a card's own commits from those that its branch merely carries.

Git takes every commit that the base lacks for the branch's work. That is wrong once the base has
been rebased or reset, and once a parent card has landed as other commits. So Hermit keeps refs
for each card, under `Branch.records`:

- `taken/ID`: a commit of the base that the branch started from or merged.
- `landed/ID/BASE`: a commit whose work has landed on that base, in whatever form.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from hermit.model.branches import MARKERS, Branch, records_of
from hermit.project.commits import Commit, read_commits, write_commit
from hermit.project.differences import changes_between
from hermit.project.repo import Repo
from hermit.project.tree_merge import MergeResult, merge_commits, with_ancestors
from hermit.project.worktree import base_commit


class OwnWork:
    """The part of a card's branch that has yet to land on a base."""

    def __init__(self, git: Repo, branch: Branch, base_name: str, tip: str | None = None) -> None:
        self.git, self.base_name = git, base_name
        self.tip = tip or git.text("rev-parse", "--verify", branch.ref)
        self.base = base_commit(git, base_name)
        self._excluded = [self.base]
        for name in _record_names(git, branch):
            kind, commit, *landed_on = name.split("/", 2)
            if kind == "taken" or (kind == "landed" and landed_on == [base_name]):
                self._excluded.append(commit)

    @cached_property
    def shared(self) -> list[str]:
        """The newest commits of the branch that are not its own work."""
        return (self.git.answer("merge-base", "--all", self.tip, *self._excluded) or "").split()

    @cached_property
    def commits(self) -> list[Commit]:
        """The card's own commits, with those of its parents that have not landed, oldest first."""
        return read_commits(self.git, self.tip, "--not", *self.shared)

    @cached_property
    def builds_on_base(self) -> bool:
        """Whether the base has every commit that the card's own build on."""
        return all(self.git.contains(self.base, commit) for commit in self.shared)

    @cached_property
    def fork(self) -> str:
        """A commit that differs from the tip by the card's own work and by nothing else."""
        fork, *others = self.shared or [self.base]
        for other in others:
            tree = merge_commits(self.git, fork, other).tree
            fork = with_ancestors(self.git, tree, [fork, other])
        return fork

    @cached_property
    def files(self) -> list[str]:
        """The paths that the work creates, changes or deletes."""
        return changes_between(self.git, self.fork, self.tip).names

    @cached_property
    def merge_target(self) -> str:
        """A commit with the base's files, into which git merges the card's own work alone."""
        return base_accounting_for(self.git, self.base, self.base_name, self.shared)

    @cached_property
    def merged(self) -> MergeResult:
        """What the base holds once the work has landed."""
        return merge_commits(self.git, self.merge_target, self.tip)

    def landing_records(self) -> str:
        """Return the orders for `update-ref --stdin` that record this work as landed.

        Every card whose branch has some of these commits gets a record: the card itself, the
        parents that it carries, and their other children.
        """
        own = {commit.id for commit in self.commits}
        first = (commit.id for commit in self.commits if own.isdisjoint(commit.parents))
        filters = [f"--contains={commit}" for commit in first]
        listed = ("for-each-ref", "--format=%(refname)", *filters, MARKERS)
        markers = self.git.text(*listed).split() if filters else []
        refs = (f"{records_of(marker)}/landed/{self.tip}/{self.base_name}" for marker in markers)
        return "".join(f"update {ref} {self.tip}\n" for ref in refs)


def base_accounting_for(git: Repo, base: str, base_name: str, shared: Sequence[str]) -> str:
    """Return a commit with the files of `base` that has all of `shared` as ancestors.

    It is `base` itself, unless the base has dropped or replaced some of those commits.
    """
    if set(shared) <= {base}:
        return base
    newest = git.text("merge-base", "--independent", base, *shared).split()
    if len(newest) == 1 and git.tree(newest[0]) == git.tree(base):
        return newest[0]
    message = f"Take {base_name} as it is now, without the commits that it has replaced"
    return write_commit(git, git.tree(base), [base, *newest], message)


def record_taken(git: Repo, branch: Branch, commits: Iterable[str]) -> None:
    """Record that the branch has these commits from its base."""
    _write_records(git, branch, (f"taken/{commit}" for commit in commits))


def inherit_records(git: Repo, branch: Branch, parents: Iterable[Branch]) -> None:
    """Record that what is not a parent's own work is not its child's either."""
    names = {name for parent in parents for name in _record_names(git, parent)}
    _write_records(git, branch, (name for name in names if name.startswith(("taken/", "landed/"))))


def _record_names(git: Repo, branch: Branch) -> list[str]:
    refs = git.text("for-each-ref", "--format=%(refname)", branch.records).split()
    return [ref.removeprefix(f"{branch.records}/") for ref in refs]


def _write_records(git: Repo, branch: Branch, names: Iterable[str]) -> None:
    git.update_refs("".join(f"update {branch.records}/{n} {n.split('/')[1]}\n" for n in names))
