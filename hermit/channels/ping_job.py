"""The periodic job that calls `ping_url`, so that a monitoring service notices if Hermit stops."""

import threading
from contextlib import suppress
from datetime import datetime, timedelta

from hermit.channels.settings import ResolvedChannels
from hermit.channels.transport import TransportError
from hermit.model.rules.proxies import BadProxy
from hermit.periodic_job import NextRun, Transact
from hermit.store.home import Home
from hermit.store.local import channel_errors
from hermit.store.scan.home_state import HomeState

PING = "ping_url"
_EVERY = timedelta(minutes=1)
_PATIENCE = 20.0


class PingJob:
    """Requests `ping_url` once a minute, on a thread.

    A watcher that is failing, or waiting for git, does not run its jobs. So the pings stop then
    too.
    """

    def __init__(self) -> None:
        self._last: datetime | None = None
        self._call: threading.Thread | None = None

    def close(self) -> None:
        """Do nothing: a request that is under way ends by itself."""

    def tick(self, state: HomeState, transact: Transact) -> NextRun:
        config, now = state.board.config, state.now
        if config.ping_url is None:
            return NextRun()
        if self._last is None or not self._last <= now < self._last + _EVERY:
            self._last = now
            if not (self._call and self._call.is_alive()):
                arguments = (state.home, ResolvedChannels.of(state.home, config))
                self._call = threading.Thread(target=_ping, args=arguments, daemon=True)
                self._call.start()
        return NextRun(self._last + _EVERY)


def _ping(home: Home, settings: ResolvedChannels) -> None:
    if cause := _request(settings):
        channel_errors.note(home, PING, settings.redactor.clean(cause))
    else:
        with suppress(OSError):
            channel_errors.clear(home, PING)


def _request(settings: ResolvedChannels) -> str | None:
    """Request `ping_url`, and return why that failed, if it did."""
    import httpx

    from hermit.system.http_client import http_client

    try:
        url = settings.expand_secrets(settings.config.ping_url or "")
        with (
            http_client(_PATIENCE) as client,
            client.stream("GET", url, follow_redirects=True) as response,
        ):
            cause = None if response.is_success else f"HTTP {response.status_code}"
    except BadProxy as error:
        return str(error)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TransportError) as error:
        cause = str(error) or type(error).__name__
    return cause and f"it failed ({cause}); check the address"
