import pytest

from tests.projects.project import Project
from tests.sandbox.probing import REFUSING, replace_bubblewrap


@pytest.fixture
def project(home, user):
    made = Project(user / "project")
    home.configure(project=str(made.root))
    return made


@pytest.fixture
def landlocked(user, monkeypatch):
    """bubblewrap fails as it does on a stock Ubuntu, so Landlock confines the workers."""
    replace_bubblewrap(user, monkeypatch, REFUSING)


@pytest.fixture(params=["bubblewrap", "landlock"])
def confiner(request):
    if request.param == "landlock":
        request.getfixturevalue("landlocked")
    return request.param
