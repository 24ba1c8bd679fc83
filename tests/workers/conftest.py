import pytest

from tests.workers.held import Held, waiting_profile


@pytest.fixture
def worker(home):
    """The session of the card `x`, by the profile `bot`."""
    waiting_profile(home)
    return Held.start(home)
