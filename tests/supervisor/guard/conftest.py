import pytest

from tests.support.guard_files import Ground


@pytest.fixture(scope="module")
def ground(tmp_path_factory):
    return Ground(tmp_path_factory.mktemp("guard").resolve())
