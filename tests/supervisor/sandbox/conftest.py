import pytest

from tests.support.sandbox_probe import REFUSING, replace_bubblewrap


@pytest.fixture
def landlocked(user, monkeypatch):
    """bubblewrap fails as it does on a stock Ubuntu, so Landlock confines the workers."""
    replace_bubblewrap(user, monkeypatch, REFUSING)


@pytest.fixture(params=["bubblewrap", "landlock"])
def confiner(request):
    if request.param == "landlock":
        request.getfixturevalue("landlocked")
    return request.param
