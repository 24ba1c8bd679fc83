from types import SimpleNamespace

import pytest

from tests.support.agents import messages_api, responses_api


@pytest.fixture(params=["claude", "codex"])
def cli(request):
    """Each real CLI in turn, with its replies and what one of them costs."""
    is_claude = request.param == "claude"
    return SimpleNamespace(
        agent=request.getfixturevalue(request.param),
        says=messages_api if is_claude else responses_api,
        reply_cost=messages_api.REPLY_COST if is_claude else responses_api.cost_of(1),
    )
