"""Whatever a branch's history is like, the commits that land add up to the merge of it."""

import random

import pytest

from hermit.model.cards.branches import Branch
from hermit.model.cards.workspace_settings import LandingMethod
from hermit.projects.git.repo import Repo
from hermit.projects.landing.landing_commits import CardTip, plan_commits, write_planned
from hermit.projects.worktrees.own_work import UnlandedWork, record_taken
from tests.support.project import Project

BRANCH = Branch(name="hermit/job", marker="refs/hermit/cards/job")
SIDES = ["main", "hermit/side", BRANCH.name]


def grow(project, chance):
    """Edit and merge at random. Last, the card merges the base, so that it lands cleanly."""
    git = Repo(project.root)
    steps = [(chance.choice(SIDES), chance.choice([None, None, *SIDES[:2]])) for _ in range(14)]
    for number, (branch, other) in enumerate([*steps, (BRANCH.name, "main"), (BRANCH.name, None)]):
        project.git("switch", "-q", branch)
        if other is None or branch == "main":
            project.commit({chance.choice("abcd"): f"{number}\n"})
        else:
            git.run("merge", "-q", "--no-edit", other, env=git.identity, also_ok=1)
            if conflicts := git.names("diff", "-z", "--name-only", "--diff-filter=U"):
                project.commit(dict.fromkeys(conflicts, f"resolved {number}\n"))


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.first_case
def test_the_landed_commits_hold_the_work_and_survive_a_rebase(user, seed):
    project = Project(user / "project")
    git, start = Repo(project.root), project.git("rev-parse", "main")
    for name in SIDES[1:]:
        project.git("branch", name)
    record_taken(git, BRANCH, [start])
    grow(project, random.Random(seed))
    work = UnlandedWork(git, BRANCH, "main")
    card = CardTip(BRANCH.name, work.tip, "The card")
    # The commits of a pull request are planned as those of a merge.
    for method in (LandingMethod.MERGE, LandingMethod.SQUASH, LandingMethod.REBASE):
        landed = write_planned(git, plan_commits(work, method, [card], "job"), {}, sign=False)
        assert git.tree(landed) == git.tree(work.tip) and git.contains(landed, work.base)
        merges = project.git("rev-list", "--merges", f"main..{landed}").split()
        assert bool(merges) == (method is LandingMethod.MERGE)
        if method is LandingMethod.SQUASH:
            assert project.subjects(f"main..{landed}") == ["The card"]
        other = project.git("commit-tree", "-m", "Theirs", "-p", start, f"{start}^{{tree}}")
        project.git("rebase", "-q", other, landed)
        assert git.tree("HEAD") == git.tree(work.tip)
