import shutil

import pytest

from tests.support.import_sources import Hermes


@pytest.fixture
def hermes(user):
    with Hermes(user / "hermes") as board:
        yield board


@pytest.fixture
def imported(home):
    """Imports a path, and checks what must hold after any import."""

    def run(path):
        result = home.json("board.import", path)
        home.assert_sound()
        # The import tells the cache what its files read as, and that must be the truth.
        told = home.json("board.export")
        shutil.rmtree(home.private / "cache")
        assert home.json("board.export") == told
        assert home.json("board.check") == []
        return result

    return run
