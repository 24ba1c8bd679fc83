import pytest

from tests.always_on.calendar import Calendar


@pytest.fixture
def calendar(home, monkeypatch):
    made = Calendar(home, monkeypatch)
    yield made
    made.close()
