"""Tells a card's own commits from those that its branch has from the base or a parent.

Git takes every commit that the base lacks for the branch's work. That is wrong once the base has
been rebased or reset, and once a parent card has landed as other commits. So Hermit keeps refs
for each card, under `Branch.records`:

- `taken/ID`: a commit of the base that the branch started from or merged.
- `landed/ID/BASE`: a commit whose work has landed on that base, in whatever form.
- `parent/ID/SLUG`: a tip of that parent's branch that was merged into this one.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from hermit.model.cards.branches import MARKERS, Branch, records_of
from hermit.projects.git.commits import Commit, entry_in, read_commits, tree_with, write_commit
from hermit.projects.git.differences import changes_between
from hermit.projects.git.repo import Repo
from hermit.projects.git.tree_merge import MergeResult, merge_commits, with_ancestors
from hermit.projects.worktrees.worktree import base_commit

_REFLOG_READ = 500
_NOT_INHERITED = ("drafts/", "published/")


class UnlandedWork:
    """The part of a card's branch that has yet to land on a base.

    `onto` is the commit to take for the base, such as one that the base is about to move to.
    """

    def __init__(
        self,
        git: Repo,
        branch: Branch,
        base_name: str,
        tip: str | None = None,
        onto: str | None = None,
    ) -> None:
        self.git, self.base_name = git, base_name
        self.tip = tip or git.text("rev-parse", "--verify", branch.ref)
        self.base = onto or base_commit(git, base_name)
        self._excluded = [self.base]
        for name in _record_names(git, branch):
            kind, commit, *landed_on = name.split("/", 2)
            if kind == "taken" or (kind == "landed" and landed_on == [base_name]):
                self._excluded.append(commit)
        # From the base, by a merge or a rebase that Hermit has not recorded yet.
        self.newly_taken = self._once_on_base(branch.marker)
        self._excluded += self.newly_taken

    def _once_on_base(self, marker: str) -> list[str]:
        """Return the commits since the branch's last save that the base has, or had by its reflog.

        One that holds the card's saved work does not count: the user has only tried that out.
        """
        git = self.git
        if not (
            unsaved := git.text("rev-list", "--ignore-missing", self.tip, "--not", marker).split()
        ):
            return []
        walk = ("rev-list", "--walk-reflogs", f"--max-count={_REFLOG_READ}")
        logs = (git.answer(*walk, f"refs/{k}/{self.base_name}", "--") for k in ("heads", "remotes"))
        known = set((next(filter(None, logs), "")).split())
        known.update((git.answer("merge-base", "--all", self.tip, self.base) or "").split())
        found = [commit for commit in unsaved if commit in known]
        if not (found and git.commit(marker)):
            return []
        saved = set(git.text("rev-list", marker, "--not", *self._excluded).split())
        return [
            each
            for each in found
            if saved.isdisjoint(git.text("rev-list", each, "--not", *self._excluded).split())
        ]

    @cached_property
    def shared(self) -> list[str]:
        """Return the newest commits of the branch that are not its own work."""
        return (self.git.answer("merge-base", "--all", self.tip, *self._excluded) or "").split()

    @cached_property
    def commits(self) -> list[Commit]:
        """Return the card's own commits, with its unlanded parents', oldest first."""
        return read_commits(self.git, self.tip, "--not", *self.shared)

    @cached_property
    def builds_on_base(self) -> bool:
        """Return whether the base has every commit that the card's own commits build on."""
        return all(self.git.contains(self.base, commit) for commit in self.shared)

    @cached_property
    def fork(self) -> str:
        """Return a commit that differs from the tip by the card's own work and nothing else."""
        fork, *others = self.shared or [self.base]
        for other in others:
            merged = merge_commits(self.git, fork, other)
            # The base has resolved their conflicts in its own way.
            in_base = {name: entry_in(self.git, self.base, name) for name in merged.conflicts}
            tree = tree_with(self.git, merged.tree, in_base)
            fork = with_ancestors(self.git, tree, [fork, other])
        return fork

    @cached_property
    def files(self) -> list[str]:
        """Return the paths that the work creates, changes or deletes."""
        return changes_between(self.git, self.fork, self.tip).names

    @cached_property
    def merge_target(self) -> str:
        """Return a commit with the base's files, into which git merges only the card's work."""
        return base_accounting_for(self.git, self.base, self.base_name, self.shared)

    @cached_property
    def merged(self) -> MergeResult:
        """Return what the base would hold once the work has landed, with any conflicts."""
        return merge_commits(self.git, self.merge_target, self.tip)

    def landing_records(self, slugs: Iterable[str]) -> str:
        """Return the orders for `update-ref --stdin` that record this work as landed.

        Every card whose branch has some of these commits gets a record: the card itself, the
        parents that it carries, and their other children. `slugs` name the cards that land. A child
        that has an earlier tip of one of them gets a record for that too, since the card may have
        been reworked and rewritten since.
        """
        own = {commit.id for commit in self.commits}
        first = (commit.id for commit in self.commits if own.isdisjoint(commit.parents))
        filters = [f"--contains={commit}" for commit in first]
        listed = ("for-each-ref", "--format=%(refname)")
        markers = self.git.text(*listed, *filters, MARKERS).split() if filters else []
        landed = {(records_of(marker), self.tip) for marker in markers}
        built_on = [f"{records_of(MARKERS)}/*/parent/*/{slug}" for slug in slugs]
        for ref in self.git.text(*listed, *built_on).split():
            records, _, commit, _ = ref.rsplit("/", 3)
            landed.add((records, commit))
        return "".join(f"update {at}/landed/{id}/{self.base_name} {id}\n" for at, id in landed)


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


def record_parent(git: Repo, branch: Branch, parent: Branch, tip: str) -> None:
    """Record that the branch is about to get this tip of a parent's."""
    _write_records(git, branch, [f"parent/{tip}/{parent.slug}"])


def parent_tips(git: Repo, branch: Branch, slug: str | None = None) -> list[str]:
    """Return the tips that the branch has been given of one parent, or of all."""
    records = (name.split("/") for name in _record_names(git, branch))
    return [each[1] for each in records if each[0] == "parent" and slug in (None, each[2])]


def forget_landing(git: Repo, branch: Branch, base_name: str) -> None:
    """Remove the records of a card's landings on a base, also from the cards that share them."""
    names = [
        name
        for name in _record_names(git, branch)
        if name.split("/", 2)[::2] == ["landed", base_name]
    ]
    if patterns := [f"{records_of(MARKERS)}/*/{name}" for name in names]:
        git.update_refs(git.text("for-each-ref", "--format=delete %(refname)", *patterns) + "\n")


def inherit_records(git: Repo, branch: Branch, parents: Iterable[Branch]) -> None:
    """Copy the parents' records to a card's branch, so that it knows what is not its work."""
    names = {name for parent in parents for name in _record_names(git, parent)}
    names -= set(_record_names(git, branch) if names else ())
    _write_records(git, branch, (name for name in names if not name.startswith(_NOT_INHERITED)))


def _record_names(git: Repo, branch: Branch) -> list[str]:
    refs = git.text("for-each-ref", "--format=%(refname)", branch.records).split()
    return [ref.removeprefix(f"{branch.records}/") for ref in refs]


def _write_records(git: Repo, branch: Branch, names: Iterable[str]) -> None:
    git.update_refs("".join(f"update {branch.records}/{n} {n.split('/')[1]}\n" for n in names))
