"""A driver for the real Claude Code, which it points at a stand-in for the Messages API."""

from tests.support.agents.enclosure import WRITABLE, Agent
from tests.support.agents.messages_api import MessagesApi

PORT = 8901
KEY = "made-up-key-for-the-stand-in"
STAND_IN = {  # the variables that point the CLI at the stand-in, and keep it from calling elsewhere
    "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{PORT}",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
}


class Claude(Agent):
    def __init__(self, enclosure):
        super().__init__(enclosure, "claude", MessagesApi(), PORT, f"ANTHROPIC_API_KEY={KEY}")

    def profile(self, name="claude", env=None, **fields):
        """Write a profile. What is not given has its default."""
        fields = {"pass_env": ["ANTHROPIC_API_KEY"], "writable": WRITABLE} | fields
        self.home.profile(name, kind="claude", env=STAND_IN | (env or {}), **fields)
