"""Delivers the notices in the outbox. A notice is removed only once it has been delivered."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from hermit.channels.notices.composing import compose
from hermit.channels.notices.delivery import plan_delivery, split_by_hours
from hermit.channels.notices.routes import ChatRoute, DesktopRoute, Route
from hermit.channels.settings import ChatDestination, ResolvedChannels
from hermit.channels.transport import TransportError, Unavailable, Undeliverable
from hermit.model.fields.field_types import ListOf, Time, key
from hermit.model.fields.records import record
from hermit.model.notice import Notice, Topic
from hermit.model.sessions.chat_events import ChatEvent
from hermit.store.home import Home
from hermit.store.local import channel_errors, outbox, private_records
from hermit.store.local.chats import Chat
from hermit.store.transaction.transaction import clock

_AFTER_UNDELIVERABLE = 600.0
_FINISH_PATIENCE = 3.0
_TIMES_KEPT = 20
_LONGEST_SLEEP = 60.0  # the machine may have slept, or its clock been set


@record
class _SendTimes:
    """When the latest messages were sent, for the rate limit.

    This is kept on disk because, without a bot, each delivery has a process of its own.
    """

    sent_at: tuple[datetime, ...] = key(ListOf(Time()), "Not counting chat replies.", ())


class OutboxSender:
    """Sends each notice in the outbox by the first route that works."""

    def __init__(self, home: Home, settings: ResolvedChannels, routes: Sequence[Route]) -> None:
        self._home, self._settings, self._routes = home, settings, routes
        self._send_times_file = home.private / "channels" / "pace.json"
        self._sent_at = (
            private_records.load(_SendTimes, self._send_times_file) or _SendTimes()
        ).sent_at
        self._skipped_until: dict[tuple[str, str], float] = {}  # by route name and notice id
        self._sending = asyncio.Lock()
        self.wakeup = asyncio.Event()

    async def run(self, *, once: bool = False) -> None:
        """Deliver notices as they fall due.

        With `once`, return when all that is due has been delivered, or no route is left to try.
        """
        while True:
            self.wakeup.clear()
            config, now = self._settings.config, clock()
            batches, wake_at = plan_delivery(self._waiting(), config, self._sent_at, now)
            delivered = []
            for batch in batches:
                async with self._sending:
                    # A notice may have been withdrawn while the earlier ones were sent.
                    still_wanted = [each for each in batch if outbox.is_known(self._home, each)]
                    delivered.append(not still_wanted or await self._deliver(still_wanted))
            if any(delivered):
                continue
            due = split_by_hours(self._waiting(), config, now)[0]
            if once and not any(self._has_working_route(each) for each in due):
                return
            backoffs = [route.backoff.until - time.monotonic() for route in self._routes]
            waits = [seconds for seconds in backoffs if batches and seconds > 0]
            waits += [(wake_at - now).total_seconds()] if wake_at else []
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wakeup.wait(), min([*waits, _LONGEST_SLEEP]))

    async def finish_sending(self) -> None:
        """Wait briefly for a send in progress, and keep another from starting.

        Call this before cancelling `run`, or a message could arrive and still be sent again.
        """
        with suppress(TimeoutError):
            await asyncio.wait_for(self._sending.acquire(), _FINISH_PATIENCE)

    def _waiting(self) -> list[Notice]:
        return [each for each in outbox.notices(self._home) if self._routes_for(each)]

    def _routes_for(self, notice: Notice) -> list[Route]:
        wanted = ChatDestination.named(notice.to).service if notice.to else None
        return [
            route
            for route in self._routes
            if wanted in (None, route.name)
            and self._skipped_until.get((route.name, notice.id), 0.0) <= time.monotonic()
        ]

    def _has_working_route(self, notice: Notice) -> bool:
        return any(not route.backoff.is_down for route in self._routes_for(notice))

    async def _deliver(self, batch: list[Notice]) -> bool:
        """Try the routes in order, and return whether one delivered the batch.

        A route in a short back-off is waited for. Only a route that is down is replaced by the
        next.
        """
        for route in self._routes_for(batch[-1]):
            part = [each for each in batch if route in self._routes_for(each)]
            is_ready = route.backoff.until <= time.monotonic()
            if is_ready and await self._send(route, part):
                self._record_delivery(route, part)
                return True
            if not route.backoff.is_down and route in self._routes_for(batch[-1]):
                return False
        return False

    def _record_delivery(self, route: Route, batch: list[Notice]) -> None:
        if isinstance(route, DesktopRoute) and any(each.in_chat for each in self._routes):
            # The operator may be away from the screen, so the notice also goes to the chat.
            self._skip(route, batch, float("inf"))
            return
        self._add_chat_events(route, batch)
        outbox.remove(self._home, batch)
        if not batch[0].to:
            self._sent_at = (*self._sent_at, clock())[-_TIMES_KEPT:]
            private_records.save(_SendTimes(sent_at=self._sent_at), self._send_times_file)

    def _add_chat_events(self, route: Route, batch: list[Notice]) -> None:
        """Record delivered notices in their chat, for its agent and for a bare `yes`.

        The chat has recorded its own answers and replies already. An offer in a digest, or one that
        came by another route than a chat, is only news: it was not shown there in full.
        """
        own = self._settings.notice_chat(route.service) if isinstance(route, ChatRoute) else None
        chat = Chat(self._home, batch[0].to or str(own or self._settings.main_chat))
        for notice in (each for each in batch if each.offers or each.topic is not Topic.CHAT):
            is_whole = route.in_chat and len(batch) == 1
            kept = notice if is_whole else replace(notice, offers=(), on_reply=None)
            chat.add_event(ChatEvent(at=clock(), notice=kept))

    async def _send(self, route: Route, batch: list[Notice]) -> bool:
        home, redactor = self._home, self._settings.redactor
        message = await asyncio.to_thread(
            compose, home, batch, redactor, in_chat=route.in_chat, has_buttons=route.has_buttons
        )
        try:
            await route.send(batch, message)
        except TransportError as error:
            if isinstance(error, Undeliverable):
                self._skip(route, batch, _AFTER_UNDELIVERABLE)
            else:
                route.backoff.fail(error)
            lasting = not isinstance(error, Unavailable)
            channel_errors.note(home, route.name, redactor.clean(str(error)), alert=lasting)
            return False
        route.backoff.succeed()
        channel_errors.clear(home, route.name)
        return True

    def _skip(self, route: Route, batch: list[Notice], seconds: float) -> None:
        for notice in batch:
            self._skipped_until[route.name, notice.id] = time.monotonic() + seconds
