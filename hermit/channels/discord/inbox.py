"""Receives Discord messages in order, including those sent while Hermit was not connected."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from discord.utils import time_snowflake

from hermit.channels.discord.gateway import Gateway
from hermit.channels.discord.messages import (
    chat_of,
    incoming_edit,
    incoming_message,
    incoming_press,
)
from hermit.channels.discord.rest import DiscordRest, Payload
from hermit.channels.discord.saved_state import DiscordState
from hermit.channels.transport import (
    ChatAddress,
    IncomingMessage,
    MessageHandler,
    TransportError,
    Undeliverable,
)

_log = logging.getLogger(__name__)
_Step = Callable[[MessageHandler], Awaitable[None]]
_PAGE = 100
_BUTTON_PRESS = 3  # a type of interaction
_ACKNOWLEDGED = 6  # a type of answer to one, which shows nothing


class DiscordInbox:
    """Passes on live events from the gateway, and reads missed messages from the chats' history."""

    def __init__(self, rest: DiscordRest, state: DiscordState, users: Sequence[str]) -> None:
        self._rest, self._state, self._users = rest, state, users
        self._began = time_snowflake(datetime.now(UTC), high=True)  # an id is also a time
        # The backlog outlives a failure of `listen`: a resumed session does not repeat its events.
        self._backlog: deque[_Step] = deque()
        self._wakeup = asyncio.Event()
        self._caught_up_on: set[int] = set()  # ids that may also be in the backlog
        self._acknowledgements: set[asyncio.Task[None]] = set()
        handlers = {
            "READY": lambda _: self._queue(self._catch_up),
            "MESSAGE_CREATE": self._on_message,
            "MESSAGE_UPDATE": self._on_edit,
            "INTERACTION_CREATE": self._on_interaction,
        }
        self._gateway = Gateway(rest, handlers)

    def follow(self, chat: ChatAddress) -> None:
        """Include a chat when catching up on missed messages, but not its history from before."""
        self._state.follow(chat, self._began)

    async def listen(self, on_message: MessageHandler) -> None:
        """Call `on_message` with each message and button press, until cancelled or disconnected."""
        for user in self._users:
            self.follow(ChatAddress(user, is_user=True))
        # A task of its own, so that a slow `on_message` delays no acknowledgement.
        reading = asyncio.create_task(self._gateway.run())
        reading.add_done_callback(lambda _: self._wakeup.set())
        try:
            while self._backlog or not reading.done():
                if self._backlog:
                    await self._backlog[0](on_message)
                    self._backlog.popleft()
                else:
                    await self._wakeup.wait()
                    self._wakeup.clear()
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
        self._wakeup.set()

    def _on_message(self, message: Payload) -> None:
        chat = chat_of(message, message["author"])
        self._queue_event(message["id"], partial(self._pass_message, message, chat))

    def _on_edit(self, message: Payload) -> None:
        if edit := incoming_edit(message, self._rest.bot["id"]):
            self._queue(lambda on_message: on_message(edit))

    def _on_interaction(self, interaction: Payload) -> None:
        if interaction["type"] != _BUTTON_PRESS:
            return
        press = incoming_press(interaction)
        self._state.presses[press.id] = press
        self._state.save()
        task = asyncio.create_task(self._acknowledge(interaction))
        self._acknowledgements.add(task)
        task.add_done_callback(self._acknowledgements.discard)
        self._queue_event(press.id, partial(self._pass_press, press))

    def _queue_event(self, id: str, step: _Step) -> None:
        async def unless_caught_up_on(on_message: MessageHandler) -> None:
            if int(id) in self._caught_up_on:
                self._caught_up_on.remove(int(id))
            else:
                await step(on_message)

        self._queue(unless_caught_up_on)

    async def _acknowledge(self, interaction: Payload) -> None:
        # With these parameter names, the library gives each press a rate limit of its own.
        path = "/interactions/{webhook_id}/{webhook_token}/callback"
        names = {"webhook_id": interaction["id"], "webhook_token": interaction["token"]}
        with suppress(TransportError):  # fails for a replayed press, which still counts
            route = self._rest.route("POST", path, **names)
            await self._rest.request(route, json={"type": _ACKNOWLEDGED})

    async def _pass_press(self, press: IncomingMessage, on_message: MessageHandler) -> None:
        await on_message(press)
        self._state.presses.pop(press.id, None)
        self._state.save()

    async def _pass_message(
        self, message: Payload, chat: ChatAddress, on_message: MessageHandler
    ) -> None:
        id = int(message["id"])
        if incoming := incoming_message(message, chat, self._rest.bot["id"]):
            if incoming.user in self._users:
                self._state.follow(chat, id - 1)
            await on_message(incoming)
        if chat in self._state.read_up_to:
            self._state.read_up_to[chat] = id
            if incoming:  # messages that are not for the bot are not worth a write
                self._state.save()

    async def _catch_up(self, on_message: MessageHandler) -> None:
        """Pass on, oldest first, what arrived while there was no gateway session."""
        missed = await self._unread()
        if missed:
            # Chats are read in turn. One read early may since have got a message that comes first.
            newest = max(missed)
            missed = {id: step for id, step in (await self._unread()).items() if id <= newest}
        for id in sorted(missed):
            await missed[id](on_message)
        self._caught_up_on = set(missed)
        self._state.save()

    async def _unread(self) -> dict[int, _Step]:
        unread: dict[int, _Step] = {}
        for press in self._state.presses.values():
            unread[int(press.id)] = partial(self._pass_press, press)
        for chat, last in list(self._state.read_up_to.items()):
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
