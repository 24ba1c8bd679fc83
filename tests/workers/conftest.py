import pytest

from tests.support.held_session import Held, waiting_profile


@pytest.fixture
def worker(home):
    """The session of the card `x`, by the profile `bot`."""
    waiting_profile(home)
    return Held.start(home)
