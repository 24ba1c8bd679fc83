"""A stand-in for a user's HTTP or SOCKS5 proxy. It connects only to this machine's loopback.

    with UsersProxy("socks5", login=("me", "made-up")) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url)
        ...  # ask for http://any.test:PORT/, where PORT is that of a server on loopback
        assert proxy.destinations == [("any.test", PORT)]

Every name leads to 127.0.0.1, so a name under `.test` works only through the proxy.
"""

import socket
from base64 import b64encode
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Thread
from urllib.parse import quote, urlsplit

SCHEMES = ("http", "socks5")
_NO_LOGIN, _PASSWORD, _NO_METHOD = 0, 2, 255  # the methods of RFC 1928
_IPV4, _NAME = 1, 3


class UsersProxy(ThreadingTCPServer):
    """A proxy that notes each (host, port) in `destinations`, once the client has logged in.

    `ports` maps a port that is asked for, such as 80, to the one on loopback that answers for it.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, scheme="http", *, login=None, ports=None):
        handler = {"http": _HttpHandler, "socks5": _SocksHandler}[scheme]
        super().__init__(("127.0.0.1", 0), handler)
        self.scheme, self.login, self.ports = scheme, login, ports or {}
        self.destinations = []

    @property
    def url(self):
        login = ":".join(quote(part, safe="") for part in self.login) + "@" if self.login else ""
        return f"{self.scheme}://{login}127.0.0.1:{self.server_address[1]}"

    @property
    def hosts(self):
        return {host for host, _ in self.destinations}

    def connect(self, host, port):
        """Return a connection to the server on loopback, or None if none listens."""
        self.destinations.append((host, port))
        with suppress(OSError):
            return socket.create_connection(("127.0.0.1", self.ports.get(port, port)))
        return None

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(StreamRequestHandler):
    rbufsize = 0  # what follows the request must stay in the socket, for `relay`

    def handle(self):
        with suppress(OSError, EOFError):
            self.answer()

    def read(self, count):
        data = self.connection.recv(count, socket.MSG_WAITALL) if count else b""
        if len(data) < count:
            raise EOFError
        return data

    def relay(self, server):
        with server:
            Thread(target=_copy, args=(self.connection, server), daemon=True).start()
            _copy(server, self.connection)


class _HttpHandler(_Handler):
    def answer(self):
        lines = []
        while line := self.rfile.readline().rstrip(b"\r\n"):
            lines.append(line.decode("latin-1"))
        if not lines:
            return
        (method, target, version), headers = lines[0].split(" "), lines[1:]
        if not self.is_logged_in(headers):
            self.refuse("407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=x")
            return
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if not (server := self.server.connect(url.hostname, url.port or 80)):
            self.refuse("502 Bad Gateway")
            return
        if method == "CONNECT":
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            path = url._replace(scheme="", netloc="").geturl() or "/"
            kept = [h for h in headers if not h.lower().startswith(("proxy-", "connection:"))]
            head = [f"{method} {path} {version}", *kept, "Connection: close", "", ""]
            server.sendall("\r\n".join(head).encode("latin-1"))
        self.relay(server)

    def is_logged_in(self, headers):
        if not self.server.login:
            return True
        given = {name.lower(): value for name, _, value in (h.partition(": ") for h in headers)}
        token = b64encode(":".join(self.server.login).encode()).decode()
        return given.get("proxy-authorization") == f"Basic {token}"

    def refuse(self, status):
        head = f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
        self.wfile.write(head.encode())


class _SocksHandler(_Handler):
    def answer(self):
        if self.read(1) != b"\5" or not self.log_in():
            return
        kind = self.read(4)[3]
        if kind == _NAME:
            host = self.read_counted().decode()
        elif kind == _IPV4:
            host = socket.inet_ntop(socket.AF_INET, self.read(4))
        else:
            host = socket.inet_ntop(socket.AF_INET6, self.read(16))
        server = self.server.connect(host, int.from_bytes(self.read(2)))
        self.wfile.write(bytes([5, 0 if server else 5, 0, _IPV4]) + bytes(6))
        if server:
            self.relay(server)

    def log_in(self):
        method = _PASSWORD if self.server.login else _NO_LOGIN
        is_offered = method in self.read_counted()
        self.wfile.write(bytes([5, method if is_offered else _NO_METHOD]))
        if not is_offered or method == _NO_LOGIN:
            return is_offered
        self.read(1)  # the version of RFC 1929
        given = self.read_counted().decode(), self.read_counted().decode()
        self.wfile.write(bytes([1, 0 if given == self.server.login else 1]))
        return given == self.server.login

    def read_counted(self):
        return self.read(self.read(1)[0])


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(65_536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def forbid_lookups(monkeypatch):
    """Have this process find no name under `.test`, without asking a name server."""
    look_up = socket.getaddrinfo

    def only_local(host, *arguments, **options):
        if str(host).endswith(".test"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_local)
