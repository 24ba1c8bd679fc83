"""The ways to the operator, each with its own trouble and its own rest."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from hermit.channels.chat import threads
from hermit.channels.notices import push
from hermit.channels.settings import ChatDestination, ResolvedChannels, require_extra
from hermit.channels.transport import (
    BadToken,
    ChatTransport,
    OutgoingMessage,
    TransportError,
    Unavailable,
    Undeliverable,
)
from hermit.model.backoff import backoff
from hermit.model.notice import Notice
from hermit.model.settings.channels import ChatService, Primary
from hermit.store.home import Home

_FAILURES_BEFORE_FALLBACK = 3
_LONGEST_REST = 60.0
_REST_AFTER_REFUSAL = 300.0


class RouteHealth:
    def __init__(self) -> None:
        self.until = 0.0  # by the monotonic clock
        self.is_down = False  # for so long that another way should be tried
        self._failures = 0

    def fail(self, error: TransportError) -> None:
        asked = error.retry_after if isinstance(error, Unavailable) else None
        self._failures += asked is None
        delay = backoff(self._failures, first=2.0, longest=_LONGEST_REST)
        rest = delay if asked is None else asked
        if isinstance(error, BadToken):
            rest = _REST_AFTER_REFUSAL
        self.until = time.monotonic() + rest
        self.is_down = self._failures >= _FAILURES_BEFORE_FALLBACK or rest > _LONGEST_REST

    def succeed(self) -> None:
        self.until, self.is_down, self._failures = 0.0, False, 0


class Route:
    name: str
    in_chat = False

    def __init__(self, home: Home, settings: ResolvedChannels) -> None:
        self._home, self._settings = home, settings
        self.backoff = RouteHealth()

    async def send(self, parcel: Sequence[Notice], message: OutgoingMessage) -> None:
        raise NotImplementedError

    async def close(self) -> None:
        """Most hold nothing."""


class ChatRoute(Route):
    in_chat = True

    def __init__(self, home: Home, settings: ResolvedChannels, service: ChatService) -> None:
        super().__init__(home, settings)
        self.name = self.service = service
        self.bot_name = ""
        self._line: ChatTransport | None = None
        self._opening = asyncio.Lock()
        self._pieces_sent: dict[tuple[str, ...], int] = {}  # by parcel

    async def line(self) -> ChatTransport:
        async with self._opening:
            self._line = self._line or self._settings.line(self._home, self.service)
            self.bot_name = self.bot_name or await self._line.open()
            return self._line

    def lost(self) -> None:
        """Log in again before the next use."""
        self.bot_name = ""

    async def send(self, parcel: Sequence[Notice], message: OutgoingMessage) -> None:
        """After a failure it goes on with the piece that failed."""
        to = parcel[0].to
        place = ChatDestination.named(to) if to else self._settings.home_chat(self.service)
        if place is None:
            fix = f"hermit channel.setup {self.service}"
            raise BadToken(f"it has no allowed_users, so nobody to write to; {fix}")
        line, ids = await self.line(), tuple(notice.id for notice in parcel)
        *first, last = line.split(message.text)
        pieces = [*(OutgoingMessage(text=text) for text in first), replace(message, text=last)]
        for number in range(self._pieces_sent.get(ids, 0), len(pieces)):
            try:
                sent = await line.send(place.address, pieces[number])
            except Undeliverable:
                if pieces[number].attachment is None:
                    raise
                sent = await line.send(place.address, replace(pieces[number], attachment=None))
            self._pieces_sent[ids] = number + 1
            if len(parcel) == 1:
                threads.remember(self._home, self.service, sent, parcel[0])
        self._pieces_sent.pop(ids, None)

    async def close(self) -> None:
        if self._line:
            await self._line.close()


class PushRoute(Route):
    name = "push"

    async def send(self, parcel: Sequence[Notice], message: OutgoingMessage) -> None:
        require_extra(self.name)
        settings = self._settings
        urls, title = list(map(settings.filled, settings.push_urls)), settings.config.agent_name
        await asyncio.to_thread(partial(push.send, urls, title, message.text, message.attachment))


class DesktopRoute(Route):
    name = "desktop"

    async def send(self, parcel: Sequence[Notice], message: OutgoingMessage) -> None:
        title = self._settings.config.agent_name
        await asyncio.to_thread(push.send_to_desktop, title, message.text)


def routes_of(home: Home, settings: ResolvedChannels) -> list[Route]:
    """In the order in which they are tried."""
    chats: list[Route] = [ChatRoute(home, settings, each) for each in settings.channels.bots]
    pushes: list[Route] = [PushRoute(home, settings)] if settings.push_urls else []
    pushes += [DesktopRoute(home, settings)] if settings.uses_desktop else []
    return [*pushes, *chats] if settings.channels.primary is Primary.PUSH else [*chats, *pushes]
