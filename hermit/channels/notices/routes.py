"""The routes by which a notice can reach the operator: a chat, a push service or the desktop."""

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
_LONGEST_BACKOFF = 60.0
_BAD_TOKEN_BACKOFF = 300.0


class RouteHealth:
    """The back-off state of one route: when to retry it, and whether it counts as down."""

    def __init__(self) -> None:
        self.until = 0.0  # when the back-off ends, by the monotonic clock
        self.is_down = False  # it has failed for so long that the next route should be tried
        self._failures = 0

    def fail(self, error: TransportError) -> None:
        """Record a failure, and back off for as long as the service asks, or exponentially."""
        retry_after = error.retry_after if isinstance(error, Unavailable) else None
        self._failures += retry_after is None
        delay = backoff(self._failures, first=2.0, longest=_LONGEST_BACKOFF)
        wait = delay if retry_after is None else retry_after
        if isinstance(error, BadToken):
            wait = _BAD_TOKEN_BACKOFF
        self.until = time.monotonic() + wait
        self.is_down = self._failures >= _FAILURES_BEFORE_FALLBACK or wait > _LONGEST_BACKOFF

    def succeed(self) -> None:
        """Reset the back-off after a success."""
        self.until, self.is_down, self._failures = 0.0, False, 0


class Route:
    """The base class for one way of delivering notices, with a back-off of its own."""

    name: str
    in_chat = False
    has_buttons = False

    def __init__(self, home: Home, settings: ResolvedChannels) -> None:
        self._home, self._settings = home, settings
        self.backoff = RouteHealth()

    async def send(self, batch: Sequence[Notice], message: OutgoingMessage) -> None:
        """Deliver `message`, which was composed from `batch`, or raise a `TransportError`."""
        raise NotImplementedError

    async def close(self) -> None:
        """Close the route's connection, if it keeps one."""


class ChatRoute(Route):
    """Delivers notices through a chat service."""

    in_chat = True

    def __init__(self, home: Home, settings: ResolvedChannels, service: ChatService) -> None:
        super().__init__(home, settings)
        self.name = self.service = service
        self.has_buttons = service.has_buttons
        self.bot_name = ""
        self._transport: ChatTransport | None = None
        self._opening = asyncio.Lock()
        self._pieces_sent: dict[tuple[str, ...], int] = {}  # by the ids of a batch's notices

    async def transport(self) -> ChatTransport:
        """Return the bot's transport, logging in first if necessary."""
        async with self._opening:
            self._transport = self._transport or self._settings.make_transport(
                self._home, self.service
            )
            self.bot_name = self.bot_name or await self._transport.open()
            return self._transport

    def require_login(self) -> None:
        """Make the next use of the transport log in again."""
        self.bot_name = ""

    async def send(self, batch: Sequence[Notice], message: OutgoingMessage) -> None:
        """Send a message, in pieces if it is long. A retry goes on with the piece that failed."""
        to = batch[0].to
        place = ChatDestination.named(to) if to else self._settings.notice_chat(self.service)
        if place is None:
            fix = f"hermit channel.setup {self.service}"
            raise BadToken(f"it has no allowed_users, so nobody to write to; {fix}")
        transport, ids = await self.transport(), tuple(notice.id for notice in batch)
        pieces = _pieces(transport, message)
        number = self._pieces_sent.get(ids, 0)
        while number < len(pieces):
            try:
                sent = await transport.send(place.address, pieces[number])
            except Undeliverable:
                if pieces[number].attachment is None:
                    raise
                pieces[number:] = _pieces(transport, pieces[number].without_attachment())
                continue
            self._pieces_sent[ids] = number = number + 1
            if len(batch) == 1:
                threads.remember(self._home, self.service, sent, batch[0])
        self._pieces_sent.pop(ids, None)

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()


def _pieces(transport: ChatTransport, message: OutgoingMessage) -> list[OutgoingMessage]:
    """Split a message into pieces that fit. The last one has its buttons and its file."""
    *first, last = transport.split(message.text)
    return [*(OutgoingMessage(text=text) for text in first), replace(message, text=last)]


class PushRoute(Route):
    """Delivers notices to the push addresses in the config."""

    name = "push"

    async def send(self, batch: Sequence[Notice], message: OutgoingMessage) -> None:
        require_extra(self.name)
        settings = self._settings
        urls, title = (
            list(map(settings.expand_secrets, settings.push_urls)),
            settings.config.agent_name,
        )
        await asyncio.to_thread(partial(push.send, urls, title, message.text, message.attachment))


class DesktopRoute(Route):
    """Shows notices as notifications on this machine's screen."""

    name = "desktop"

    async def send(self, batch: Sequence[Notice], message: OutgoingMessage) -> None:
        title = self._settings.config.agent_name
        await asyncio.to_thread(push.send_to_desktop, title, message.without_attachment().text)


def routes_of(home: Home, settings: ResolvedChannels) -> list[Route]:
    """Return the routes that a home has set up, in the order in which they are tried."""
    chats: list[Route] = [ChatRoute(home, settings, each) for each in settings.channels.bots]
    pushes: list[Route] = [PushRoute(home, settings)] if settings.push_urls else []
    pushes += [DesktopRoute(home, settings)] if settings.uses_desktop else []
    return [*pushes, *chats] if settings.channels.primary is Primary.PUSH else [*chats, *pushes]
