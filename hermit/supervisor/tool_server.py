"""An MCP server on standard input and output that offers an agent the board's tools.

The MCP SDK takes over a second to import, and the part of the protocol used here is small.
"""

import json
import sys

from hermit import __version__
from hermit.model.fields.field_types import Json
from hermit.supervisor.client import ask

_PROTOCOLS = ("2025-06-18", "2025-03-26", "2024-11-05")
_INSTRUCTIONS = "The tools of the Hermit board that you work for. Your brief says how to end."
_PARSE_ERROR, _NO_SUCH_METHOD, _INVALID_PARAMS = -32700, -32601, -32602


def main() -> None:
    """Answer MCP requests, passing tool calls to the supervisor whose socket is the argument."""
    for line in sys.stdin.buffer:
        if line.strip() and (response := _respond(sys.argv[1], line)):
            print(json.dumps({"jsonrpc": "2.0", **response}), flush=True)


def _respond(address: str, line: bytes) -> Json | None:
    try:
        request = dict(json.loads(line))
    except (ValueError, TypeError, RecursionError):
        return _error(None, _PARSE_ERROR, "not a JSON object")
    if "id" not in request:
        return None
    params = request.get("params") or {}
    if not isinstance(params, dict):
        return _error(request["id"], _INVALID_PARAMS, "params must be an object")
    result = _result(address, request.get("method"), params)
    if result is None:
        return _error(request["id"], _NO_SUCH_METHOD, "no such method")
    return {"id": request["id"], "result": result}


def _error(request_id: object, code: int, message: str) -> Json:
    return {"id": request_id, "error": {"code": code, "message": message}}


def _result(address: str, method: object, params: Json) -> Json | None:
    match method:
        case "initialize":
            asked = params.get("protocolVersion")
            return {
                "protocolVersion": asked if asked in _PROTOCOLS else _PROTOCOLS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "hermit", "version": __version__},
                "instructions": _INSTRUCTIONS,
            }
        case "ping":
            return {}
        case "tools/list":
            ok, text = ask(address, {"list": True})
            return {"tools": json.loads(text) if ok else []}
        case "tools/call":
            call = {"tool": params.get("name"), "arguments": params.get("arguments"), "mcp": True}
            ok, text = ask(address, call)
            return {"content": [{"type": "text", "text": text}], "isError": not ok}
    return None
