"""Runs `imsg rpc`, speaks JSON-RPC with it, and translates its errors into transport errors.

The protocol is described at https://github.com/openclaw/imsg/blob/main/docs/rpc.md.
"""

import asyncio
import json
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from hermit.channels.transport import BadToken, TransportError, Unavailable, Undeliverable
from hermit.model.text import one_line

Payload = dict[str, Any]

_PATIENCE = 60.0  # seconds for an answer; a send waits until Messages has taken it
_EXIT_PATIENCE = 2.0
_LONGEST_LINE = 64 * 2**20  # bytes; a chat's history is one line
_UNKNOWN_METHOD, _INVALID_PARAMS, _PERHAPS_SENT, _NO_DATABASE = -32601, -32602, -32001, -32002
_MAY_NOT_AUTOMATE = "-1743"  # AppleScript's error number
_SETTINGS = "System Settings > Privacy & Security"
_SEE_WHY = "run `imsg chats` to see why"


class ImsgConnection:
    """A running `imsg rpc`, for one task to use. Its methods raise only `TransportError`."""

    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._notifications: deque[Payload] = deque()  # those that came ahead of an answer
        self._last_id = 0

    async def call(self, method: str, **params: object) -> Payload:
        """Call a method, and return its result."""
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        self._input.write(json.dumps(request, ensure_ascii=False).encode(errors="replace") + b"\n")
        try:
            async with asyncio.timeout(_PATIENCE):
                while "id" not in (answer := await self._read()):
                    self._notifications.append(answer)
        except TimeoutError:
            fix = "see whether the Mac's screen asks for a permission"
            raise Unavailable(f"imsg did not answer in time; {fix}") from None
        if "error" in answer:
            raise _transport_error(answer["error"])
        return dict(answer["result"])

    async def next_message(self) -> Payload:
        """Wait for the next message of a subscription."""
        notification = self._notifications.popleft() if self._notifications else await self._read()
        if (method := notification.get("method")) != "message":
            raise Unavailable(f"imsg stopped watching ({one_line(str(method), 40)}); {_SEE_WHY}")
        return dict(notification["params"]["message"])

    async def _read(self) -> Payload:
        if line := await self._output.readline():
            return dict(json.loads(line))
        raise Unavailable(f"imsg ended unexpectedly; {_SEE_WHY}")


@asynccontextmanager
async def connect() -> AsyncIterator[ImsgConnection]:
    """Run `imsg rpc` for the length of a block.

    If the block stumbles over an answer of an unexpected shape, this raises `Unavailable`.
    """
    try:
        process = await asyncio.create_subprocess_exec(
            "imsg", "rpc", stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=_LONGEST_LINE
        )
    except OSError as error:
        fix = "on a Mac, run `brew install steipete/tap/imsg`, and have it on the watcher's PATH"
        raise BadToken(f"the program imsg does not start ({error.strerror}); {fix}") from None
    try:
        yield ImsgConnection(process)
    except (KeyError, TypeError, ValueError) as error:
        cause = f"imsg answers in a form that Hermit does not know ({type(error).__name__})"
        raise Unavailable(f"{cause}; upgrade both") from None
    finally:
        await _stop(process)


async def _stop(process: Process) -> None:
    assert process.stdin
    process.stdin.close()  # which tells imsg to exit
    try:
        await asyncio.wait_for(process.communicate(), _EXIT_PATIENCE)
    except TimeoutError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def _transport_error(error: Payload) -> TransportError:
    code, details = error["code"], str(error.get("data") or error["message"])
    if code == _NO_DATABASE or "Full Disk Access" in details:
        return BadToken(
            f"imsg cannot read the messages; under {_SETTINGS}, give Full Disk Access to the "
            "program that starts Hermit, and start that again"
        )
    if _MAY_NOT_AUTOMATE in details:
        return BadToken(
            f"imsg may not send; under {_SETTINGS} > Automation, let the program that starts "
            "Hermit control Messages"
        )
    if code == _UNKNOWN_METHOD:
        return BadToken("this imsg is too old; run `brew upgrade imsg`")
    if code == _PERHAPS_SENT:
        return Undeliverable("imsg cannot tell whether Messages sent a message; look in Messages")
    kind = Undeliverable if code == _INVALID_PARAMS else Unavailable
    return kind(f"imsg failed ({one_line(details, 200)}); check that Messages is signed in")
