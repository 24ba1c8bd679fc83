"""Tests the channels for `doctor` without sending, and for `channel.test` with a message."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from hermit.channels.job import PROCESS
from hermit.channels.notices import push
from hermit.channels.notices.routes import ChatRoute, Route, routes_of
from hermit.channels.ping_job import PING
from hermit.channels.settings import ResolvedChannels, require_extra
from hermit.channels.transport import OutgoingMessage, TransportError, Unavailable
from hermit.model.errors import Refusal
from hermit.model.notice import Notice, Topic
from hermit.store.home import Home
from hermit.store.local import channel_errors
from hermit.store.transaction.transaction import clock
from hermit.views.findings import Finding, fault, ok, warning
from hermit.views.overview import Overview

_PATIENCE = 20.0
_SETUP = "hermit channel.setup"
_FIRST_SETUP = f"`{_SETUP}` with telegram, discord or imessage"


def findings(overview: Overview) -> Iterator[Finding]:
    """Yield what `hermit doctor` reports about each channel, without sending a message."""
    home = overview.state.home
    settings = ResolvedChannels.of(home, overview.board.config)
    routes = routes_of(home, settings)
    if not routes:
        yield ok(
            "channels", f"no channel is set up, so notices show on the board ({_SETUP} telegram)"
        )
    for route in routes:
        yield _finding(home, settings, route)
    for name, is_in_use in ((PROCESS, routes), (PING, settings.config.ping_url)):
        if is_in_use and (trouble := channel_errors.of(home, name)):
            yield _failing(warning, name, trouble)


def _finding(home: Home, settings: ResolvedChannels, route: Route) -> Finding:
    error = _attempt(route, lambda: _check_connection(settings, route))
    if error:
        cause = settings.redactor.clean(str(error))
        return _failing(warning if isinstance(error, Unavailable) else fault, route.name, cause)
    if isinstance(route, ChatRoute) and not settings.channels.bots[route.service].allowed_users:
        cause = f"{route.name} has no allowed_users, so it accepts no messages"
        return fault("channels", cause, f"{_SETUP} {route.name}")
    if trouble := channel_errors.of(home, route.name):
        return warning("channels", f"{route.name} last failed: {trouble}", "hermit channel.test")
    name = f", as {route.bot_name}" if isinstance(route, ChatRoute) else ""
    return ok("channels", f"{route.name} is set up{name}")


def _failing(level: Callable[[str, str, str], Finding], name: str, cause: str) -> Finding:
    return level("channels", f"{name}: {cause}", "mend that, then: hermit channel.test")


async def _check_connection(settings: ResolvedChannels, route: Route) -> None:
    if isinstance(route, ChatRoute):
        transport, place = await route.transport(), settings.notice_chat(route.service)
        if place and (problem := await transport.hearing_problem(place.address)):
            raise Unavailable(problem)
    elif route.name == "push":
        require_extra(route.name)
        for number, url in enumerate(settings.push_urls, 1):
            if cause := push.check(settings.expand_secrets(url)):
                raise TransportError(f"address {number}: {cause}")


def send_tests(home: Home, settings: ResolvedChannels, only: str | None) -> dict[str, str | None]:
    """Send a test message on each channel, or `only` on one. Return each one's error, or None."""
    routes = [each for each in routes_of(home, settings) if only in (None, each.name)]
    if not routes:
        cause = f"{only} is not set up" if only else "no channel is set up"
        raise Refusal(f"{cause}; run {_FIRST_SETUP}")
    text = f"This is a test from {settings.config.agent_name}."
    notice = Notice(at=clock(), topic=Topic.ALERT, text=text, key="test")
    results = {}
    for route in routes:
        error = _attempt(route, partial(route.send, [notice], OutgoingMessage(text=text)))
        results[route.name] = settings.redactor.clean(str(error)) if error else None
        if error is None:
            channel_errors.clear(home, route.name)
    return results


def _attempt(route: Route, work: Callable[[], Awaitable[None]]) -> TransportError | None:
    async def run() -> None:
        try:
            await asyncio.wait_for(work(), _PATIENCE)
        finally:
            await route.close()

    logging.disable()  # the libraries log addresses, and those hold tokens
    try:
        asyncio.run(run())
    except TimeoutError:
        return Unavailable(f"it did not answer within {_PATIENCE:.0f}s")
    except TransportError as error:
        return error
    return None
