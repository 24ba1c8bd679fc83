"""A confined session's network: its own loopback, its proxy, and the variables that name that."""

import os
import socket
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from hermit.model.rules.access import Access
from hermit.model.rules.network import Destination, is_listed, local_ports
from hermit.model.settings.sandbox import NetworkOrders
from hermit.supervisor.sandbox.refusals import ports_refused_in

if TYPE_CHECKING:
    from hermit.supervisor.sandbox.proxy import Proxy

PROXY_PORT = 19_871  # on the session's own loopback, just below the range of `PORT`
_OWN_LOOPBACK = "localhost,127.0.0.1,::1,0.0.0.0"


class SessionNetwork:
    """Connects a session's programs to what they may reach. Without orders, it does nothing."""

    def __init__(self, orders: NetworkOrders | None, refused: Callable[[str], None]) -> None:
        self._orders, self._refused = orders, refused
        self._proxy: Proxy | None = None
        # Where the sandbox must listen. All but the proxy's lead to the machine's own loopback.
        self.ports = [PROXY_PORT, *local_ports(orders.hosts)] if orders else []

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables with Hermit's proxy in the place of the user's."""
        if self._orders is None:
            return dict(env)
        address = f"http://127.0.0.1:{PROXY_PORT}"
        usual = {"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": _OWN_LOOPBACK}
        java = " ".join(
            f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={PROXY_PORT}"
            for scheme in ("http", "https")
        )
        return {
            **{name: value for name, value in env.items() if name.upper() != "ALL_PROXY"},
            **usual,
            **{name.lower(): value for name, value in usual.items()},
            # These tools do not read the usual variables.
            **dict.fromkeys(("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), address),
            **{name: f"{env.get(name, '')} {java}" for name in ("GRADLE_OPTS", "MAVEN_OPTS")},
            "NODE_USE_ENV_PROXY": "1",
        }

    def serve(self, descriptors: Iterable[int]) -> None:
        """Serve the listening sockets that a sandbox has opened on `ports`."""
        for descriptor in descriptors if self._orders else ():
            os.set_inheritable(descriptor, False)
            listener = socket.socket(fileno=descriptor)
            port = listener.getsockname()[1]
            self._ensure_proxy().serve(listener, port if port in self.ports[1:] else None)

    def _ensure_proxy(self) -> "Proxy":
        from hermit.supervisor.sandbox.proxy import Proxy  # asyncio is slow to import

        assert self._orders
        self._proxy = self._proxy or Proxy(self._orders, self._note_refusal)
        return self._proxy

    def _note_refusal(self, asked: Destination) -> None:
        assert self._orders
        if not is_listed(self._orders.unreported, asked):
            self._refused(str(Access("connect", str(asked))))

    def scan_output(self, output: bytes) -> None:
        """Scan a program's output for failed connections to the machine's own local ports.

        Those connections end on the session's own loopback, so the proxy never sees them.
        """
        for port in sorted(ports_refused_in(output) - {*self.ports} if self._orders else ()):
            self._note_refusal(Destination("localhost", port))

    def close_connections(self) -> None:
        """Close the proxy's sockets and connections, but keep the proxy for the next program."""
        if self._proxy:
            self._proxy.close_connections()

    def close(self) -> None:
        if self._proxy:
            self._proxy.close()
            self._proxy = None
