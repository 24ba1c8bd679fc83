"""A driver for the real Codex, which it points at a stand-in for the Responses API."""

from tests.support.agents.enclosure import WRITABLE, Agent
from tests.support.agents.responses_api import ResponsesApi

PORT = 8902
KEY = "made-up-key-for-codex"


def command(port=PORT):
    """A provider that takes OpenAI's login. The built-in one retries an error for many seconds."""
    provider = (
        f'name="stand-in", base_url="http://127.0.0.1:{port}/v1", requires_openai_auth=true, '
        "request_max_retries=0, stream_max_retries=0"
    )
    settings = ('model_provider="stand_in"', f"model_providers.stand_in={{{provider}}}")
    quiet = ("analytics.enabled=false", "features.enable_request_compression=false")
    return ["codex", *(word for setting in (*settings, *quiet) for word in ("-c", setting))]


class Codex(Agent):
    def __init__(self, enclosure):
        super().__init__(enclosure, "codex", ResponsesApi(), PORT, f"CODEX_API_KEY={KEY}")

    def profile(self, name="codex", **fields):
        """Write a profile. What is not given has its default."""
        fields = {
            "command": command(),
            "pass_env": ["CODEX_API_KEY"],
            "writable": WRITABLE,
        } | fields
        self.home.profile(name, kind="codex", **fields)
