"""A client for Home Assistant's WebSocket API, and for its HTTP API of stored automations."""

import json
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from hermit.pack_api import Refusal, is_private_host, users_proxy

from .settings import FILE

if TYPE_CHECKING:
    from websockets.sync.client import ClientConnection

TOKEN = "HOMEASSISTANT_TOKEN"
PATIENCE = 25.0
LARGEST = 32_000_000
_UNKNOWN = "what was sent may have been done, so look before you try again"
_NOT_ADMINISTRATOR = f"Home Assistant does not allow this; {TOKEN} must be an administrator's"


class UnknownCommand(Refusal):
    """An error for a command that this Home Assistant does not have."""


class Client:
    """An open connection to Home Assistant."""

    def __init__(
        self, url: str, token: str, connection: "ClientConnection", proxy: str | None
    ) -> None:
        self._url, self._token, self._connection, self._proxy = url, token, connection, proxy
        self._last_id = 0
        self.version = ""

    def log_in(self) -> None:
        """Authenticate with the token, and record Home Assistant's version."""
        if self._exchange(None).get("type") != "auth_required":
            raise Refusal(f"{self._url} is not Home Assistant; mend `url` in {FILE}")
        answer = self._exchange({"type": "auth", "access_token": self._token})
        if answer.get("type") != "auth_ok":
            raise Refusal(f"Home Assistant refuses {TOKEN}; make a new one on your profile page")
        self.version = str(answer.get("ha_version"))

    def ask(self, command: str, **fields: Any) -> Any:
        """Send a WebSocket command and return its result, or raise `Refusal`."""
        self._last_id += 1
        answer = self._exchange({"id": self._last_id, "type": command, **fields})
        if answer.get("success"):
            return answer["result"]
        error = answer.get("error", {})
        if error.get("code") == "unauthorized":
            raise Refusal(_NOT_ADMINISTRATOR)
        if error.get("code") == "unknown_command":
            fix = "enable its `config` and `history`"
            raise UnknownCommand(f"Home Assistant lacks {command}; {fix}")
        raise Refusal(f"Home Assistant refused {command}: {str(error.get('message'))[:500]}")

    def stored_automation(self, id: str) -> dict[str, Any] | None:
        """Return the config of the stored automation with this id, or None."""
        status, body = self._request("GET", id, None)
        return None if status == 404 else dict(_accepted(status, body))

    def store_automation(self, id: str, config: dict[str, Any]) -> None:
        """Create or replace the stored automation with this id."""
        _accepted(*self._request("POST", id, config))

    def _exchange(self, message: dict[str, Any] | None) -> dict[str, Any]:
        from websockets.exceptions import WebSocketException

        try:
            if message:
                self._connection.send(json.dumps(message))
            return dict(json.loads(self._connection.recv(PATIENCE)))
        except (OSError, WebSocketException, ValueError, TypeError) as error:
            cause = f"no answer came from Home Assistant ({error})"
            is_call = message and message["type"] == "call_service"
            raise Refusal(f"{cause}; {_UNKNOWN if is_call else 'try again'}") from None

    def _request(self, method: str, id: str, config: object) -> tuple[int, bytes]:
        import httpx

        url = f"{self._url}/api/config/automation/config/{quote(id, safe='')}"
        headers = {"Authorization": f"Bearer {self._token}"}
        body, deadline = bytearray(), time.monotonic() + PATIENCE
        verify = ssl.create_default_context()
        http = httpx.Client(timeout=PATIENCE, trust_env=False, proxy=self._proxy, verify=verify)
        try:
            with http, http.stream(method, url, headers=headers, json=config) as answer:
                for chunk in answer.iter_bytes():
                    body += chunk
                    if len(body) > LARGEST or time.monotonic() > deadline:
                        raise Refusal(f"Home Assistant's answer is too long; {_UNKNOWN}")
                return answer.status_code, bytes(body)
        except httpx.HTTPError as error:
            raise Refusal(f"no answer came from Home Assistant ({error}); {_UNKNOWN}") from None


def _accepted(status: int, body: bytes) -> Any:
    """Return the JSON of a successful HTTP response, or raise `Refusal`."""
    if status == 401:
        raise Refusal(_NOT_ADMINISTRATOR)
    try:
        answer = dict(json.loads(body))
    except (ValueError, TypeError):
        raise Refusal(f"Home Assistant answered {status}, and not in JSON; see its log") from None
    if status != 200:
        raise Refusal(f"Home Assistant answered {status}: {str(answer.get('message'))[:500]}")
    return answer


@contextmanager
def connected(url: str, token: str) -> Iterator[Client]:
    """Connect to Home Assistant and log in, and yield the client."""
    from websockets.exceptions import WebSocketException
    from websockets.sync.client import connect

    url = url.rstrip("/")
    with ExitStack() as stack:
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise Refusal(f"`url` must begin with http:// or https://; mend it in {FILE}")
            port = parts.port or (443 if parts.scheme == "https" else 80)
            proxy = _proxy_for(url, parts.hostname)
            # With a socket of ours the library chooses no proxy, and follows no redirect.
            own = stack.enter_context(_open_socket(parts.hostname, port, proxy))
            address = parts._replace(scheme=parts.scheme.replace("http", "ws")).geturl()
            opening = connect(
                f"{address}/api/websocket", sock=own, open_timeout=PATIENCE, max_size=LARGEST
            )
            connection = stack.enter_context(opening)
        except (OSError, WebSocketException, ValueError) as error:
            cause = f"cannot reach Home Assistant at {url} ({error})"
            raise Refusal(f"{cause}; start it, or mend `url` in {FILE}") from None
        client = Client(url, token, connection, proxy)
        client.log_in()
        yield client


def _proxy_for(url: str, host: str) -> str | None:
    """Return the user's proxy for Home Assistant, or None if that is on the local network.

    There it usually speaks plain HTTP, so a proxy would see the token.
    """
    return None if host.endswith(".local") or is_private_host(host) else users_proxy(url)


def _open_socket(host: str, port: int, proxy: str | None) -> socket.socket:
    if proxy is None:
        return socket.create_connection((host, port), PATIENCE)
    from python_socks import ProxyError
    from python_socks.sync import Proxy

    try:
        return Proxy.from_url(proxy, rdns=True).connect(host, port, PATIENCE)
    except ProxyError as error:
        raise OSError(f"the proxy says: {error}") from None
