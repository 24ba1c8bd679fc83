"""Telling `hermit mcp` from the user's other MCP servers. It is the operator's, and no worker's."""

import re

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json, to_json
from hermit.model.settings.profile import Profile

_OURS = re.compile(r"\b(?:hermit(?:-board)?(?:\[[\w,]*\])?|invoke|inv)\s+mcp\b")


def _is_ours(server: object) -> bool:
    words = [server.get("command"), server.get("args")] if isinstance(server, dict) else []
    flat = (word for each in words for word in (each if isinstance(each, list) else [each]))
    return _OURS.search(" ".join(map(str, flat))) is not None


def for_a_worker(inherited: Json, profile: Profile) -> Json:
    for name, server in profile.mcp_servers.items():
        if _is_ours(to_json(server)):
            raise Refusal(
                f"the MCP server {name} is the operator's own; remove it from the profile"
            )
    return {name: server for name, server in inherited.items() if not _is_ours(server)}
