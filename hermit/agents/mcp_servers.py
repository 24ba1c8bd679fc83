"""Filters and expands the configs of MCP servers, in the same way for every agent's CLI."""

import re
from collections.abc import Mapping

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json, to_json
from hermit.model.settings.profile import Profile

_OURS = re.compile(r"\b(?:hermit(?:-board)?(?:\[[\w,]*\])?|invoke|inv)\s+mcp\b")


def _is_ours(server: object) -> bool:
    """Return whether an MCP server's command is `hermit mcp`."""
    words = [server.get("command"), server.get("args")] if isinstance(server, dict) else []
    flat = (word for each in words for word in (each if isinstance(each, list) else [each]))
    return _OURS.search(" ".join(map(str, flat))) is not None


def for_a_worker(inherited: Json, profile: Profile) -> Json:
    """Return the inherited servers without `hermit mcp`, which has the operator's rights.

    Raises `Refusal` if the profile itself names that server.
    """
    for name, server in profile.mcp_servers.items():
        if _is_ours(to_json(server)):
            raise Refusal(
                f"the MCP server {name} is the operator's own; remove it from the profile"
            )
    return {name: server for name, server in inherited.items() if not _is_ours(server)}


def expanded(text: str, env: Mapping[str, str]) -> str:
    """Return the text with each `${NAME}` replaced by that variable's value, if it is set."""
    return re.sub(r"\$\{(\w+)\}", lambda name: env.get(name[1], name[0]), text)
