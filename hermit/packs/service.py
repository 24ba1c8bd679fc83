"""The HTTP clients for packs. They connect through the user's proxy."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from hermit.forges.http import HttpResponse, NoResponse, require_plain_token, send
from hermit.model.errors import Refusal

if TYPE_CHECKING:
    import httpx


def http_client(timeout: float, headers: Mapping[str, str] | None = None) -> "httpx.Client":
    """Return an `httpx.Client`, for the requests that `Service` cannot make."""
    from hermit.system import http_client  # httpx is slow to import

    return http_client.http_client(timeout, headers)


class Service:
    """A web API at one address, which is called with a bearer token and within limits."""

    def __init__(
        self, name: str, address: str, *, secret: str, token: str, headers: Mapping[str, str]
    ) -> None:
        """Set up the client. `secret` is the token's name, which errors show instead of it."""
        require_plain_token(token, secret)
        self.name, self.address = name, address.rstrip("/")
        self._headers = {**headers, "Authorization": f"Bearer {token}"}

    def ask(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str | int] | None = None,
        json: object = None,
    ) -> HttpResponse:
        """Send a request and return the response, whatever its status.

        Raises `Refusal` if no complete response arrives. The service may still have acted on the
        request.
        """
        try:
            return send(method, self.address + path, self._headers, params=params, json=json)
        except NoResponse as error:
            if error.is_over_limit:
                cause = f"{self.name}'s answer is too large or too slow"
                raise Refusal(f"{cause}; look on its site before you try again") from None
            cause = f"no answer from {self.address} ({error})"
            raise Refusal(f"{cause}; check `address`, and try again") from None
