"""The first program in a sandbox. It starts the real program, and reports how that ended.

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
    """Start the program that the supervisor asks for, wait for it, and report its exit status.

    The only argument is the descriptor of a socket to the supervisor. On it, this sends the
    listening sockets that were asked for, then a line with the error from starting the program
    (empty if it started), and finally a line with the exit status.
    """
    channel = int(sys.argv[1])
    os.set_inheritable(channel, False)
    with open(channel, "rb", closefd=False) as orders:
        command, env, *more = marshal.load(orders)
    ports, plan = more or ((), None)  # a supervisor that began under 0.1.0 sends neither
    # Under Landlock the loopback is the machine's: only the proxy needs a port, and any will do.
    bound = _hand_over_listeners(channel, [0] if plan else ports) if ports else []
    # A handler, since the program would inherit a signal that is ignored.
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        if plan:
            from hermit.supervisor.sandbox.landlock.start import LandlockedProgram

            real_ports = dict(zip(ports, [*bound[:1], *ports[1:]], strict=True)) if ports else None
            program: LandlockedProgram | subprocess.Popen[bytes]
            program = LandlockedProgram(plan, command, env, real_ports)
        else:
            program = subprocess.Popen(command, env=env, close_fds=False, start_new_session=True)
    except (OSError, ValueError) as error:
        _send_line(channel, repr(error) if "\n" in str(error) else str(error))
        return
    _send_line(channel, "")
    threading.Thread(target=_relay_interrupts, args=(channel, program.pid), daemon=True).start()
    status = program.wait()
    _send_line(channel, str(status))
    sys.exit(128 - status if status < 0 else status)


def _hand_over_listeners(channel: int, ports: list[int]) -> list[int]:
    """Listen on loopback, and return the ports. The supervisor accepts the connections, outside."""
    listeners = []
    for port in ports:
        for host, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)):
            with suppress(OSError):  # no IPv6, or a port below 1024
                listeners.append(socket.create_server((host, port), family=family))
    with socket.socket(fileno=os.dup(channel)) as supervisor:
        socket.send_fds(supervisor, [b"."], [each.fileno() for each in listeners])
    bound = [each.getsockname()[1] for each in listeners]
    for listener in listeners:
        listener.close()
    return bound


def _relay_interrupts(channel: int, pid: int) -> None:
    """Send the program SIGINT for each byte that the supervisor writes to the channel."""
    with suppress(OSError):
        while os.read(channel, 1):
            os.kill(pid, signal.SIGINT)


def _send_line(channel: int, line: str) -> None:
    with suppress(OSError):  # the supervisor has died
        os.write(channel, os.fsencode(line + "\n"))
