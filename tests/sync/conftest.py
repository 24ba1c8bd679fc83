import pytest

from tests.support.clones import Hub


@pytest.fixture
def hub(home):
    with Hub(home) as made:
        yield made


@pytest.fixture
def laptop(hub):
    """A clone that does not dispatch. `home` does."""
    return hub.clone("laptop")
