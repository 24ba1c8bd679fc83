"""Creates HTTP clients that connect through the proxy which the user's variables name.

Import it inside the function that needs it, since httpx is slow to import.
"""

import math
import socket
import ssl
import struct
from collections.abc import Mapping
from functools import cache
from typing import Any

import httpx
from socksio import SOCKSError

from hermit.system.network import users_proxy


def http_client(timeout: float, headers: Mapping[str, str] | None = None) -> httpx.Client:
    """Return a client that chooses its proxy for each request, and keeps no connection open.

    Its requests raise `BadProxy`, which is a `Refusal`, besides the errors of httpx.
    """
    return httpx.Client(
        timeout=timeout, headers=headers, transport=_ProxyChoosingTransport(timeout)
    )


@cache
def _certificates() -> ssl.SSLContext:
    """Return the TLS settings that all clients share, since loading every certificate is slow."""
    return httpx.create_ssl_context()


class _ProxyChoosingTransport(httpx.BaseTransport):
    """Sends each request directly, or through the proxy that `users_proxy` chooses."""

    def __init__(self, timeout: float) -> None:
        self._timeout, self._verify = timeout, _certificates()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = users_proxy(str(request.url))
        limits = httpx.Limits(max_keepalive_connections=0)
        transport = httpx.HTTPTransport(verify=self._verify, proxy=proxy, limits=limits)
        request.extensions = {**request.extensions, "trace": _SocksHandshake(self._timeout)}
        try:
            return transport.handle_request(request)
        except SOCKSError:
            raise httpx.ProxyError("the proxy does not answer as SOCKS5 does") from None


class _SocksHandshake:
    """Limits the time of a SOCKS handshake, and closes its socket if it fails.

    httpx does neither, so it would wait for ever for an SSH tunnel whose link is dead. It calls
    this object at each step of a request.
    """

    def __init__(self, timeout: float) -> None:
        self._timeval = struct.pack("ll", math.ceil(timeout), 0)

    def __call__(self, step: str, details: Mapping[str, Any]) -> None:
        if step == "socks.connect_tcp.complete":
            self._socket: socket.socket = details["return_value"].get_extra_info("socket")
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, self._timeval)
        elif step == "socks.setup_socks5_connection.failed":
            self._socket.close()
