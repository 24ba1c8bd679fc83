"""Says how this process reaches a host: through which proxy, and whether the host is private."""

import os
import socket
from contextlib import suppress

from hermit.model.rules import proxies
from hermit.model.rules.network import is_public

_PRIVATE_DOMAINS = (".local", ".lan", ".home", ".home.arpa", ".internal", ".corp", ".intranet")


def users_proxy(url: str) -> str | None:
    """Return the proxy that the user's variables choose for a URL, or None to connect directly.

    Raises `BadProxy` if that variable does not hold a proxy's address.
    """
    return proxies.proxy_for(url, proxies.proxy_settings(os.environ))


def proxy_variables() -> dict[str, str]:
    """Return this process's proxy variables, as they are."""
    return {name: os.environ[name] for name in proxies.PROXY_VARIABLES if name in os.environ}


def git_proxy_variables() -> dict[str, str]:
    """Return the variables with which git uses the same proxies as Hermit.

    Git ignores HTTP_PROXY in upper case, and takes `socks://` for SOCKS4. With `socks5h://` it
    leaves looking up names to the proxy. An address that Hermit cannot read is left to git.
    """
    variables = {}
    for scheme in ("http", "https"):
        settings = proxies.proxy_settings(os.environ) | {"no": ""}  # git reads NO_PROXY itself
        with suppress(proxies.BadProxy):
            if proxy := proxies.proxy_for(f"{scheme}://", settings):
                variables[f"{scheme}_proxy"] = proxy.replace("socks5://", "socks5h://")
    return variables


def is_private_host(host: str) -> bool:
    """Return whether a host has an address that is not on the internet, such as 192.168.1.2.

    Behind a proxy, often only the proxy can look up a name. Such a name is judged by its form.
    """
    try:
        found = socket.getaddrinfo(host, None)
    except socket.gaierror:
        return "." not in host.rstrip(".") or host.lower().rstrip(".").endswith(_PRIVATE_DOMAINS)
    return not all(is_public(str(each[4][0])) for each in found)
