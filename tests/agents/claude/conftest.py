import pytest


@pytest.fixture
def agent(claude):
    return claude
