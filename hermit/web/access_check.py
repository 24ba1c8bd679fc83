"""Restricts the dashboard to a browser that has opened the address that `hermit serve` printed.

A request must also name a known host, and a change must come from the dashboard's own pages.

A browser sends a host's cookies to all of its ports, so a cookie alone must open nothing. The pages
are under a random path, and the cookie is for that path only. A request needs both. A server on
another port does not know the path, so it is never sent the cookie; and the path in the address bar
is of no use to someone who only sees it.
"""

import hmac
import secrets
from collections.abc import Sequence
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hermit.web import rendering
from hermit.web.address import DashboardAddress

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_NO_TOKEN = "Open the address that `hermit serve` printed. Its token is new at each start."
_FOREIGN_HOST = "Hermit is not served under this name. Behind a tunnel, give --public-url."
_FOREIGN_ORIGIN = "This request did not come from Hermit's own pages."
_COOKIE_SECONDS = 30 * 86_400  # a phone ends its browser often; the token ends with the server
_PUBLIC_SCRIPT = "/static/entrance.js"


class AccessCheck:
    """The ASGI middleware that checks each request to the dashboard and adds security headers.

    The first of the addresses is the one that is printed.
    """

    def __init__(self, app: ASGIApp, addresses: Sequence[DashboardAddress], token: str) -> None:
        self._app, self._addresses, self._token = app, addresses, token
        self._secret_path = secrets.token_hex(16)
        # Its name is secret too, or another port could set a cookie that hides this one.
        self._cookie_name = f"hermit-{secrets.token_hex(8)}"
        self._cookie_value = secrets.token_urlsafe(32)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        # Some proxies take their own path off, and some pass it on. Every link is relative.
        prefix = self._addresses[0].path
        if scope["path"].startswith(prefix + "/"):
            scope = {**scope, "path": scope["path"].removeprefix(prefix)}
        first, slash, rest = scope["path"].removeprefix("/").partition("/")
        if knows_path := bool(slash) and _is_same(first, self._secret_path):
            scope = {**scope, "path": f"/{rest}"}
        answer = self._instead_of_page(Request(scope), knows_path=knows_path) or self._app
        await answer(scope, receive, send_with_headers)

    def _instead_of_page(self, request: Request, *, knows_path: bool) -> Response | None:
        """Return a refusal or a login redirect, or None if the request may reach the dashboard."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        address = next((each for each in self._addresses if each.host == host), None)
        if address is None:
            return PlainTextResponse(_FOREIGN_HOST, 403)
        only_reads = request.method in ("GET", "HEAD")
        is_ours = any(origin == each.origin for each in self._addresses)
        if not is_ours and (origin is not None or not only_reads):
            return PlainTextResponse(_FOREIGN_ORIGIN, 403)
        if only_reads and _is_same(request.query_params.get("token", ""), self._token):
            return self._log_in(request, address)
        if knows_path and _is_same(request.cookies.get(self._cookie_name, ""), self._cookie_value):
            return None
        if only_reads and request.scope["path"] == _PUBLIC_SCRIPT:
            return None
        if "text/html" in request.headers.get("accept", ""):
            script = address.path + _PUBLIC_SCRIPT
            return HTMLResponse(rendering.fragment("locked", cause=_NO_TOKEN, script=script), 401)
        return PlainTextResponse(_NO_TOKEN, 401)

    def _log_in(self, request: Request, address: DashboardAddress) -> Response:
        """Exchange the token for the secret path and its cookie."""
        folder = f"{address.path}/{self._secret_path}/"
        page = folder + quote(request.scope["path"].rpartition("/")[2])
        query = urlencode([pair for pair in request.query_params.items() if pair[0] != "token"])
        response = RedirectResponse(f"{page}?{query}" if query else page, 303)
        response.set_cookie(
            self._cookie_name,
            self._cookie_value,
            max_age=_COOKIE_SECONDS,
            path=folder,
            secure=address.scheme == "https",
            httponly=True,
            samesite="lax",  # with `strict`, a link from a chat would arrive without it
        )
        return response


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
