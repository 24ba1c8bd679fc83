"""Publishes a page by calling a tool of one of the user's MCP servers."""

import os
from collections.abc import Mapping
from string import Template
from typing import Any

from hermit.agents.claude import command_line
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json, to_json
from hermit.model.settings.profile import Inherited, Profile, WorkerKind
from hermit.model.settings.publishing import Backend
from hermit.model.text import one_line
from hermit.store.extras import require_extra
from hermit.system.network import proxy_variables


def call_tool(backend: Backend, arguments: Json, env: Mapping[str, str], timeout: float) -> None:
    require_extra("mcp")
    import anyio

    server = _server_of(backend, env)

    async def call() -> str | None:
        with anyio.fail_after(timeout):
            return await _call(server, backend.tool or "", arguments, env)

    try:
        complaint = anyio.run(call)
    except Exception as error:  # the SDK wraps whatever its transport raises
        complaint = _cause_of(error)
    if complaint:
        raise Refusal(f"the tool {backend.tool} failed: {one_line(complaint, 300)}")


def _server_of(backend: Backend, env: Mapping[str, str]) -> Json:
    if backend.mcp_server:
        return to_json(backend.mcp_server)
    known = command_line.mcp_servers(
        Profile(kind=WorkerKind.CLAUDE, inherit=(Inherited.MCP_SERVERS,)), env
    )
    if not isinstance(found := known.get(backend.server or ""), dict):
        raise Refusal(f"Claude Code has no MCP server {backend.server}; see `claude mcp list`")
    return found


async def _call(server: Json, tool: str, arguments: Json, env: Mapping[str, str]) -> str | None:
    """Call the tool, and return its error message, or None if it succeeded."""
    from mcp import Client, types

    with open(os.devnull, "w", encoding="utf-8") as nowhere:
        async with Client(_transport(server, env, nowhere)) as client:
            result = await client.call_tool(tool, arguments)
    texts = [each.text for each in result.content if isinstance(each, types.TextContent)]
    return (" ".join(texts) or "it gave no reason") if result.is_error else None


def _transport(server: Json, env: Mapping[str, str], errors: Any) -> Any:
    from mcp import StdioServerParameters, stdio_client
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared._httpx_utils import create_mcp_http_client

    def filled(values: Mapping[str, str]) -> dict[str, str]:
        return {name: Template(text).safe_substitute(env) for name, text in values.items()}

    if url := server.get("url"):
        headers = filled(server.get("headers", {}))
        if server.get("type") == "sse":
            return sse_client(url, headers)
        return streamable_http_client(url, http_client=create_mcp_http_client(headers))
    variables = proxy_variables() | filled(server.get("env", {}))
    program = StdioServerParameters(
        command=server["command"], args=server.get("args", []), env=variables
    )
    return stdio_client(program, errors)


def _cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
