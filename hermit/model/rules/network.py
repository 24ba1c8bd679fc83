"""Decides which hosts a confined worker may connect to, without any DNS lookup."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from ipaddress import IPv6Address, ip_address, ip_network
from typing import NamedTuple

from hermit.model.settings.sandbox import HOST_PATTERN

_URL = re.compile(r"\b(https?|wss?)://(?:[^/\s'\"]*@)?(\[[0-9a-f:]+\]|[\w.-]+)(?::(\d+))?", re.I)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NAT64 = ip_network("64:ff9b::/96")
_SITE_LOCAL = ip_network("fec0::/10")


class Destination(NamedTuple):
    """A host and port to which a program asks to connect."""

    host: str  # in lower case, with no brackets and no dot at its end
    port: int

    @classmethod
    def of(cls, host: str, port: int) -> "Destination":
        """Build a destination with its host normalised, and any loopback name as `localhost`."""
        name = host.lower().strip("[]").removesuffix(".")
        return cls("localhost" if name in _LOOPBACK else name, port)

    def __str__(self) -> str:
        """Return the entry of `hosts` that allows it."""
        name = f"[{self.host}]" if ":" in self.host else self.host
        is_usual = self.port in (80, 443) and self.host != "localhost"
        return name if is_usual else f"{name}:{self.port}"


def _entries(hosts: Iterable[str]) -> list[Destination]:
    """Parse the entries of `hosts`. Port 0 stands for ports 80 and 443."""
    found = filter(None, (re.fullmatch(HOST_PATTERN, entry) for entry in hosts))
    return [Destination.of(each[1], int(each[2] or 0)) for each in found]


def is_listed(hosts: Iterable[str], asked: Destination) -> bool:
    """Return whether an entry of `hosts` names this destination."""
    return any(
        fnmatchcase(asked.host, entry.host)
        and asked.port in ((entry.port,) if entry.port else (80, 443))
        for entry in _entries(hosts)
    )


def local_ports(hosts: Iterable[str]) -> list[int]:
    """Return the ports of the machine's own loopback that `hosts` names."""
    return sorted({each.port for each in _entries(hosts) if each.host == "localhost" and each.port})


def is_public(address: str) -> bool:
    """Return whether an IP address is on the internet, and not loopback, private or link-local."""
    found = ip_address(address.partition("%")[0])
    if isinstance(found, IPv6Address):
        # Each of these carries an IPv4 address, which is where the packets go.
        translated = ip_address(int(found) & 0xFFFFFFFF) if found in _NAT64 else None
        found = found.ipv4_mapped or found.sixtofour or translated or found
    return found.is_global and not (found.is_multicast or found.is_reserved or found in _SITE_LOCAL)


def hosts_in(text: str) -> list[str]:
    """Return an entry of `hosts` for each web address in the text."""
    return [
        str(Destination.of(host, int(port or (443 if scheme.lower().endswith("s") else 80))))
        for scheme, host, port in _URL.findall(text)
    ]
