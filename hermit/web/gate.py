"""Who may ask: only a browser that has the token, at a known address, from our own pages."""

import hmac
from collections.abc import Sequence
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hermit.web.address import Address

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


class Gate:
    """The first of the addresses is the one that is printed."""

    def __init__(self, app: ASGIApp, addresses: Sequence[Address], token: str, cookie: str) -> None:
        self._app, self._addresses = app, addresses
        self._token, self._cookie = token, cookie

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
        answer = self._instead_of_page(Request(scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _instead_of_page(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        address = next((each for each in self._addresses if each.host == host), None)
        if address is None:
            return PlainTextResponse(_FOREIGN_HOST, 403)
        only_reads = request.method in ("GET", "HEAD")
        is_ours = any(origin == each.origin for each in self._addresses)
        if not is_ours and (origin is not None or not only_reads):
            return PlainTextResponse(_FOREIGN_ORIGIN, 403)
        if only_reads and self._is_token(request.query_params.get("token", "")):
            return self._welcome(request, address)
        if not self._is_token(request.cookies.get(self._cookie, "")):
            return PlainTextResponse(_NO_TOKEN, 401)
        return None

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self._token.encode())

    def _welcome(self, request: Request, address: Address) -> Response:
        page = quote(request.scope["path"].rpartition("/")[2])
        query = urlencode([pair for pair in request.query_params.items() if pair[0] != "token"])
        response = RedirectResponse(f"./{page}?{query}" if query else f"./{page}", 303)
        response.set_cookie(
            self._cookie,
            self._token,
            max_age=_COOKIE_SECONDS,
            path=None,  # the browser then takes the folder of the address that it sees
            secure=address.scheme == "https",
            httponly=True,
            samesite="lax",  # with `strict`, a link from a chat would arrive without it
        )
        return response
