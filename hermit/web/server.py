"""Runs the dashboard's server on the loopback interface, until a signal ends it."""

import secrets
import socket
from collections.abc import Callable

import uvicorn

from hermit.model.errors import Refusal
from hermit.store.home import Home
from hermit.web.access_check import AccessCheck
from hermit.web.address import read_address
from hermit.web.app import Dashboard
from hermit.web.feed import ChangeFeed
from hermit.web.reader import Reader

_LOOPBACK = "127.0.0.1"
_HIGHEST_PORT = 65_535


def serve(home: Home, port: int, public_url: str | None, announce: Callable[[str], None]) -> None:
    """Serve the dashboard until stopped, after passing its address and token to `announce`."""
    addresses = [read_address(public_url)] if public_url else []
    with _listen(port) as listener, ChangeFeed(home) as feed, Reader(home, feed) as reader:
        port = listener.getsockname()[1]
        addresses += [read_address(f"http://{name}:{port}") for name in (_LOOPBACK, "localhost")]
        # It is kept in no file, since workers can read the home.
        token = secrets.token_urlsafe(32)
        config = uvicorn.Config(
            AccessCheck(Dashboard(home, feed, reader).app(), addresses, token),
            log_level="warning",
            access_log=False,  # it would hold the token
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            ws="none",
        )
        announce(f"{addresses[0].origin}{addresses[0].path}/?token={token}")
        _Server(config, feed).run([listener])


def _listen(port: int) -> socket.socket:
    if port > _HIGHEST_PORT:
        raise Refusal(f"--port can be {_HIGHEST_PORT} at most; 0 picks a free one")
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = f"cannot listen on port {port}: {error.strerror}".partition(" (")[0]
        raise Refusal(f"{cause}; --port 0 picks a free one") from None


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, feed: ChangeFeed) -> None:
        super().__init__(config)
        self._feed = feed

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """End the event streams first, since uvicorn waits for every response to finish."""
        self._feed.end_streams()
        await super().shutdown(sockets)
