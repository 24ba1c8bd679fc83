"""The sandbox's first program: it starts the real one, and tells the supervisor how that ended.

bubblewrap passes no signal on, and makes a death by a signal look like an exit code.
"""

import marshal
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress


def main() -> None:
    """Start the program that the supervisor names on the socket that is its argument.

    It sends the listening sockets that were asked for, then a line when it has tried to start, and
    one at the end.
    """
    channel = int(sys.argv[1])
    os.set_inheritable(channel, False)
    with open(channel, "rb", closefd=False) as orders:
        command, env, ports = marshal.load(orders)
    _hand_over_listeners(channel, ports)
    # A handler, since the program would inherit a signal that is ignored.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        program = subprocess.Popen(command, env=env, close_fds=False, start_new_session=True)
    except (OSError, ValueError) as error:
        _tell(channel, repr(error) if "\n" in str(error) else str(error))
        return
    _tell(channel, "")
    threading.Thread(target=_relay_interrupts, args=(channel, program.pid), daemon=True).start()
    status = program.wait()
    _tell(channel, str(status))
    sys.exit(128 - status if status < 0 else status)


def _hand_over_listeners(channel: int, ports: list[int]) -> None:
    """Listen on the sandbox's own loopback. The supervisor accepts the connections, outside."""
    listeners = []
    for port in ports:
        for host, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)):
            with suppress(OSError):  # no IPv6, or a port below 1024
                listeners.append(socket.create_server((host, port), family=family))
    with socket.socket(fileno=os.dup(channel)) as supervisor:
        socket.send_fds(supervisor, [b"."], [each.fileno() for each in listeners])
    for listener in listeners:
        listener.close()


def _relay_interrupts(channel: int, pid: int) -> None:
    with suppress(OSError):
        while os.read(channel, 1):
            os.kill(pid, signal.SIGINT)


def _tell(channel: int, line: str) -> None:
    with suppress(OSError):  # the supervisor has died
        os.write(channel, os.fsencode(line + "\n"))
