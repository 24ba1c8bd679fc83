"""Carrying the outbox to the operator. A notice leaves it only once it is delivered."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from hermit.channels.notices.composing import compose
from hermit.channels.notices.delivery import plan_delivery, split_by_hours
from hermit.channels.notices.routes import DesktopRoute, Route
from hermit.channels.settings import ChatDestination, ResolvedChannels
from hermit.channels.transport import TransportError, Unavailable, Undeliverable
from hermit.model.fields.field_types import ListOf, Time, key
from hermit.model.fields.records import record
from hermit.model.notice import Notice
from hermit.store.home import Home
from hermit.store.local import channel_errors, outbox, private_records
from hermit.store.transaction.transaction import clock

_AFTER_UNDELIVERABLE = 600.0
_LAST_SEND = 3.0
_TIMES_KEPT = 20
_LONGEST_SLEEP = 60.0  # the machine may have slept, or its clock been set


@record
class _Pace:
    """On disk, since without a bot each delivery has a process of its own."""

    sent_at: tuple[datetime, ...] = key(ListOf(Time()), "The latest parcels, but chat's.", ())


class OutboxSender:
    def __init__(self, home: Home, settings: ResolvedChannels, routes: Sequence[Route]) -> None:
        self._home, self._settings, self._routes = home, settings, routes
        self._pace_file = home.private / "channels" / "pace.json"
        self._sent_at = (private_records.load(_Pace, self._pace_file) or _Pace()).sent_at
        self._passed_over: dict[tuple[str, str], float] = {}  # by route and notice: until when
        self._sending = asyncio.Lock()
        self.news = asyncio.Event()

    async def run(self, *, once: bool = False) -> None:
        """`once` ends it when all that is due is delivered, or no way is left to try."""
        while True:
            self.news.clear()
            config, now = self._settings.config, clock()
            parcels, wake_at = plan_delivery(self._waiting(), config, self._sent_at, now)
            delivered = []
            for parcel in parcels:
                async with self._sending:
                    # Its cause may have gone while the earlier ones were sent.
                    standing = [each for each in parcel if outbox.is_known(self._home, each)]
                    delivered.append(not standing or await self._deliver(standing))
            if any(delivered):
                continue
            due = split_by_hours(self._waiting(), config, now)[0]
            if once and not any(self._may_yet_go(each) for each in due):
                return
            rests = [route.backoff.until - time.monotonic() for route in self._routes]
            waits = [rest for rest in rests if parcels and rest > 0]
            waits += [(wake_at - now).total_seconds()] if wake_at else []
            with suppress(TimeoutError):
                await asyncio.wait_for(self.news.wait(), min([*waits, _LONGEST_SLEEP]))

    async def finish_sending(self) -> None:
        """Before it is cancelled, or a message could arrive and yet be sent again."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._sending.acquire(), _LAST_SEND)

    def _waiting(self) -> list[Notice]:
        return [each for each in outbox.notices(self._home) if self._routes_for(each)]

    def _routes_for(self, notice: Notice) -> list[Route]:
        wanted = ChatDestination.named(notice.to).service if notice.to else None
        return [
            route
            for route in self._routes
            if wanted in (None, route.name)
            and self._passed_over.get((route.name, notice.id), 0.0) <= time.monotonic()
        ]

    def _may_yet_go(self, notice: Notice) -> bool:
        return any(not route.backoff.is_down for route in self._routes_for(notice))

    async def _deliver(self, parcel: list[Notice]) -> bool:
        """A route that is only resting is waited for. The next stands in for one that is down."""
        for route in self._routes_for(parcel[-1]):
            part = [each for each in parcel if route in self._routes_for(each)]
            is_rested = route.backoff.until <= time.monotonic()
            if is_rested and await self._send(route, part):
                self._record_delivery(route, part)
                return True
            if not route.backoff.is_down and route in self._routes_for(parcel[-1]):
                return False
        return False

    def _record_delivery(self, route: Route, parcel: list[Notice]) -> None:
        if isinstance(route, DesktopRoute) and any(each.in_chat for each in self._routes):
            # Nobody may be at the desk, so the chat still gets it.
            self._pass_over(route, parcel, float("inf"))
            return
        outbox.remove(self._home, parcel)
        if not parcel[0].to:
            self._sent_at = (*self._sent_at, clock())[-_TIMES_KEPT:]
            private_records.save(_Pace(sent_at=self._sent_at), self._pace_file)

    async def _send(self, route: Route, parcel: list[Notice]) -> bool:
        home, redactor = self._home, self._settings.redactor
        message = await asyncio.to_thread(compose, home, parcel, redactor, in_chat=route.in_chat)
        try:
            await route.send(parcel, message)
        except TransportError as error:
            if isinstance(error, Undeliverable):
                self._pass_over(route, parcel, _AFTER_UNDELIVERABLE)
            else:
                route.backoff.fail(error)
            lasting = not isinstance(error, Unavailable)
            channel_errors.note(home, route.name, redactor.clean(str(error)), alert=lasting)
            return False
        route.backoff.succeed()
        channel_errors.clear(home, route.name)
        return True

    def _pass_over(self, route: Route, parcel: list[Notice], seconds: float) -> None:
        for notice in parcel:
            self._passed_over[route.name, notice.id] = time.monotonic() + seconds
