"""Keeps a connection to Discord's gateway open, and resumes its session after a disconnect.

discord.py implements the protocol, but its reconnect loop is not used. That loop falls back on
Discord's public address, reconnects without a pause, and forgets the session when it fails.
"""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NoReturn

import aiohttp
from discord import ConnectionClosed
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from hermit.channels.discord.rest import REFUSED_TOKEN, DiscordRest, Payload
from hermit.channels.transport import BadToken, TransportError, Unavailable, Undeliverable

SECONDS_BETWEEN_CONNECTIONS = 1.0
SECONDS_BETWEEN_SESSIONS = 5.0  # Discord's limit
_SPARE_SESSIONS = 10  # Discord revokes the token of a bot that uses up the day's thousand
_TRIES = 3
_SESSION_IS_OVER = (4007, 4009)


class Gateway:
    """The websocket over which Discord sends the bot its events."""

    def __init__(
        self, rest: DiscordRest, handlers: Mapping[str, Callable[[Payload], None]]
    ) -> None:
        """Prepare to call `handlers`, which are keyed by the name of the event.

        A READY event means a new session, in which earlier events will not be replayed.
        """
        self._rest, self._handlers = rest, handlers
        self._session: str | None = None
        self._sequence: int | None = None
        self._resume_at: URL | None = None
        self._next_connection = self._next_session = 0.0

    async def run(self) -> NoReturn:
        """Receive events and reconnect as needed, until a `TransportError` ends it."""
        failed_tries = 0
        while failed_tries < _TRIES:
            before = self._session, self._sequence
            try:
                await self._read(await self._connect())
            except ReconnectWebSocket:
                pass
            except ConnectionClosed as closed:
                raise _error_for_close_code(closed.code) from None
            has_progressed = self._session and (self._session, self._sequence) != before
            failed_tries = 0 if has_progressed else failed_tries + 1
        raise Unavailable("Discord's gateway keeps hanging up; wait for it, or check the network")

    async def _connect(self) -> DiscordWebSocket:
        earliest = max(self._next_connection, 0 if self._session else self._next_session)
        await asyncio.sleep(earliest - time.monotonic())
        self._next_connection = time.monotonic() + SECONDS_BETWEEN_CONNECTIONS
        # If the session's own address fails, the next try asks for another.
        address, self._resume_at = self._resume_at, None
        address = address or await self._ask_for_address()
        if not self._session:
            await self._rest.update_intents()
        client = await self._rest.client()
        async with self._rest.translating_errors():
            socket = await DiscordWebSocket.from_client(
                client,
                initial=True,  # or it sleeps
                gateway=address,
                resume=bool(self._session),
                session=self._session,
                sequence=self._sequence,
            )
        if not self._session:
            self._next_session = time.monotonic() + SECONDS_BETWEEN_SESSIONS
        # Handle events directly and in order, bypassing the library's caches and per-event tasks.
        socket._discord_parsers = dict(self._handlers)
        return socket

    async def _ask_for_address(self) -> URL:
        try:
            answer = await self._rest.request(self._rest.route("GET", "/gateway/bot"))
            address, limit = URL(answer["url"]), answer["session_start_limit"]
        except (Undeliverable, KeyError, ValueError):
            address = URL()
        if not address.host:
            raise BadToken("the server names no gateway; check channels.discord.api_url")
        if not self._session and limit["remaining"] <= _SPARE_SESSIONS:
            raise Unavailable(
                "the bot has nearly used up Discord's logins for a day; "
                "stop any other program that has its token",
                limit["reset_after"] / 1000,
            )
        return address

    async def _read(self, socket: DiscordWebSocket) -> NoReturn:
        try:
            async with self._rest.translating_errors(patience=None):
                while True:
                    await socket.poll_event()
        finally:
            if socket.session_id and socket.socket.close_code not in _SESSION_IS_OVER:
                self._session, self._sequence = socket.session_id, socket.sequence
                self._resume_at = socket.gateway
            else:
                self._session = self._sequence = None
            with suppress(OSError, aiohttp.ClientError):
                async with asyncio.timeout(1):
                    await socket.close()  # with a code that leaves the session open


def _error_for_close_code(code: int) -> TransportError:
    if code == 4004:
        return BadToken(REFUSED_TOKEN)
    if code == 4011:
        return BadToken("this Discord bot is in too many servers; make one for Hermit alone")
    if 4010 <= code <= 4014:
        return BadToken(f"Discord's gateway refuses this client (code {code}); upgrade Hermit")
    return Unavailable(f"Discord's gateway hung up (code {code}); wait for it")
