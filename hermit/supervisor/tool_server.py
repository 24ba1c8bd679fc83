"""An MCP server on standard input and output that offers an agent the board's tools.

The MCP SDK takes over a second to import, and the part of the protocol used here is small.
"""

import json
import sys
import threading

from hermit import __version__
from hermit.model.fields.field_types import Json
from hermit.supervisor.client import ask

_PROTOCOLS = ("2025-06-18", "2025-03-26", "2024-11-05")
_INSTRUCTIONS = "The tools of the Hermit board that you work for. Your brief says how to end."
_PARSE_ERROR, _NO_SUCH_METHOD, _INVALID_PARAMS, _INTERNAL_ERROR = -32700, -32601, -32602, -32603


class ToolServer:
    """Answers the messages of one MCP client.

    Tool calls go to the supervisor one at a time, in the order in which they came, but none waits
    for a cancelled one. Each has a thread of its own, so that a ping or a cancellation is read
    meanwhile.
    """

    def __init__(self, address: str) -> None:
        self._address = address  # of the supervisor's socket
        self._calls: list[Json] = []  # neither answered nor cancelled; the first is running
        self._changed = threading.Condition()  # guards `_calls` and standard output

    def receive(self, line: bytes) -> None:
        """Act on one message from the client."""
        try:
            message = dict(json.loads(line))
        except (ValueError, TypeError, RecursionError):
            return self._send(_error(None, _PARSE_ERROR, "not a JSON object"))
        method, params = message.get("method"), message.get("params") or {}
        if "id" not in message:
            if method == "notifications/cancelled" and isinstance(params, dict):
                self._cancel(params.get("requestId"))
        elif not isinstance(params, dict):
            self._send(_error(message["id"], _INVALID_PARAMS, "params must be an object"))
        elif method in ("tools/list", "tools/call"):
            with self._changed:
                self._calls.append(message)
            threading.Thread(target=self._call, args=(message,), daemon=True).start()
        else:
            self._send(_response(self._address, message))
        return None

    def wait_for_calls(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._calls)

    def _cancel(self, request_id: object) -> None:
        """Drop a call, so that it gets no answer and holds up no other.

        One that has reached the supervisor is still carried out, since a change to the board is
        never left half made.
        """
        with self._changed:
            self._calls = [each for each in self._calls if each["id"] != request_id]
            self._changed.notify_all()

    def _call(self, request: Json) -> None:
        def place() -> int | None:
            return next((n for n, each in enumerate(self._calls) if each is request), None)

        with self._changed:
            self._changed.wait_for(lambda: place() in (0, None))
            if place() is None:
                return
        response = _response(self._address, request)
        with self._changed:
            if place() is not None:
                del self._calls[0]
                self._changed.notify_all()
                self._send(response)

    def _send(self, response: Json) -> None:
        with self._changed:
            print(json.dumps({"jsonrpc": "2.0", **response}), flush=True)


def main() -> None:
    """Answer MCP requests, passing tool calls to the supervisor whose socket is the argument."""
    server = ToolServer(sys.argv[1])
    for line in sys.stdin.buffer:
        if line.strip():
            server.receive(line)
    server.wait_for_calls()


def _response(address: str, request: Json) -> Json:
    try:
        result = _result(address, request.get("method"), request.get("params") or {})
    except Exception as error:  # a call that got no response would hold up all later ones
        return _error(request["id"], _INTERNAL_ERROR, type(error).__name__)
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
