"""Kills a session's processes on a node if the lease lapses or the server dies.

The enforcer is the server's parent process. It does nothing else, so that nothing can hold it up.
"""

import os
import signal
import time
from contextlib import suppress

import psutil

from hermit.cluster.node.lease import NodeLease
from hermit.cluster.node.server import Server
from hermit.supervisor import processes

_POLL = 0.1


def main() -> None:
    """Start the server as a child, and watch it and the lease until the server exits.

    Standard input is a socket to the supervisor, which the server inherits.
    """
    if os.fork():
        os._exit(0)  # Ray kills an actor's own children with it, and would leave theirs running
    lease = NodeLease()
    processes.adopt_orphans()
    if (server := os.fork()) == 0:
        Server(lease).serve()
        os._exit(0)
    os.close(0)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    while os.waitpid(server, os.WNOHANG)[0] == 0:
        if lease.has_lapsed:
            _kill_descendants(sparing=server)
        time.sleep(_POLL)
    with suppress(ChildProcessError):
        while True:
            _kill_descendants(sparing=None)
            os.wait()


def _kill_descendants(sparing: int | None) -> None:
    descendants = psutil.Process().children(recursive=True)
    processes.send((each for each in descendants if each.pid != sparing), signal.SIGKILL)
