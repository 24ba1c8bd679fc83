"""The process that sends notices and receives chat messages for a home.

It is separate from the watcher, so that a slow network can never stall the watcher.
"""

import asyncio
import logging
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from hermit.channels.chat.inbox import Inbox, MissingFile
from hermit.channels.job import lock_of
from hermit.channels.notices.outbox_sender import OutboxSender
from hermit.channels.notices.routes import ChatRoute, RouteHealth, routes_of
from hermit.channels.settings import ChatDestination, ResolvedChannels
from hermit.channels.transport import (
    BadToken,
    IncomingMessage,
    MessagesDiverted,
    TransportError,
    Unavailable,
)
from hermit.model.notice import Notice, Topic
from hermit.model.text import one_line
from hermit.store.home import Home
from hermit.store.local import channel_errors, outbox
from hermit.store.local.chats import chats_of
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import clock, read_home
from hermit.system import locks

_RECOVERED_AFTER = 30.0  # seconds of listening without an error, after which the back-off resets
_TYPING_EVERY = 5.0
_DOWNLOAD_WAITS = (2.0, 5.0, 15.0)  # seconds between the tries


def main() -> None:
    """Run the channels of the home in the first argument.

    With `once` as the second argument, only deliver the notices that are due, and exit.
    """
    home = Home.at(Path(sys.argv[1]))
    logging.disable()  # the libraries log addresses, and those hold tokens
    if locks.acquire(lock_of(home), patience=10.0) is None:
        sys.exit("another process runs the channels")
    with Index(home) as index:
        settings = ResolvedChannels.of(home, read_home(index).board.config)
    try:
        asyncio.run(ChannelProcess(home, settings).run(once=sys.argv[2:] == ["once"]))
    except Exception as error:  # a traceback could show a token
        sys.exit(f"the channels failed: {settings.redactor.clean(one_line(repr(error)))}")


class ChannelProcess:
    """Runs the tasks that deliver the outbox, listen to each bot and handle the inbox."""

    def __init__(self, home: Home, settings: ResolvedChannels) -> None:
        self._home, self._settings = home, settings
        self._routes = routes_of(home, settings)
        self._chats = [route for route in self._routes if isinstance(route, ChatRoute)]
        self._sender, self._inbox = OutboxSender(home, settings, self._routes), Inbox(home)
        self._inbox_changed, self._chat_changed = asyncio.Event(), asyncio.Event()

    async def run(self, *, once: bool) -> None:
        """Run until the watcher closes standard input or, with `once`, all that is due is sent."""
        jobs = [self._follow_watcher(), self._sender.run(once=once)]
        if not once:
            jobs += [self._handle_inbox(), self._show_typing(), *map(self._listen, self._chats)]
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            await self._sender.finish_sending()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await asyncio.gather(*(each.close() for each in self._routes), return_exceptions=True)

    async def _follow_watcher(self) -> None:
        """Wake the sender whenever the watcher writes to standard input. Return at its end."""
        nudged = asyncio.Event()
        os.set_blocking(0, False)
        asyncio.get_running_loop().add_reader(0, nudged.set)
        while await nudged.wait():
            nudged.clear()
            with suppress(BlockingIOError):
                if not os.read(0, 4096):
                    asyncio.get_running_loop().remove_reader(0)
                    return
                self._sender.wakeup.set()

    async def _listen(self, route: ChatRoute) -> None:
        """Put allowed users' messages into the inbox, and reconnect with back-off on errors."""
        allowed = self._settings.channels.bots[route.service].allowed_users
        backoff, unknown_users = RouteHealth(), set[str]()

        async def on_message(incoming: IncomingMessage) -> None:
            if incoming.user in allowed:
                await asyncio.to_thread(self._inbox.add, route.service, incoming)
                route.backoff.succeed()
                self._inbox_changed.set()
            elif incoming.user not in unknown_users and len(unknown_users) < 100:
                unknown_users.add(incoming.user)
                print(f"{route.name}: user {incoming.user} is not in allowed_users", flush=True)

        while True:
            began = time.monotonic()
            try:
                transport = await route.transport()
                channel_errors.clear(self._home, route.name)
                await transport.listen(on_message)
            except TransportError as error:
                if time.monotonic() - began > _RECOVERED_AFTER:
                    backoff.succeed()
                backoff.fail(error)
                route.require_login()
                cause = self._settings.redactor.clean(str(error))
                channel_errors.note(
                    self._home, route.name, cause, alert=isinstance(error, BadToken)
                )
                if isinstance(error, MessagesDiverted):
                    self._alert_of_diversion(cause)
            await asyncio.sleep(max(backoff.until - time.monotonic(), 0.1))

    def _alert_of_diversion(self, cause: str) -> None:
        """Tell the operator, once a day, that messages may have been lost.

        Unlike a channel's other alerts, this one is not withdrawn when the channel next works.
        """
        now = clock()
        text = f"{cause}. Until then, what you send may never reach Hermit, not even `pause`."
        key = f"diverted {now:%F} {cause}"
        with suppress(OSError):
            outbox.post(self._home, Notice(at=now, topic=Topic.ALERT, text=text, key=key))

    async def _handle_inbox(self) -> None:
        while True:
            self._inbox_changed.clear()
            missing = await asyncio.to_thread(self._inbox.handle_all)
            self._sender.wakeup.set()
            self._chat_changed.set()
            await (self._fetch(missing) if missing else self._inbox_changed.wait())

    async def _fetch(self, missing: MissingFile) -> None:
        """Give the inbox a file that it waits for, or the reason why it cannot have it.

        The listeners go on meanwhile, so a slow download does not delay `pause`.
        """
        try:
            data = await self._download(missing)
            await asyncio.to_thread(self._inbox.save_file, missing, data)
        except (TransportError, OSError) as error:
            cause = self._settings.redactor.clean(one_line(str(error)))
            await asyncio.to_thread(self._inbox.give_up_on, missing, cause)

    async def _download(self, missing: MissingFile) -> bytes:
        route = next((each for each in self._chats if each.service is missing.service), None)
        if route is None:
            raise BadToken(f"{missing.service} is no longer set up")
        for wait in _DOWNLOAD_WAITS:
            with suppress(Unavailable):
                return await (await route.transport()).download(missing.file)
            await asyncio.sleep(wait)
        return await (await route.transport()).download(missing.file)

    async def _show_typing(self) -> None:
        routes = {route.service: route for route in self._chats}
        while await self._chat_changed.wait():
            self._chat_changed.clear()
            while places := self._being_answered():
                for place in places:
                    with suppress(TransportError, KeyError):
                        await (await routes[place.service].transport()).typing(place.address)
                await asyncio.sleep(_TYPING_EVERY)

    def _being_answered(self) -> list[ChatDestination]:
        """Return the chats for which an agent is writing an answer now."""
        first = (message for chat in chats_of(self._home) for message in chat.waiting()[:1])
        answered = (message for message in first if message.text and not message.is_held)
        return [
            ChatDestination.named(message.origin) for message in answered if not message.is_local
        ]
