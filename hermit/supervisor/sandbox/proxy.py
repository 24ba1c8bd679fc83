"""The HTTP proxy through which a confined session reaches the hosts that it is allowed.

It runs in a thread of the supervisor, outside the sandbox, and serves listening sockets that were
made inside it. A program that ignores the proxy reaches nothing.
"""

import asyncio
import socket
import threading
from base64 import b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from urllib.parse import SplitResult, unquote, urlsplit

from hermit.model.rules.network import Destination, is_listed, is_public
from hermit.model.rules.proxies import BadProxy, proxy_for
from hermit.model.settings.sandbox import NetworkMode, NetworkOrders

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_CHUNK = 65_536
_TIMEOUT = 60.0  # for a request's head, and for a connection
_FOR_THE_PROXY = (b"proxy-", b"connection:", b"keep-alive:")


class _NotAllowed(Exception):
    """The destination is not allowed."""


class Proxy:
    """The HTTP proxy of one session. Its thread calls `refused` with each host that it denies."""

    def __init__(self, orders: NetworkOrders, refused: Callable[[Destination], None]) -> None:
        self._orders, self._refused = orders, refused
        self._loop = asyncio.new_event_loop()
        self._servers: list[asyncio.Server] = []
        self._clients: set[asyncio.Task[None]] = set()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def serve(self, listener: socket.socket, forward_to: int | None = None) -> None:
        """Answer proxy requests on a socket, or forward it to the machine's port `forward_to`."""
        handle = partial(self._forward, forward_to) if forward_to else self._answer

        async def start() -> None:
            self._servers.append(
                await asyncio.start_server(partial(self._accept, handle), sock=listener)
            )

        asyncio.run_coroutine_threadsafe(start(), self._loop).result()

    def close_connections(self) -> None:
        """Close every socket and connection, once the programs that used them are gone."""

        async def close() -> None:
            while self._servers:
                self._servers.pop().close()
            for client in self._clients:
                client.cancel()
            await asyncio.gather(*self._clients, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()

    def close(self) -> None:
        self.close_connections()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _accept(
        self,
        handle: Callable[[Streams], Awaitable[None]],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        async def handle_client() -> None:
            try:
                with suppress(OSError, EOFError, asyncio.LimitOverrunError):
                    await handle((reader, writer))
            finally:
                writer.close()

        self._clients.add(client := self._loop.create_task(handle_client()))
        client.add_done_callback(self._clients.discard)

    async def _forward(self, port: int, client: Streams) -> None:
        await _relay(client, await asyncio.open_connection("localhost", port))

    async def _answer(self, client: Streams) -> None:
        """Answer one proxy request: refuse it, or connect the client to its destination."""
        reader, writer = client
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), _TIMEOUT)
        first, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
        try:
            method, target, version = first.decode("ascii").split(" ")
            is_tunnel = method == "CONNECT"
            url = urlsplit(f"https://{target}" if is_tunnel else target)
            if not url.hostname or url.scheme != ("https" if is_tunnel else "http"):
                raise ValueError(target)
            asked = Destination.of(url.hostname, url.port or (443 if is_tunnel else 80))
            proxy = self._users_proxy(url)
            server = await asyncio.wait_for(self._connect(asked, proxy), _TIMEOUT)
        except ValueError:
            return writer.write(_reply("400 Bad Request", "This is an HTTP proxy."))
        except _NotAllowed:
            self._refused(asked)
            return writer.write(_reply("403 Forbidden", f"Hermit's sandbox refused {asked}."))
        except (OSError, BadProxy) as error:
            return writer.write(_reply("502 Bad Gateway", f"{asked} cannot be reached: {error}"))
        # Through a SOCKS proxy, the connection leads to the destination itself.
        upstream = proxy if proxy and proxy.scheme != "socks5" else None
        if is_tunnel and upstream is None:
            writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            if upstream is None:
                target = url._replace(scheme="", netloc="").geturl() or "/"
            lines = [f"{method} {target} {version}".encode(), *_login_for(upstream)]
            lines += [each for each in headers if not each.lower().startswith(_FOR_THE_PROXY)]
            lines += [] if is_tunnel else [b"Connection: close"]
            server[1].write(b"\r\n".join(lines) + b"\r\n\r\n")
        if upstream is None:
            return await _relay(client, server)
        # The user's proxy would take whatever follows for another request, to any host.
        if is_tunnel:
            answer = await server[0].readuntil(b"\r\n\r\n")
            writer.write(answer)
            if answer.split(b" ")[1:2] == [b"200"]:
                return await _relay(client, server)
        with suppress(ValueError):
            await _send_body(reader, server[1], [] if is_tunnel else headers)
            await _pump(server[0], writer)
        return server[1].close()

    def _users_proxy(self, url: SplitResult) -> SplitResult | None:
        """Return the proxy that the user's own variables name for this address."""
        scheme = "http" if url.port == 80 else url.scheme  # Yarn asks for a tunnel for that too
        address = proxy_for(f"{scheme}://{url.netloc}", self._orders.proxies)
        return urlsplit(address) if address else None

    async def _connect(self, asked: Destination, upstream: SplitResult | None) -> Streams:
        """Connect to the destination, or to the user's proxy for it, if it is allowed.

        A name that is not listed is judged by the addresses that it resolves to, and only those
        are tried. Under `listed` it is not even looked up, since a lookup carries data out too.
        """
        addresses = [asked.host]
        if not is_listed(self._orders.hosts, asked):
            if self._orders.mode is not NetworkMode.PUBLIC:
                raise _NotAllowed
            try:
                found = await self._loop.getaddrinfo(*asked, type=socket.SOCK_STREAM)
            except socket.gaierror:
                if upstream is None:
                    raise
                found = []  # behind a proxy, often only the proxy can look names up
            addresses = [str(each[4][0]) for each in found]
            if not all(is_public(each) and not _is_this_machine(each) for each in addresses):
                raise _NotAllowed
        if upstream and upstream.scheme == "socks5":
            return await _connect_by_socks(upstream, asked)
        if upstream:
            tls = upstream.scheme == "https" or None
            return await asyncio.open_connection(upstream.hostname, upstream.port, ssl=tls)
        for address in addresses[:-1]:
            with suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(address, asked.port), 5)
        return await asyncio.open_connection(addresses[-1], asked.port, happy_eyeballs_delay=0.25)


