"""The process that runs the channels. It is apart from the watcher, so it can never stall it."""

import asyncio
import logging
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from hermit.channels.chat.inbox import Inbox
from hermit.channels.job import lock_of
from hermit.channels.notices.outbox_sender import OutboxSender
from hermit.channels.notices.routes import ChatRoute, RouteHealth, routes_of
from hermit.channels.settings import ChatDestination, ResolvedChannels
from hermit.channels.transport import BadToken, IncomingMessage, TransportError
from hermit.model.text import one_line
from hermit.store.home import Home
from hermit.store.local import channel_errors
from hermit.store.local.chats import chats_of
from hermit.store.scan.index import Index
from hermit.store.transaction.transaction import look
from hermit.system import locks

_STEADY = 30.0  # a line that listened for this long has recovered
_TYPING_EVERY = 5.0


def main() -> None:
    """Its arguments are the home and, to deliver what is due and leave, the word `once`."""
    home = Home.at(Path(sys.argv[1]))
    logging.disable()  # the libraries log addresses, and those hold tokens
    if locks.acquire(lock_of(home), patience=10.0) is None:
        sys.exit("another process runs the channels")
    with Index(home) as index:
        settings = ResolvedChannels.of(home, look(index).board.config)
    try:
        asyncio.run(ChannelProcess(home, settings).run(once=sys.argv[2:] == ["once"]))
    except Exception as error:  # a traceback could show a token
        sys.exit(f"the channels failed: {settings.redactor.clean(one_line(repr(error)))}")


class ChannelProcess:
    def __init__(self, home: Home, settings: ResolvedChannels) -> None:
        self._home, self._settings = home, settings
        self._routes = routes_of(home, settings)
        self._chats = [route for route in self._routes if isinstance(route, ChatRoute)]
        self._sender, self._inbox = OutboxSender(home, settings, self._routes), Inbox(home)
        self._mail, self._talk = asyncio.Event(), asyncio.Event()

    async def run(self, *, once: bool) -> None:
        """It ends with its standard input, which the watcher holds."""
        jobs = [self._follow_watcher(), self._sender.run(once=once)]
        if not once:
            jobs += [self._read_mail(), self._show_typing(), *map(self._listen, self._chats)]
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
        nudged = asyncio.Event()
        os.set_blocking(0, False)
        asyncio.get_running_loop().add_reader(0, nudged.set)
        while await nudged.wait():
            nudged.clear()
            with suppress(BlockingIOError):
                if not os.read(0, 4096):
                    asyncio.get_running_loop().remove_reader(0)
                    return
                self._sender.news.set()

    async def _listen(self, route: ChatRoute) -> None:
        allowed = self._settings.channels.bots[route.service].allowed_users
        backoff, strangers = RouteHealth(), set[int]()

        async def hear(heard: IncomingMessage) -> None:
            if str(heard.user) in allowed:
                await asyncio.to_thread(self._inbox.take, route.service, heard)
                route.backoff.succeed()
                self._mail.set()
            elif heard.user not in strangers and len(strangers) < 100:
                strangers.add(heard.user)
                print(f"{route.name}: user {heard.user} is not in allowed_users", flush=True)

        while True:
            began = time.monotonic()
            try:
                line = await route.line()
                channel_errors.clear(self._home, route.name)
                await line.listen(hear)
            except TransportError as error:
                if time.monotonic() - began > _STEADY:
                    backoff.succeed()
                backoff.fail(error)
                route.lost()
                told = self._settings.redactor.clean(str(error))
                channel_errors.note(self._home, route.name, told, alert=isinstance(error, BadToken))
            await asyncio.sleep(max(backoff.until - time.monotonic(), 0.1))

    async def _read_mail(self) -> None:
        while True:
            self._mail.clear()
            await asyncio.to_thread(self._inbox.work_through)
            self._sender.news.set()
            self._talk.set()
            await self._mail.wait()

    async def _show_typing(self) -> None:
        routes = {route.service: route for route in self._chats}
        while await self._talk.wait():
            self._talk.clear()
            while places := self._being_answered():
                for place in places:
                    with suppress(TransportError, KeyError):
                        await (await routes[place.service].line()).typing(place.address)
                await asyncio.sleep(_TYPING_EVERY)

    def _being_answered(self) -> list[ChatDestination]:
        first = (said for chat in chats_of(self._home) for said in chat.waiting()[:1])
        answered = (said for said in first if said.text and not said.is_held)
        return [
            ChatDestination.named(said.origin) for said in answered if not said.is_from_terminal
        ]
