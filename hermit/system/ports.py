"""Gives each session a TCP port that no other session on the machine has."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from random import SystemRandom

# Above Ray's ports, and below Kubernetes' and the ephemeral ports of Linux and macOS.
# They are ten apart, since many development servers also use the next few.
PORTS = range(20_000, 30_000, 10)
_CLAIM_OFFSET = 9


@contextmanager
def reserved_port() -> Iterator[int]:
    """Yield a free port, which no other caller on this machine gets until the block ends.

    The port itself must stay unbound, so the claim is a UDP socket a few ports higher. That holds
    across homes and users, and ends with its process. Raises `OSError` if no port is left.
    """
    for port in SystemRandom().sample(PORTS, len(PORTS)):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            if _binds(claim, "127.0.0.1", port + _CLAIM_OFFSET) and _is_free(port):
                yield port
                return
    raise OSError(
        f"no port from {PORTS[0]} to {PORTS[-1]} is free; set PORT in the profile's `env`"
    )


def _is_free(port: int) -> bool:
    """Return whether nothing uses the TCP port, on any address of IPv4 or IPv6."""
    families = [socket.AF_INET, *([socket.AF_INET6] if socket.has_dualstack_ipv6() else [])]
    for family in families:
        with socket.socket(family) as trial:
            if not _binds(trial, "", port):
                return False
    return True


def _binds(unbound: socket.socket, host: str, port: int) -> bool:
    try:
        unbound.bind((host, port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True