async def _connect_by_socks(proxy: SplitResult, asked: Destination) -> Streams:
    from python_socks import ProxyError
    from python_socks.async_.asyncio import Proxy as SocksProxy

    try:
        connection = await SocksProxy.from_url(proxy.geturl(), rdns=True).connect(*asked)
    except ProxyError as error:
        raise OSError(f"the SOCKS proxy says: {error}") from None
    return await asyncio.open_connection(sock=connection)


def _is_this_machine(address: str) -> bool:
    """Return whether the address is one of the machine's own, which a socket can be bound to."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as trial:
        trial.bind((address, 0))
        return True
    return False


def _login_for(upstream: SplitResult | None) -> list[bytes]:
    if upstream is None or upstream.username is None:
        return []
    login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
    return [b"Proxy-Authorization: Basic " + b64encode(login.encode())]


def _reply(status: str, text: str) -> bytes:
    body = f"{text}\n".encode()
    return (
        f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


async def _send_body(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, headers: list[bytes]
) -> None:
    """Pass on one request's body, and nothing behind it."""
    values = {
        name: value.strip() for name, _, value in (h.lower().partition(b":") for h in headers)
    }

    async def send(length: int) -> None:
        while length > 0:
            writer.write(data := await reader.readexactly(min(length, _CHUNK)))
            await writer.drain()
            length -= len(data)

    if b"transfer-encoding" not in values:
        await send(int(values.get(b"content-length", b"0")))
        return
    size = None
    while size != 0:
        size = int((await reader.readline()).partition(b";")[0], 16)
        writer.write(b"%x\r\n" % size)
        await send(size + 2)


async def _relay(client: Streams, server: Streams) -> None:
    """Copy bytes in both directions, until the server has finished sending."""
    sending = asyncio.create_task(_pump(client[0], server[1]))
    try:
        await _pump(server[0], client[1])
    finally:
        sending.cancel()
        server[1].close()


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(_CHUNK):
            writer.write(data)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()
