"""Connects discord.py through the user's proxy. By itself it reads none of the usual variables."""

import ssl
from asyncio import IncompleteReadError
from typing import Any

import aiohttp
import aiohttp_socks
from aiohttp.connector import Connection

from hermit.system.network import users_proxy

_PROXY_ERRORS = (
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
    IncompleteReadError,
)


class ProxyChoosingConnector(aiohttp.TCPConnector):
    """Makes each connection directly, or through the proxy that `users_proxy` chooses.

    The API and the gateway are different hosts, and NO_PROXY may name only one of them.
    """

    def __init__(self) -> None:
        super().__init__(limit=0)
        self._by_proxy: dict[str, aiohttp.TCPConnector] = {}

    async def connect(self, req: aiohttp.ClientRequest, *given: Any, **options: Any) -> Connection:
        proxy = users_proxy(str(req.url))
        if proxy is None:
            return await super().connect(req, *given, **options)
        if proxy not in self._by_proxy:
            self._by_proxy[proxy] = _connector_for(proxy)
        try:
            return await self._by_proxy[proxy].connect(req, *given, **options)
        except _PROXY_ERRORS as error:
            raise aiohttp.ClientConnectionError(f"the proxy failed: {error}") from None

    async def close(self, **options: Any) -> None:
        for connector in self._by_proxy.values():
            await connector.close()
        await super().close(**options)


def _connector_for(proxy: str) -> aiohttp.TCPConnector:
    tls = ssl.create_default_context() if proxy.startswith("https://") else None
    address = proxy.replace("https://", "http://", 1)
    return aiohttp_socks.ProxyConnector.from_url(address, proxy_ssl=tls, rdns=True, limit=0)
