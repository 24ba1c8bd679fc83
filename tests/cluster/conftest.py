from importlib.util import find_spec

import pytest

from tests.support.cluster import ONE_CLUSTER, Cluster, Local, OnRay
from tests.support.rig import wait_for


@pytest.fixture(scope="package")
def cluster(request):
    made = Cluster(with_client=request.config.getoption("--full") and bool(find_spec("grpc")))
    yield made
    made.close()


@pytest.fixture
def on_ray(cluster, home):
    made = OnRay(home, cluster)
    yield made
    made.close()
    wait_for(lambda: not made.workers(), "the nodes to end their workers")


@pytest.fixture
def local(enclosure, user):
    return Local(enclosure, user)


@pytest.fixture(params=["local", pytest.param("on_ray", marks=ONE_CLUSTER)])
def place(request, home):
    """Each launcher in turn. With `first_case`, Ray's turn comes only in a full run."""
    return request.getfixturevalue(request.param)
