from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from hermit.cleanup.run import clean_up
from hermit.store.home import Home
from hermit.store.transaction import transaction


@pytest.fixture
def clean_on(home, monkeypatch):
    """Runs the watcher's cleanup as if so many days from now, and returns the names that went."""

    def clean(day):
        with monkeypatch.context() as patch:
            patch.setattr(transaction, "clock", lambda: datetime.now(UTC) + timedelta(days=day))
            return {Path(each.path).name for each in clean_up(Home.at(home.root)).removed}

    return clean


@pytest.fixture
def clean_until(clean_on):
    """Runs the cleanups of the five days up to this one. Only the last may remove anything."""

    def clean(day):
        assert [clean_on(each) for each in range(day - 4, day)] == [set()] * 4
        return clean_on(day)

    return clean


@pytest.fixture
def outside(home):
    return Home.at(home.root).outside
