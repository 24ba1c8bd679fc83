"""Sends requests to a session's supervisor. Each request and each reply is one JSON object."""

import json
import socket

LONGEST_REQUEST = 2_000_000


def ask(address: str, request: dict[str, object]) -> tuple[bool, str]:
    """Send a request to the supervisor's socket. Return whether it succeeded, and the reply."""
    data = json.dumps(request).encode()
    if len(data) > LONGEST_REQUEST:
        return False, "the text is too long; put it in a file"
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(address)
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as stream:
                reply = json.load(stream)
    except (OSError, ValueError) as error:
        return False, f"the session's supervisor did not answer ({error}); the session may be over"
    return reply["ok"], reply["text"]


def reply(ok: bool, text: str) -> bytes:
    """Encode a supervisor's reply in the form that `ask` reads."""
    return json.dumps({"ok": ok, "text": text}).encode()
