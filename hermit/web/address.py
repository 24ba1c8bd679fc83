"""Parses the addresses at which a browser may ask for the dashboard."""

import re
from urllib.parse import urlsplit

from hermit.model.errors import Refusal
from hermit.model.fields.records import record

_USUAL_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[a-z0-9._:-]+")
_PATH = re.compile(r"(/[\w~-][\w.~-]*)*", re.ASCII)


@record
class DashboardAddress:
    """The scheme, host and path prefix of one address of the dashboard."""

    scheme: str
    host: str  # as a browser sends it: with the port, unless that is the usual one
    path: str = ""  # with no slash at its end

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}"


def read_address(typed: str) -> DashboardAddress:
    """Parse a URL, such as that of `--public-url`. Refuse any but a plain HTTP or HTTPS one."""
    refusal = Refusal(f"--public-url must be like https://example.org/hermit, not {typed[:80]!r}")
    try:
        parts = urlsplit(typed.strip())
        name, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        raise refusal from None
    path = parts.path.rstrip("/")
    is_plain = not (parts.query or parts.fragment or "@" in parts.netloc)
    if not (is_plain and parts.scheme in _USUAL_PORTS):
        raise refusal
    if not (_HOST.fullmatch(name) and _PATH.fullmatch(path)):
        raise refusal
    host = f"[{name}]" if ":" in name else name
    if port not in (None, _USUAL_PORTS[parts.scheme]):
        host += f":{port}"
    return DashboardAddress(scheme=parts.scheme, host=host, path=path)
