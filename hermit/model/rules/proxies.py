"""Chooses the user's proxy for an address, from HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY.

Libraries read these variables in different ways, and some fail on usual values, such as an IPv6
range in NO_PROXY. So Hermit decides here, and tells each library the result.
"""

from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from hermit.model.errors import Refusal

_SETTINGS = ("http", "https", "all", "no")
PROXY_VARIABLES = tuple(
    name for each in _SETTINGS for name in (f"{each.upper()}_PROXY", f"{each}_proxy")
)
# The schemes that a user may write, and what each means. GNOME writes `socks` for SOCKS5.
_SCHEMES = {"http": "http", "https": "https"} | dict.fromkeys(
    ("socks", "socks5", "socks5h"), "socks5"
)
_USUAL_PORTS = {"http": 80, "https": 443, "socks5": 1080}


class BadProxy(Refusal):
    """An error for a proxy's address that Hermit cannot use. It never quotes the address."""


def proxy_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the values that are set, by `http`, `https`, `all` and `no`.

    As in curl, a variable in lower case wins over the one in upper case.
    """
    values = {
        each: variables.get(f"{each}_proxy") or variables.get(f"{each.upper()}_PROXY", "")
        for each in _SETTINGS
    }
    return {each: value.strip() for each, value in values.items() if value.strip()}


def proxy_for(url: str, settings: Mapping[str, str]) -> str | None:
    """Return the address of the proxy for a web or WebSocket URL, or None to connect directly.

    `settings` comes from `proxy_settings`. The result has a port, and the scheme `http`, `https` or
    `socks5`. Raises `BadProxy` if the address that applies is not a proxy's.
    """
    parts = urlsplit(url)
    scheme = parts.scheme.replace("ws", "http")
    setting = scheme if scheme in settings else "all"
    host, port = (parts.hostname or "").removesuffix("."), parts.port or _USUAL_PORTS.get(scheme)
    exceptions = settings.get("no", "").lower().replace(",", " ").split()
    if setting not in settings or any(_covers(each, host, port) for each in exceptions):
        return None
    return _normalised(settings[setting], f"{setting.upper()}_PROXY")


def _covers(entry: str, host: str, port: int | None) -> bool:
    """Return whether an entry of NO_PROXY names this host, a domain above it, or its range."""
    if entry == "*":
        return True
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, only_port = entry.rpartition(":")
        if only_port != str(port):
            return False
    try:
        return ip_address(host) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return f".{host}".endswith(f".{entry.lstrip('*').strip('.')}")


def _normalised(address: str, variable: str) -> str:
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        scheme = _SCHEMES[parts.scheme]
        port = "" if parts.port else f":{_USUAL_PORTS[scheme]}"
        # An `@` after the host is left by a password with a bare `/`, `?` or `#`.
        is_whole = address.count("@") == parts.netloc.count("@")
        if parts.hostname and address.isprintable() and is_whole:
            return f"{scheme}://{parts.netloc.removesuffix(':')}{port}"
    except (ValueError, KeyError):
        pass
    raise BadProxy(
        f"{variable} is not a proxy's address; write http://HOST:PORT or socks5://HOST:PORT, with"
        " any login as USER:PASSWORD@ in percent-encoding"
    )
