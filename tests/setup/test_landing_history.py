"""Which `landing` hatch suggests for a project's history."""

import pytest

from hermit.setup.suggestions.suggestions import suggest
from tests.setup.test_hatch_in_a_project import hatch
from tests.support.project import Project
from tests.support.rig import TempHome

PULL = "Merge branch 'main' of example.invalid:shop"


def add_commits(project, *subjects):
    """Add commits to main. One whose subject begins with `Merge ` gets a second parent."""
    tip = project.git("rev-parse", "HEAD")
    for subject in subjects:
        parents = ["-p", tip]
        if subject.startswith("Merge "):
            parents += ["-p", project.git("commit-tree", "-p", tip, "-m", "Side", "HEAD^{tree}")]
        tip = project.git("commit-tree", *parents, "-m", subject, "HEAD^{tree}")
    project.git("update-ref", "HEAD", tip)


@pytest.mark.parametrize(
    ("subjects", "method"),
    [
        (["Fix", "Merge pull request #1 from a/b", "Bump", "Bump"] * 3, "merge"),
        (["Merge branch 'main-menu' into 'main'"] * 2, "merge"),
        (["Add it (#12)", "Release"] * 5, "squash"),
        (["Merge branch 'x'"] * 30 + ["Add it (#12)"] * 25, "squash"),
        (["Fix #12"] * 10, "rebase"),
        (["Fix"] * 30 + ["Merge branch 'once'"], "rebase"),
        (["Fix", PULL, "Merge remote-tracking branch 'origin/main'"] * 5, "rebase"),
        (["Fix", "Add it (#12)", PULL], None),
        ([], None),
    ],
)
def test_the_habit_that_a_history_shows(user, subjects, method):
    project = Project(user / "project")
    add_commits(project, *subjects)
    assert suggest(project.root).landing.method == method


def test_what_a_pull_brought_counts_though_it_is_off_the_first_parent_line(user):
    project = Project(user / "project")
    project.git("switch", "-qc", "theirs")
    add_commits(project, *["Add it (#12)"] * 5)
    project.git("switch", "-q", "main")
    add_commits(project, *["Mine"] * 9)
    project.git("merge", "-qm", PULL, "theirs")
    assert suggest(project.root).landing.method == "squash"


def test_a_shallow_clone_is_not_taken_for_a_straight_line(user):
    project = Project(user / "project")
    add_commits(project, *["Merge branch 'x'"] * 9)
    project.git("clone", "-q", "--depth=1", f"file://{project.root}", user / "clone")
    assert "landing: merge, the default (this shallow clone has" in hatch(user / "clone")
    assert "\n# landing:\n" in (user / "clone/.hermit/state/config.yaml").read_text()


def test_a_homes_own_commits_are_no_habit(user):
    project = Project(user / "project")
    hatch(project.root, "--here")
    for number in range(9):
        TempHome(project.root).run("card.add", f"Card {number}")
    assert suggest(project.root).landing.method is None


@pytest.mark.parametrize(("answer", "line"), [("yes", "landing"), ("no", "# landing")])
def test_hatch_says_it_and_writes_it(user, answer, line):
    project = Project(user / "project")
    add_commits(project, *["Add it (#12)"] * 3)
    project.git("switch", "-qc", "unrelated")
    add_commits(project, *["Merge branch 'x'"] * 5)
    said = hatch(project.root, "--suggestions", answer)
    assert ("landing: squash (3 of the last 3 commits on main" in said) == (answer == "yes")
    assert f"\n{line}: squash\n" in (project.root / ".hermit/state/config.yaml").read_text()
