"""A `Repo` answers several questions at once as it would answer each alone."""

import pytest

from hermit.projects.git.repo import Repo
from tests.support.project import Project


def test_several_commits_are_found_as_each_is_alone(user):
    project = Project(user / "project")
    project.git("tag", "-a", "-m", "A tag", "annotated")
    project.git("tag", "of-a-tree", "HEAD^{tree}")
    first = project.git("rev-parse", "HEAD")
    project.commit({"c.txt": "c\n"})
    second, repo = project.git("rev-parse", "HEAD"), Repo(project.root)
    refs = ("MERGE_HEAD", "refs/heads/main", "of-a-tree", "annotated", "refs/heads/gone")

    assert repo.commits(*refs) == [None, second, None, first, None]
    assert repo.commits(*refs) == list(map(repo.commit, refs))

    damaged = project.root / ".git/objects" / second[:2] / second[2:]
    damaged.unlink()
    damaged.write_text("nonsense")
    assert repo.commits("refs/heads/main", "annotated") == [None, first]


@pytest.mark.parametrize("name", ["project", "two\nlines"])
def test_several_paths_are_found_whatever_their_names(user, name):
    root = Project(user / name).root
    assert Repo(root).paths_of("--show-toplevel", "--git-dir") == [root, root / ".git"]
