"""Finds what a card's work is compared with: its base, or the work as it was last reviewed."""

from typing import NamedTuple

from hermit.model.cards.branches import Branch, branch_of
from hermit.model.cards.card import Entry
from hermit.model.cards.line_comments import last_review
from hermit.projects.git.repo import Repo
from hermit.projects.git.tree_merge import merge_commits, with_ancestors
from hermit.projects.worktrees.own_work import UnlandedWork
from hermit.projects.worktrees.revisions import commit_of, files_of
from hermit.store.scan.home_state import HomeState
from hermit.workers.worktrees import remote_base


class WorkToCompare(NamedTuple):
    """A card's branch in its project, with the base that it lands on."""

    project: Repo
    branch: Branch
    base: str
    reviewed: str | None  # the revision that the operator last sent back, if they had seen it

    @classmethod
    def of(cls, state: HomeState, entry: Entry, project: Repo) -> "WorkToCompare":
        bases = [each.base for each in state.sessions_of(entry) if each.branch]
        base = entry.card.base or (bases[-1] if bases else None) or project.default_branch()
        if state.board.lands_by_pull_request(entry) and (own := state.board.project_of(entry.card)):
            base = remote_base(project, own.settings.forge, base)
        review = last_review(entry.card.log)
        return cls(project, branch_of(entry), base, review.event.digest if review else None)

    def fork(self, revision: str) -> str:
        """Return the commit at which the card's own work in a revision begins."""
        return UnlandedWork(self.project, self.branch, self.base, commit_of(revision)).fork

    def as_reviewed(self, fork: str) -> str | None:
        """Return a tree with the work as it was reviewed, or None if the project lacks that.

        `fork` is where the work begins now. What the card has since taken in from its base is
        added, so that it does not look like work.
        """
        project, reviewed = self.project, self.reviewed
        if not (reviewed and project.commit(commit_of(reviewed))):
            return None
        tree = project.answer("rev-parse", f"{files_of(reviewed)}^{{tree}}")
        if not tree or project.tree(earlier := self.fork(reviewed)) == project.tree(fork):
            return tree or None
        then = with_ancestors(project, tree, [earlier])
        now = with_ancestors(project, project.tree(fork), [earlier])
        return merge_commits(project, then, now).tree
