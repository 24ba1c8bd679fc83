"""The chat transport for Discord. Importing it imports discord.py, a slow-loading extra."""

import asyncio
import io
import json
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from discord import File

from hermit.channels.discord import messages
from hermit.channels.discord.inbox import DiscordInbox
from hermit.channels.discord.rest import DiscordRest
from hermit.channels.discord.saved_state import DiscordState
from hermit.channels.incoming_files import download_url
from hermit.channels.transport import ChatAddress, IncomingFile, MessageHandler, OutgoingMessage


class DiscordTransport:
    """The `ChatTransport` that sends and receives messages as a Discord bot."""

    def __init__(
        self, token: str, api_url: str | None, state_file: Path, users: Sequence[str]
    ) -> None:
        """Prepare a bot that catches up on missed messages in its private chats with `users`.

        Live messages from other users are passed on too.
        """
        self._rest = DiscordRest(token, api_url)
        self._inbox = DiscordInbox(self._rest, DiscordState(state_file), users)
        # The nonces of sends that failed, but may have arrived. A retry uses the same nonce, which
        # Discord remembers for some minutes.
        self._nonces: dict[int, str] = {}

    async def open(self) -> str:
        await self._rest.log_in()
        return str(self._rest.bot["username"])

    async def listen(self, on_message: MessageHandler) -> None:
        await self._inbox.listen(on_message)

    def split(self, text: str) -> list[str]:
        return messages.split(text)

    async def send(self, to: ChatAddress, message: OutgoingMessage) -> str:
        channel = await self._rest.channel_of(to)
        if not to.is_user:  # so that an answer to it is not missed
            self._inbox.follow(to)
        route = self._rest.route("POST", "/channels/{channel_id}/messages", channel_id=channel)
        key = hash((to, message))
        nonce = self._nonces.pop(key, None) or secrets.token_hex(12)
        try:
            sent = await self._rest.request(route, **_body(message, nonce))
        except BaseException:
            self._nonces[key] = nonce
            raise
        return str(sent["id"])

    async def download(self, file: IncomingFile) -> bytes:
        return await asyncio.to_thread(download_url, file.source)

    async def hearing_problem(self, chat: ChatAddress) -> str | None:
        """Return None: the bot learns of each reply that Discord hides, and answers it."""
        return None

    async def typing(self, to: ChatAddress) -> None:
        channel = await self._rest.channel_of(to)
        route = self._rest.route("POST", "/channels/{channel_id}/typing", channel_id=channel)
        await self._rest.request(route)

    async def close(self) -> None:
        await self._inbox.close()
        await self._rest.close()


def _body(message: OutgoingMessage, nonce: str) -> dict[str, Any]:
    payload = messages.payload_of(message, nonce)
    if not message.attachment:
        return {"json": payload}
    name = "".join(
        each if each.isalnum() or each in ".-" else "_" for each in message.attachment.name
    )
    file = File(io.BytesIO(message.attachment.data), name)
    payload["attachments"] = [file.to_dict(0)]
    form = [
        {"name": "payload_json", "value": json.dumps(payload)},
        {"name": "files[0]", "value": file.fp, "filename": file.filename},
    ]
    return {"files": [file], "form": form}
