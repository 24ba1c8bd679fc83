import pytest

from tests.projects.project import Project


@pytest.fixture
def project(home, user):
    made = Project(user / "project")
    home.configure(project=str(made.root))
    return made
