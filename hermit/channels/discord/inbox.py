"""Passing on what people say on Discord, in order, with what was said while nobody listened."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from discord.utils import time_snowflake

from hermit.channels.discord.gateway import Gateway
from hermit.channels.discord.messages import chat_of, heard_message, heard_press
from hermit.channels.discord.rest import DiscordRest, Payload
from hermit.channels.discord.saved_state import DiscordState
from hermit.channels.transport import (
    ChatAddress,
    Hear,
    IncomingMessage,
    TransportError,
    Undeliverable,
)

_log = logging.getLogger(__name__)
_Step = Callable[[Hear], Awaitable[None]]
_PAGE = 100
_BUTTON_PRESS = 3  # a type of interaction
_ACKNOWLEDGED = 6  # a type of answer to one, which shows nothing


class DiscordInbox:
    def __init__(self, rest: DiscordRest, memory: DiscordState, users: Sequence[str]) -> None:
        self._rest, self._memory, self._users = rest, memory, users
        self._began = time_snowflake(datetime.now(UTC), high=True)  # an id is also a time
        # It outlives a failure of `listen`, since a resumed session does not repeat it.
        self._backlog: deque[_Step] = deque()
        self._stirred = asyncio.Event()
        self._caught_up_on: set[int] = set()  # ids that may also be in the backlog
        self._acknowledgements: set[asyncio.Task[None]] = set()
        handlers = {
            "READY": lambda _: self._queue(self._catch_up),
            "MESSAGE_CREATE": self._on_message,
            "INTERACTION_CREATE": self._on_interaction,
        }
        self._gateway = Gateway(rest, handlers)

    def follow(self, chat: ChatAddress) -> None:
        """Catch up on it from now on. Its older history is left alone."""
        self._memory.follow(chat, self._began)

    async def listen(self, hear: Hear) -> None:
        for user in self._users:
            self.follow(ChatAddress(user, is_user=True))
        # A task of its own, so that a slow `hear` delays no acknowledgement.
        reading = asyncio.create_task(self._gateway.run())
        reading.add_done_callback(lambda _: self._stirred.set())
        try:
            while self._backlog or not reading.done():
                if self._backlog:
                    await self._backlog[0](hear)
                    self._backlog.popleft()
                else:
                    await self._stirred.wait()
                    self._stirred.clear()
            reading.result()
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    async def close(self) -> None:
        for task in self._acknowledgements:
            task.cancel()
        await asyncio.gather(*self._acknowledgements, return_exceptions=True)

    def _queue(self, step: _Step) -> None:
        self._backlog.append(step)
        self._stirred.set()

    def _on_message(self, message: Payload) -> None:
        chat = chat_of(message, message["author"])
        self._queue_event(message["id"], partial(self._pass_message, message, chat))

    def _on_interaction(self, interaction: Payload) -> None:
        if interaction["type"] != _BUTTON_PRESS:
            return
        press = heard_press(interaction)
        self._memory.presses[press.id] = press
        self._memory.save()
        task = asyncio.create_task(self._acknowledge(interaction))
        self._acknowledgements.add(task)
        task.add_done_callback(self._acknowledgements.discard)
        self._queue_event(press.id, partial(self._pass_press, press))

    def _queue_event(self, id: str, step: _Step) -> None:
        async def unless_caught_up_on(hear: Hear) -> None:
            if int(id) in self._caught_up_on:
                self._caught_up_on.remove(int(id))
            else:
                await step(hear)

        self._queue(unless_caught_up_on)

    async def _acknowledge(self, interaction: Payload) -> None:
        # Under these names, the library lets no press wait for another's rate limit.
        path = "/interactions/{webhook_id}/{webhook_token}/callback"
        names = {"webhook_id": interaction["id"], "webhook_token": interaction["token"]}
        with suppress(TransportError):  # too late for a replayed press, which counts all the same
            route = self._rest.route("POST", path, **names)
            await self._rest.request(route, json={"type": _ACKNOWLEDGED})

    async def _pass_press(self, press: IncomingMessage, hear: Hear) -> None:
        await hear(press)
        self._memory.presses.pop(press.id, None)
        self._memory.save()

    async def _pass_message(self, message: Payload, chat: ChatAddress, hear: Hear) -> None:
        id = int(message["id"])
        if heard := heard_message(message, chat, self._rest.bot["id"]):
            if str(heard.user) in self._users:
                self._memory.follow(chat, id - 1)
            await hear(heard)
        if chat in self._memory.read_up_to:
            self._memory.read_up_to[chat] = id
            if heard:  # a server's chatter is not worth a write
                self._memory.save()

    async def _catch_up(self, hear: Hear) -> None:
        missed = await self._unread()
        if missed:
            # Chats are read in turn. One read early may since have got a message that comes first.
            newest = max(missed)
            missed = {id: step for id, step in (await self._unread()).items() if id <= newest}
        for id in sorted(missed):
            await missed[id](hear)
        self._caught_up_on = set(missed)
        self._memory.save()

    async def _unread(self) -> dict[int, _Step]:
        unread: dict[int, _Step] = {}
        for press in self._memory.presses.values():
            unread[int(press.id)] = partial(self._pass_press, press)
        for chat, last in list(self._memory.read_up_to.items()):
            if chat.is_user and chat.id not in self._users:
                continue
            try:
                for message in await self._history(chat, last):
                    unread[int(message["id"])] = partial(self._pass_message, message, chat)
            except Undeliverable as error:  # one chat that is gone must not silence the others
                _log.warning("cannot read what was missed in the chat %s: %s", chat.id, error)
        return unread

    async def _history(self, chat: ChatAddress, after: int) -> list[Payload]:
        channel = await self._rest.channel_of(chat)
        route = self._rest.route("GET", "/channels/{channel_id}/messages", channel_id=channel)
        messages: list[Payload] = []
        while True:
            page = await self._rest.request(route, params={"after": after, "limit": _PAGE})
            messages += page
            if len(page) < _PAGE:
                return messages
            after = max(int(message["id"]) for message in page)
