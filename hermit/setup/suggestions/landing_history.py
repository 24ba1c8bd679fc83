"""Infers from a project's git history whether work is merged, squashed or rebased there."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hermit.model.cards.workspace_settings import LandingMethod
from hermit.projects.git.repo import Repo
from hermit.projects.worktrees.worktree import base_commit

_READ, _JUDGED, _FEWEST = 2000, 40, 8
# Maintainers also commit directly, so this share of the commits is enough to show a habit.
_HABIT = 0.1
# How GitHub and Gitea, GitLab, Bitbucket and Azure DevOps name a squashed pull request.
_SQUASHED = re.compile(r"\((pull request )?[#!]\d+\)$|^Merged PR \d+:")


class LandingHabit(NamedTuple):
    """The landing method that a project's history shows, and the evidence for it."""

    method: LandingMethod | None  # None if the history does not tell
    reason: str


class _Commit(NamedTuple):
    parents: list[str]
    subject: str


def landing_habit(git: Repo, branch: str) -> LandingHabit:
    """Infer the landing method from the latest commits that were made on the branch itself."""
    commits = list(islice(_made_on(git, branch), _JUDGED))
    merges = sum(len(each.parents) > 1 for each in commits)
    squashes = sum(
        len(each.parents) == 1 and bool(_SQUASHED.search(each.subject)) for each in commits
    )
    latest = f"of the last {len(commits)} commits on {branch}"
    if max(merges, squashes) >= max(2, _HABIT * len(commits)):
        if merges >= squashes:
            return LandingHabit(LandingMethod.MERGE, f"{merges} {latest} are merges")
        return LandingHabit(LandingMethod.SQUASH, f"{squashes} {latest} are squashed pull requests")
    if len(commits) >= _FEWEST:
        plain = len(commits) - merges - squashes
        return LandingHabit(LandingMethod.REBASE, f"{plain} {latest} are plain commits in a line")
    if git.answer("rev-parse", "--is-shallow-repository") == "true":
        return LandingHabit(None, "this shallow clone has too little history to tell")
    return LandingHabit(None, f"{branch} has too little history to tell")


def _made_on(git: Repo, branch: str) -> Iterator[_Commit]:
    """Yield the first-parent line, newest first, without a home's commits or those of `git pull`.

    A pull joins two copies of the branch, so both of its sides are followed. A commit with no
    parent says nothing: at the edge of a shallow clone even a merge has none.
    """
    name = re.escape(branch)
    is_pull = re.compile(
        rf"Merge (remote-tracking )?branch '([^'/]+/{name}'|{name}'( of | into |$))"
    )
    options = ("--no-show-signature", "--date-order", f"--max-count={_READ}", "-z")
    logged = git.names("log", *options, "--format=%H%n%P%n%ce%n%s", base_commit(git, branch), "--")
    awaited = {logged[0].partition("\n")[0]}
    for entry in logged:
        commit, parents, committer, subject = entry.split("\n", 3)
        if commit not in awaited:
            continue
        found = _Commit(parents.split(), subject)
        joins_copies = committer == "hermit@hermit.invalid" or is_pull.match(subject)
        awaited.update(found.parents if joins_copies else found.parents[:1])
        if found.parents and not joins_copies:
            yield found
